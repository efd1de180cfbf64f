"""A tokenizer.json as a `Model`, if our kernels do exactly what it describes.

The schema lists every field that is understood, with the values that are. Any other field or value
makes the file the library's business.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tokenizer_core.algorithms.model import Model
from tokenizer_core.errors import InexpressibleError
from tokenizer_core.formats.exports import hf
from tokenizer_core.formats.exports.common import refuse
from tokenizer_core.text.rules import PATTERNS, Dialect, Rules, Step

_DIALECTS = {pattern: dialect for dialect, pattern in PATTERNS.items()}


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class _Added(_Part):
    id: int
    content: str
    single_word: Literal[False]
    lstrip: Literal[False]
    rstrip: Literal[False]
    normalized: bool
    special: bool


class _Plain(_Part):
    type: Literal["NFC", "Lowercase", "BertPreTokenizer"]


class _BertNormaliser(_Part):
    type: Literal["BertNormalizer"]
    clean_text: bool
    handle_chinese_chars: bool
    strip_accents: bool | None = None
    lowercase: bool


class _ByteLevel(_Part):
    type: Literal["ByteLevel"]
    add_prefix_space: bool
    trim_offsets: bool
    use_regex: bool = True


class _Split(_Part):
    type: Literal["Split"]
    pattern: dict[Literal["Regex"], str]
    behavior: Literal["Isolated"]
    invert: Literal[False]


class _PieceDecoder(_Part):
    type: Literal["WordPiece"]
    prefix: Literal["##"]
    cleanup: bool


class _Bpe(_Part):
    type: Literal["BPE"] = "BPE"
    vocab: dict[str, int]
    merges: list[str] | list[list[str]]
    dropout: Annotated[float, Field(ge=0, le=0)] | None = None
    continuing_subword_prefix: Literal[""] | None = None
    end_of_word_suffix: Literal[""] | None = None
    ignore_merges: bool = False
    # With all 256 bytes nothing is unknown, so these three never act.
    unk_token: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False


class _WordPiece(_Part):
    type: Literal["WordPiece"] = "WordPiece"
    vocab: dict[str, int]
    unk_token: str
    continuing_subword_prefix: Literal["##"]
    max_input_chars_per_word: int


class _File(_Part):
    version: Literal["1.0"] = "1.0"
    added_tokens: list[_Added] = []
    normalizer: list[Annotated[_Plain | _BertNormaliser, Field(discriminator="type")]]
    pre_tokenizer: list[Annotated[_Plain | _ByteLevel | _Split, Field(discriminator="type")]]
    decoder: _ByteLevel | _PieceDecoder | None = None
    model: _Bpe | _WordPiece
    # These frame a model's input. We never cut or pad a document, and add tokens only when asked.
    truncation: Any = None
    padding: Any = None
    post_processor: Any = None


def import_model(content: hf.Json) -> Model:
    """Raises InexpressibleError, with the reason, for a file that needs the library."""
    chains = {"normalizer": "normalizers", "pre_tokenizer": "pretokenizers"}
    flat = {name: _flatten(content.get(name), key) for name, key in chains.items()}
    try:
        file = _File.model_validate(content | flat)
        model = Model(**_rules_and_kind(file), **_vocabulary(file))
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        reason = f"its {fault['loc'][0]} is of another kind" if fault["loc"] else fault["msg"]
        raise InexpressibleError(reason.removeprefix("Value error, ")) from None
    hf.check(model)
    listed = file.model.vocab.keys() & hf.reachable_reserved(model)
    refuse([(listed, "text can spell one of its special tokens")])
    return model


def _flatten(part: object, key: str) -> object:
    """A Sequence, a single part or none as a list, for the schema to judge."""
    if isinstance(part, dict) and part == {"type": "Sequence", key: part.get(key)}:
        return part[key]
    return [] if part is None else [part]


def _steps(file: _File) -> tuple[tuple[Step, ...], bool]:
    """The normalising steps, and whether Han characters are set apart."""
    steps: list[Step] = []
    parts_han = False
    for part in file.normalizer:
        if isinstance(part, _BertNormaliser):
            strips = part.lowercase if part.strip_accents is None else part.strip_accents
            wanted: dict[Step, bool] = {
                "bert_clean": part.clean_text,
                "strip_accents": strips,
                "lower": part.lowercase,
            }
            steps += [step for step, on in wanted.items() if on]
            parts_han |= part.handle_chinese_chars
        elif part.type == "BertPreTokenizer":
            raise InexpressibleError("its normalizer is of another kind")
        else:
            steps.append("hf_nfc" if part.type == "NFC" else "lower")
    return tuple(steps), parts_han


def _dialect(splitters: list[_Plain | _ByteLevel | _Split]) -> Dialect | None:
    match splitters:
        case [_ByteLevel(add_prefix_space=False, use_regex=True)]:
            return "gpt2"
        case [_Split(pattern=pattern), _ByteLevel(add_prefix_space=False, use_regex=False)]:
            return _DIALECTS.get(pattern.get("Regex", ""))
    return None


def _rules_and_kind(file: _File) -> dict[str, Any]:
    steps, parts_han = _steps(file)
    dialect = _dialect(file.pre_tokenizer)
    splits_as_bert = parts_han and file.pre_tokenizer == [_Plain(type="BertPreTokenizer")]
    match file.model, file.decoder:
        case _Bpe() as bpe, _ByteLevel() | None if dialect and not parts_han:
            return {
                "algorithm": "bpe",
                "rules": Rules(name="pattern", dialect=dialect, steps=steps),
                "byte_level": True,
                "whole_words_first": bpe.ignore_merges,
                "merges": _merges(bpe),
            }
        case _WordPiece() as pieces, _PieceDecoder() | None if splits_as_bert:
            return {
                "algorithm": "wordpiece",
                "rules": Rules(name="bert", steps=steps),
                "max_word_length": pieces.max_input_chars_per_word,
            }
    raise InexpressibleError("it splits text in another way")


def _merges(bpe: _Bpe) -> list[tuple[int, int, int]]:
    ids, pairs = bpe.vocab, (m.split(" ") if isinstance(m, str) else m for m in bpe.merges)
    try:
        merges = [(ids[left], ids[right], ids[left + right]) for left, right in pairs]
    except (KeyError, ValueError):
        raise InexpressibleError("a merge is not of two tokens into a third") from None
    return list(dict.fromkeys(reversed(merges)))[::-1]  # A repeated pair takes its last rank.


def _overlap(special: str, other: str) -> bool:
    """Whether a match of the special token could hide one of the other."""
    return other in special or any(other.startswith(special[i:]) for i in range(1, len(special)))


def _vocabulary(file: _File) -> dict[str, Any]:
    ids, added = dict(file.model.vocab), file.added_tokens
    # The library numbers added tokens by itself, whatever ids the file gives them.
    misnumbered = [t for t in added if ids.setdefault(t.content, len(ids)) != t.id]
    special = [token for token in added if token.special]
    ordinary = [token for token in added if not token.special]
    refuse(
        [
            (
                misnumbered or sorted(ids.values()) != list(range(len(ids))),
                "its ids have gaps or repeats",
            ),
            (
                file.normalizer and any(token.normalized for token in special),
                "it normalises a special token",
            ),
            (
                any(_overlap(s.content, o.content) for s in special for o in ordinary),
                "an added token overlaps a special one",
            ),
        ]
    )
    return {
        "tokens": sorted(ids, key=ids.__getitem__),
        "unk_id": file.model.vocab.get(file.model.unk_token or ""),
        "special_ids": [token.id for token in special],
        "added_ids": [token.id for token in ordinary if token.normalized],
        "verbatim_ids": [token.id for token in ordinary if not token.normalized],
    }
