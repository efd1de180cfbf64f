"""Every field of a tokenizer.json that is understood, with the values that are.

Any other field or value makes the file the library's business.
"""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tokenizer_core.algorithms.companions import Json
from tokenizer_core.errors import InexpressibleError

_CHAINS = {"normalizer": "normalizers", "pre_tokenizer": "pretokenizers", "decoder": "decoders"}
_Kind = Field(discriminator="type")
_Pattern = dict[Literal["Regex", "String"], str]


class _Part(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Added(_Part):
    id: int
    content: str
    single_word: bool
    lstrip: bool
    rstrip: bool
    normalized: bool
    special: bool


class Plain(_Part):
    type: Literal["NFC", "Lowercase", "BertPreTokenizer", "WhitespaceSplit", "ByteFallback", "Fuse"]


class BertNormaliser(_Part):
    type: Literal["BertNormalizer"]
    clean_text: bool
    handle_chinese_chars: bool
    strip_accents: bool | None = None
    lowercase: bool


class Prepend(_Part):
    type: Literal["Prepend"]
    prepend: Literal[" ", "▁"]


class Replace(_Part):
    type: Literal["Replace"]
    pattern: _Pattern
    content: str


class Precompiled(_Part):
    type: Literal["Precompiled"]
    precompiled_charsmap: str


class ByteLevel(_Part):
    type: Literal["ByteLevel"]
    add_prefix_space: bool
    trim_offsets: bool
    use_regex: bool = True


class Split(_Part):
    type: Literal["Split"]
    pattern: _Pattern
    behavior: str
    invert: bool


class Digits(_Part):
    type: Literal["Digits"]
    individual_digits: Literal[True]


class Metaspace(_Part):
    type: Literal["Metaspace"]
    replacement: Literal["▁"]
    str_rep: Literal["▁"] = "▁"
    add_prefix_space: Literal[True] = True
    prepend_scheme: Literal["always", "first", "never"] = "always"
    split: bool = True


class PieceDecoder(_Part):
    type: Literal["WordPiece"]
    prefix: Literal["##"]
    cleanup: bool


class StripDecoder(_Part):
    type: Literal["Strip"]
    content: Literal[" "]
    start: Literal[1]
    stop: Literal[0]


class Bpe(_Part):
    type: Literal["BPE"]
    vocab: Any  # These two are large, so the importer checks them as it reads them.
    merges: Any
    dropout: Annotated[float, Field(ge=0, le=0)] | None = None
    continuing_subword_prefix: Literal[""] | None = None
    end_of_word_suffix: Literal[""] | None = None
    ignore_merges: bool = False
    unk_token: str | None = None
    fuse_unk: bool = False
    byte_fallback: bool = False


class WordPiece(_Part):
    type: Literal["WordPiece"]
    vocab: dict[str, int]
    unk_token: str
    continuing_subword_prefix: Literal["##"]
    max_input_chars_per_word: int


class Unigram(_Part):
    type: Literal["Unigram"]
    vocab: list[Annotated[tuple[str, float], Field(strict=False)]]
    unk_id: int
    byte_fallback: bool = False


Splitter = Plain | ByteLevel | Split | Digits | Metaspace


class File(_Part):
    version: Literal["1.0"] = "1.0"
    added_tokens: list[Added] = []
    normalizer: list[Annotated[Plain | BertNormaliser | Prepend | Replace | Precompiled, _Kind]]
    pre_tokenizer: list[Annotated[Splitter, _Kind]]
    decoder: list[
        Annotated[Plain | ByteLevel | PieceDecoder | Metaspace | Replace | StripDecoder, _Kind]
    ]
    model: Annotated[Bpe | WordPiece | Unigram, _Kind]
    # These frame a model's input. We never cut or pad a document, and add tokens only when asked.
    truncation: Any = None
    padding: Any = None
    post_processor: Any = None


def understood(content: Json) -> File:
    """Raises InexpressibleError, naming the first field that is not."""
    model = content["model"]
    kind = "BPE" if "merges" in model else "Unigram" if "unk_id" in model else "WordPiece"
    flat = {name: _flatten(content.get(name), key) for name, key in _CHAINS.items()}
    try:
        return File.model_validate(content | flat | {"model": {"type": kind} | model})
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        section, *inside = [name for name in fault["loc"] if isinstance(name, str)] or ["content"]
        if tag := fault.get("ctx", {}).get("tag"):
            raise InexpressibleError(f"its {section} is of the kind {tag}") from None
        field = ".".join([section, *inside[-1:]])
        raise InexpressibleError(f"its {field} is of another kind") from None


def _flatten(part: object, key: str) -> list[object]:
    """A Sequence, a single part or none as a list, for the schema to judge."""
    inner = part.get(key) if isinstance(part, dict) else None
    if isinstance(inner, list) and part == {"type": "Sequence", key: inner}:
        return [each for nested in inner for each in _flatten(nested, key)]
    return [] if part is None else [part]
