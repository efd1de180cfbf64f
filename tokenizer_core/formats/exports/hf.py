"""Hugging Face's tokenizer.json and its config, as tokenizers 0.23 and 1.x both read them."""

from tokenizer_core.algorithms.companions import Json
from tokenizer_core.algorithms.model import SPACE_MARK, Model
from tokenizer_core.algorithms.registry import ALGORITHMS
from tokenizer_core.algorithms.roles import companion_files, own_frame
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.errors import first_few
from tokenizer_core.formats.exports import spaces
from tokenizer_core.formats.exports.common import (
    LITERAL_MARK,
    Export,
    as_json,
    refuse,
    single_words,
)
from tokenizer_core.settings.algorithms import USES_JIEBA
from tokenizer_core.text.dialects import CUT_FIRST, DIGITS, PATTERNS, Dialect
from tokenizer_core.text.normalising import Normaliser


def convert(model: Model) -> Export:
    check(model)
    ours = sections(model)
    parts = ours | model.companions.sections
    if model.rules.space_before == "parts" and unspaced_tokens(model):
        parts |= {name: ours[name] for name in ("normalizer", "pre_tokenizer")}
    file = {
        "version": "1.0",
        **{name: parts.pop(name) for name in ("truncation", "padding")},
        "added_tokens": added_tokens(model),
        **parts,
        "model": ALGORITHMS[model.algorithm].hf_section(Spelling(model)),
    }
    return Export(as_json(file), {}, limits(model), companion_files(model))


def sections(model: Model) -> Json:
    """All but the vocabulary. An imported model keeps its file's own spelling of these."""
    return {
        "truncation": None,
        "padding": None,
        "normalizer": chain("normalizers", _normalisers(model)),
        "pre_tokenizer": chain("pretokenizers", _splitters(model)),
        "post_processor": own_frame(model),
        "decoder": chain("decoders", _decoders(model)),
    }


def unspaced_tokens(model: Model) -> list[str]:
    """The normalised text of the added tokens that need no space before them."""
    normal = Normaliser(model.rules.steps, model.rules.charsmap).text
    tokens = (model.tokens[i] for i in model.added_ids)
    return [normal(token) for token in tokens if "spaced" not in model.matching.get(token, ())]


def check(model: Model) -> None:
    rules = model.rules
    name, normal = rules.name, Normaliser(rules.steps, rules.charsmap).text
    added = [normal(model.tokens[i]) for i in model.added_ids]
    refuse(
        [
            (
                name in USES_JIEBA,
                f"this model splits text with jieba (--segmenter {name}), which the file cannot "
                "hold. Train bpe or unigram with --segmenter mixed, where jieba guides training "
                "only, or use pattern, punctuation, whitespace or bert.",
            ),
            (
                model.stop_words or model.drop_punctuation or model.min_length > 1,
                "the file cannot delete words. "
                "Train without --stop-words, --drop-punctuation and --min-length.",
            ),
            (
                model.word_end_id is not None,
                "the file has no end-of-word symbol that stands alone. Train without --word-end.",
            ),
            (
                rules.chosen_space_before == "text" and (added or model.verbatim_ids),
                f"the file would put {SPACE_MARK} before each added token. "
                "Train without --added-tokens, or with --segmenter mixed.",
            ),
            (
                rules.lone_spaces != "kept" and any(token.split() != [token] for token in added),
                "an added token holds a space, and the file looks for it before it evens spaces "
                "out. Remove that token from --added-tokens.",
            ),
            (
                name == "bert" and any(token != token.strip() for token in added),
                "an added token starts or ends with a space, and the file puts spaces round Han "
                "characters. Remove that space from --added-tokens.",
            ),
            (
                "" in added or len(set(added)) < len(added),
                "normalising makes an added token empty, or two alike. Change --added-tokens.",
            ),
        ]
    )


def limits(model: Model) -> list[str]:
    rules = model.rules
    found = [LITERAL_MARK] if rules.name == "raw" and not rules.is_imported_raw else []
    if rules.space_before == "parts" and unspaced_tokens(model):
        found.append("a text that is one added token and nothing else")
    if {*rules.steps} - {"space_mark", "blank_spaces"} or rules.name == "bert":
        found.append(
            "rare characters that Unicode added or changed after version 8, "
            "which tokenizers 0.23 and 1.x normalise or split differently"
        )
    if tokens := reachable_reserved(model):
        found.append(f"text that spells a reserved token ({first_few(tokens, 3)})")
    return found


