"""Hugging Face's tokenizer.json and its config, as tokenizers 0.23 and 1.x both read them."""

from typing import Any

from tokenizer_core.algorithms.model import SPACE_MARK, Model
from tokenizer_core.algorithms.registry import ALGORITHMS
from tokenizer_core.algorithms.roles import companion_files, own_frame
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.formats.exports.common import (
    LITERAL_MARK,
    Export,
    as_json,
    refuse,
    single_words,
)
from tokenizer_core.settings.algorithms import USES_JIEBA
from tokenizer_core.text.normalising import Normaliser
from tokenizer_core.text.rules import PATTERNS

Json = dict[str, Any]


def convert(model: Model) -> Export:
    check(model)
    parts = sections(model) | model.companions.sections
    file = {
        "version": "1.0",
        **{name: parts.pop(name) for name in ("truncation", "padding")},
        "added_tokens": _added_tokens(model),
        **parts,
        "model": ALGORITHMS[model.algorithm].hf_section(Spelling(model)),
    }
    return Export(as_json(file), {}, limits(model), companion_files(model))


def sections(model: Model) -> Json:
    """All but the vocabulary. An imported model keeps its file's own spelling of these."""
    return {
        "truncation": None,
        "padding": None,
        "normalizer": _chain("normalizers", _normalisers(model)),
        "pre_tokenizer": _chain("pretokenizers", _splitters(model)),
        "post_processor": own_frame(model),
        "decoder": _chain("decoders", _decoders(model)),
    }


def check(model: Model) -> None:
    name, normal = model.rules.name, Normaliser(model.rules.steps).text
    added = [normal(model.tokens[i]) for i in model.added_ids]
    refuse(
        [
            (
                name in USES_JIEBA,
                f"this model splits text with jieba (--segmenter {name}), which the file cannot "
                "hold. Train bpe or unigram with --segmenter mixed, where jieba guides training "
                "only, or use pattern, punctuation, whitespace or bert.",
            ),
            (model.stop_words, "the file cannot delete words. Train without --stop-words."),
            (
                model.word_end_id is not None,
                "the file has no end-of-word symbol that stands alone. Train without --word-end.",
            ),
            (
                name == "raw" and (added or model.verbatim_ids),
                f"the file would put {SPACE_MARK} before each added token. "
                "Train without --added-tokens, or with --segmenter mixed.",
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
    found = [LITERAL_MARK] if model.rules.name == "raw" else []
    if model.rules.steps or model.rules.name == "bert":
        found.append(
            "rare characters that Unicode added or changed after version 8, "
            "which tokenizers 0.23 and 1.x normalise or split differently"
        )
    if tokens := reachable_reserved(model):
        shown = ", ".join([*tokens[:3], "..."] if len(tokens) > 3 else tokens)
        found.append(f"text that spells a reserved token ({shown})")
    return found


def reachable_reserved(model: Model) -> list[str]:
    """Reserved tokens that the library, which looks words up among all tokens, finds in text."""
    return single_words(model.rules, ALGORITHMS[model.algorithm].hf_spellable(Spelling(model)))


def _chain(key: str, parts: list[Json]) -> Json | None:
    if len(parts) > 1:
        return {"type": "Sequence", key: parts}
    return parts[0] if parts else None


def _added_tokens(model: Model) -> list[Json]:
    special, added = set(model.special_ids), set(model.added_ids)
    plain = {"single_word": False, "lstrip": False, "rstrip": False}
    return [
        {"id": i, "content": model.tokens[i], **plain}
        | {"normalized": i in added, "special": i in special}
        for i in sorted(model.fixed_ids)
    ]


def _bert_normaliser(step: str) -> Json:
    steps = ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase")
    return {"type": "BertNormalizer"} | {name: name == step for name in steps}


def _normalisers(model: Model) -> list[Json]:
    spelt = {
        "bert_clean": _bert_normaliser("clean_text"),
        "strip_accents": _bert_normaliser("strip_accents"),
        "lower": {"type": "Lowercase"},
        "nfc": {"type": "NFC"},
        "hf_nfc": {"type": "NFC"},
        "nfkc": {"type": "NFKC"},
    }
    parts = [spelt[step] for step in model.rules.steps]
    if model.rules.name == "raw":  # Metaspace would add none to a text that starts with a space.
        parts.insert(0, {"type": "Prepend", "prepend": " "})
    if model.rules.name == "bert":
        parts.append(_bert_normaliser("handle_chinese_chars"))
    return parts


def _split(pattern: str, behavior: str, invert: bool = False) -> Json:
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": invert}


def _byte_level(use_regex: bool) -> Json:
    return {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": use_regex,
    }


def _splitters(model: Model) -> list[Json]:
    rules = model.rules
    if model.byte_level and (rules.name, rules.dialect) == ("pattern", "gpt2"):
        return [_byte_level(use_regex=True)]
    splitters: dict[str, Json] = {
        "pattern": _split(PATTERNS[rules.dialect], "Isolated"),
        # Python's str.split also counts four separator controls as whitespace.
        "whitespace": _split(r"[\s\x1c-\x1f]+", "Removed"),
        "char": _split(r"[^\s\x1c-\x1f]", "Removed", invert=True),
        "punctuation": {"type": "Whitespace"},
        "bert": {"type": "BertPreTokenizer"},
        "raw": {
            "type": "Metaspace",
            "replacement": SPACE_MARK,
            "prepend_scheme": "never",
            "split": True,
        },
    }
    splitter = splitters[rules.name]
    return [splitter, _byte_level(use_regex=False)] if model.byte_level else [splitter]


def _decoders(model: Model) -> list[Json]:
    if model.byte_level:
        return [_byte_level(use_regex=False)]
    if mark := model.traits.continuation:
        return [{"type": "WordPiece", "prefix": mark, "cleanup": False}]
    if model.traits.decodes_with_spaces and model.rules.name != "pattern":
        return []  # With no decoder, tokens are joined by spaces.
    parts: list[Json] = [{"type": "Fuse"}]
    if model.byte_fallback:
        parts.insert(0, {"type": "ByteFallback"})
    if model.rules.name == "raw":
        spaces = {"type": "Replace", "pattern": {"String": SPACE_MARK}, "content": " "}
        return [spaces, *parts, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]
    return parts
