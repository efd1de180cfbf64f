"""A trained model as plain, checked data: what `model/tokmill.json` holds."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationInfo,
    field_validator,
    model_validator,
)

from tokenizer_core.algorithms.companions import Companions
from tokenizer_core.algorithms.merges import NO_SUCH_ID, Merge, Merges, letters_of
from tokenizer_core.settings.algorithms import TRAITS, AlgorithmName, Traits
from tokenizer_core.settings.tokenizing import MAX_VOCAB_SIZE, TokenizingSettings
from tokenizer_core.text.rules import MAX_WORD_LENGTH, Rules

FORMAT_VERSION = 2
# A file leaves these out unless they are used.
_SINCE_VERSION_2 = ("companions", "matching", "drop_punctuation", "min_length")
_MOST_STEPS = 8  # Each is a pass over all of Unicode when the model is first used.
SPACE_MARK = "▁"
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]

# Byte-level files spell each byte as one printable letter. Their ids follow this order.
_PRINTABLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
BYTE_LETTERS = {byte: chr(byte) for byte in _PRINTABLE} | {
    byte: chr(256 + n) for n, byte in enumerate(sorted(set(range(256)) - set(_PRINTABLE)))
}

# The first three are the tokenizers library's. A "normalized" special token is matched in the
# normalised text, and a "spaced" token only after a space, which it takes.
Flag = Literal["lstrip", "rstrip", "single_word", "normalized", "spaced"]


def _merges(given: Any, info: ValidationInfo) -> Merges:
    """A reader may leave them out of the JSON, and give their ids as the context."""
    return Merges(info.context) if given is None and info.context is not None else Merges.of(given)


class Model(BaseModel):
    """Tokens are spelt as in tokenizer.json: byte letters, ▁ under raw, ## and <0x41>.

    Whatever passes validation, and its algorithm's `fault_in`, is safe to hand to a kernel.
    """

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, allow_inf_nan=False)

    format_version: Literal[1, 2] = 2
    algorithm: AlgorithmName
    rules: Rules  # How text is normalised and split at encode time.
    tokens: list[str] = Field(min_length=1, max_length=MAX_VOCAB_SIZE)

    special_ids: list[int] = []  # Matched in the original text, and only when asked.
    added_ids: list[int] = []  # Always matched, in the normalised text.
    verbatim_ids: list[int] = []  # Always matched, in the original text.
    matching: dict[str, list[Flag]] = {}  # By the text of one of those, if it has any flag.
    unk_id: int | None = None
    bos_id: int | None = None
    eos_id: int | None = None

    byte_level: bool = False  # A byte that has no token is dropped, as the library drops it.
    byte_fallback: bool = False  # The tokens then include BYTE_TOKENS.
    # Left, right and merged ids, best first.
    merges: Annotated[Sequence[Merge], PlainValidator(_merges), PlainSerializer(list)] = []
    whole_words_first: bool = False  # A word that is a token skips the merges, as in Llama 3.
    word_end_id: int | None = None
    max_word_length: int = Field(100, ge=1, lt=2**31)  # WordPiece: longer words are unknown.
    scores: list[float] = []  # Unigram: each token's log-probability.

    stop_words: list[str] = []
    drop_punctuation: bool = False
    min_length: int = Field(1, ge=1, le=MAX_WORD_LENGTH)
    subsample: float | None = Field(None, gt=0)
    counts: list[int] = []  # Word models: each token's count, which subsampling reads.
    total_count: int = Field(0, ge=0, lt=2**64)

    companions: Companions = Field(default_factory=Companions)

    @field_validator("format_version")
    @classmethod
    def _as_newest(cls, _: int) -> int:
        """The version belongs to a file, so it does not tell two models apart."""
        return FORMAT_VERSION

    def file_content(self) -> bytes:
        """tokmill.json, in the lowest version that holds the model, so that its hash stays."""
        fields = type(self).model_fields
        unused = {
            name
            for name in _SINCE_VERSION_2
            if getattr(self, name) == fields[name].get_default(call_default_factory=True)
        }
        is_first = len(unused) == len(_SINCE_VERSION_2) and self._has_every_byte
        version = self.rules.format_version if is_first else 2
        stored = self.model_copy(update={"format_version": version})
        return stored.model_dump_json(exclude=unused).encode()

    @property
    def _has_every_byte(self) -> bool:
        """Version 1 required all 256 bytes of a byte-level or Unigram model."""
        if self.byte_level:
            return not set(BYTE_LETTERS.values()).difference(self.tokens)
        return self.byte_fallback or not self.traits.always_byte_fallback

    @property
    def traits(self) -> Traits:
        return TRAITS[self.algorithm]

    @property
    def fixed_ids(self) -> list[int]:
        """Tokens that are matched as whole strings, and never built from parts."""
        return [*self.special_ids, *self.added_ids, *self.verbatim_ids]

    @model_validator(mode="after")
    def _check(self) -> Self:
        size, known = len(self.tokens), set(self.tokens)
        named = [self.unk_id, self.bos_id, self.eos_id, self.word_end_id]
        ids = [*self.fixed_ids, *(i for i in named if i is not None)]
        if ids and not 0 <= min(ids) <= max(ids) < size:
            raise ValueError(NO_SUCH_ID)
        if len(known) < size or "" in known:
            raise ValueError("a token is empty or occurs twice")
        if len(set(self.fixed_ids)) < len(self.fixed_ids):
            raise ValueError("a special or added token is listed twice")
        if self.word_end_id is not None and "word_end" not in self.traits.own_settings:
            raise ValueError("only BPE over words has an end-of-word symbol")
        if len(self.rules.steps) > _MOST_STEPS:
            raise ValueError(f"it has more than {_MOST_STEPS} normalising steps")
        if self.merges or self.byte_level:
            letters, offsets = letters_of(self.tokens)
            Merges.of(self.merges).check_spelling(letters, offsets)
        if self.byte_level:
            self._check_byte_level(letters, offsets)
        elif self.unk_id is None:
            raise ValueError("it has no unknown token")
        if self.byte_fallback and not known.issuperset(BYTE_TOKENS):
            raise ValueError("byte fallback needs all 256 byte tokens")
        if len(self.scores) not in (0, size):
            raise ValueError("scores and tokens differ in number")
        if self.scores and not -1e6 <= min(self.scores) <= max(self.scores) <= 0:
            raise ValueError("a score is not a log-probability")
        if self.counts and not 0 <= min(self.counts) <= max(self.counts) < 2**64:
            raise ValueError("a count is out of range")
        if len(self.counts) not in (0, size) or (self.subsample and not self.counts):
            raise ValueError("counts and tokens differ in number")
        return self

    def _check_byte_level(self, letters: Any, offsets: Any) -> None:
        if (
            "alphabet" not in self.traits.own_settings
            or self.byte_fallback
            or self.word_end_id is not None
        ):
            raise ValueError("only plain BPE can be byte-level")
        others = np.flatnonzero(~np.isin(letters, list(map(ord, BYTE_LETTERS.values()))))
        if not np.isin(np.searchsorted(offsets, others, "right") - 1, self.fixed_ids).all():
            raise ValueError("a token is not spelt in byte letters")


def role_ids(tokens: list[str], settings: TokenizingSettings) -> dict[str, Any]:
    """The model's fields that name special tokens, which lead `tokens`."""
    roles = {"unk": settings.chosen_unk, "bos": settings.chosen_bos, "eos": settings.chosen_eos}
    ids = {f"{role}_id": tokens.index(token) for role, token in roles.items() if token}
    return {"special_ids": list(range(len(settings.reserved_tokens))), **ids}