def reachable_reserved(model: Model) -> list[str]:
    """Reserved tokens that the library, which looks words up among all tokens, finds in text."""
    return single_words(model.rules, ALGORITHMS[model.algorithm].hf_spellable(Spelling(model)))


def chain(key: str, parts: list[Json]) -> Json | None:
    if len(parts) > 1:
        return {"type": "Sequence", key: parts}
    return parts[0] if parts else None


def added_tokens(model: Model) -> list[Json]:
    special, added = set(model.special_ids), set(model.added_ids)

    def entry(i: int) -> Json:
        flags = model.matching.get(model.tokens[i], ())
        return (
            {"id": i, "content": model.tokens[i]}
            | {flag: flag in flags for flag in ("single_word", "lstrip", "rstrip")}
            | {"normalized": i in added or "normalized" in flags, "special": i in special}
        )

    return list(map(entry, sorted(model.fixed_ids)))


def _bert_normaliser(step: str) -> Json:
    steps = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    return {"type": "BertNormalizer"} | {name: name == step for name in steps}


def _normalisers(model: Model) -> list[Json]:
    spelt: dict[str, Json] = {
        "bert_clean": _bert_normaliser("clean_text"),
        "strip_accents": _bert_normaliser("strip_accents"),
        "lower": {"type": "Lowercase"},
        "nfc": {"type": "NFC"},
        "hf_nfc": {"type": "NFC"},
        "nfkc": {"type": "NFKC"},
        "charsmap": {"type": "Precompiled", "precompiled_charsmap": model.rules.charsmap},
    }
    parts = [spelt[step] for step in model.rules.steps if step in spelt]
    if model.rules.name == "raw":
        return spaces.normalisers(model.rules, parts, unspaced_tokens(model))
    if model.rules.name == "bert":
        parts.append(_bert_normaliser("handle_chinese_chars"))
    return parts


def regex_split(pattern: str, behavior: str, invert: bool = False) -> Json:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}


def byte_level(use_regex: bool, adds_space: bool = False) -> Json:
    return {
        "type": "ByteLevel",
        "add_prefix_space": adds_space,
        "trim_offsets": False,
        "use_regex": use_regex,
    }


def _pattern_splitters(dialect: Dialect) -> list[Json]:
    digits = {"type": "Digits", "individual_digits": True}
    patterns = *CUT_FIRST.get(dialect, ()), PATTERNS[dialect]
    return [digits if cut == DIGITS else regex_split(cut, "Isolated") for cut in patterns]


def byte_level_splitters(dialect: Dialect, adds_space: bool = False) -> list[Json]:
    splitters = _pattern_splitters(dialect)
    if PATTERNS[dialect] == PATTERNS["gpt2"]:  # That one is built in.
        return [*splitters[:-1], byte_level(use_regex=True, adds_space=adds_space)]
    return [*splitters, byte_level(use_regex=False)]


def _splitters(model: Model) -> list[Json]:
    rules = model.rules
    if rules.name == "raw":
        return spaces.splitters(rules)
    if rules.name == "pattern" and model.byte_level:
        return byte_level_splitters(rules.dialect, rules.space_before is not None)
    splitters: dict[str, list[Json]] = {
        "pattern": _pattern_splitters(rules.dialect),
        # Python's str.split also counts four separator controls as whitespace.
        "whitespace": [regex_split(r"[\s\x1c-\x1f]+", "Removed")],
        "char": [regex_split(r"[^\s\x1c-\x1f]", "Removed", invert=True)],
        "punctuation": [{"type": "Whitespace"}],
        "bert": [{"type": "BertPreTokenizer"}],
    }
    if rules.keep_spaces:
        return [regex_split(r"[\s\S]", "Isolated")]
    return splitters[rules.name] + [byte_level(use_regex=False)] * model.byte_level


def _decoders(model: Model) -> list[Json]:
    if model.byte_level:
        return [byte_level(use_regex=False)]
    if mark := model.traits.continuation:
        return [{"type": "WordPiece", "prefix": mark, "cleanup": False}]
    if model.traits.decodes_with_spaces and model.rules.name != "pattern":
        return []  # With no decoder, tokens are joined by spaces.
    parts: list[Json] = [{"type": "Fuse"}]
    if model.byte_fallback:
        parts.insert(0, {"type": "ByteFallback"})
    return spaces.decoders(model.rules, parts) if model.rules.name == "raw" else parts
