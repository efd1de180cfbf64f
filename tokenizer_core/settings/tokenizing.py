"""Settings that decide the words, the vocabulary and the model."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from tokenizer_core.settings.base import SettingsGroup

Algorithm = Literal["bpe", "wordpiece", "unigram", "word", "char"]
SegmenterName = Literal[
    "mixed", "pattern", "jieba", "raw", "words", "punctuation", "whitespace", "bert", "char"
]

MAX_VOCAB_SIZE = 2**24 - 1  # BPE packs a rank and its place into 32 bits.
DEFAULT_VOCAB_SIZE = 32_000
DEFAULT_PHRASE_SHARE = 0.21
END_OF_TEXT = "<|endoftext|>"
LOSSLESS = ("mixed", "pattern", "jieba", "raw")
USES_JIEBA = ("mixed", "jieba", "words")
SUBWORD = ("bpe", "wordpiece", "unigram")
WHOLE_WORD = ("word", "char")

DEFAULT_SEGMENTERS: dict[str, SegmenterName] = {
    "bpe": "mixed",
    "unigram": "mixed",
    "wordpiece": "bert",
    "word": "words",
    "char": "char",
}


class TokenizingSettings(SettingsGroup):
    """None means "the algorithm's own default"; the properties below resolve it."""

    algorithm: Algorithm = Field("bpe", description="The kind of model to train.")
    segmenter: SegmenterName | None = Field(
        None, description="How text is cut into words. Default: the algorithm's own."
    )
    vocab_size: int | None = Field(
        None,
        ge=1,
        le=MAX_VOCAB_SIZE,
        description="Most entries, special tokens included. Default: 32000; word, char: no cap.",
    )

    lowercase: bool = Field(False, description="Put text in lower case.")
    normal_form: Literal["nfc", "nfkc"] | None = Field(None, description="Unicode normal form.")
    strip_accents: bool = Field(False, description="Remove accents.")

    user_dict: Path | None = Field(None, description="A user dictionary in jieba's format.")
    main_dict: Path | None = Field(None, description="A dictionary to replace jieba's own.")
    hmm: bool = Field(True, description="Let jieba's HMM find words that no dictionary has.")

    min_freq: int = Field(0, ge=0, description="Leave out words seen fewer times than this.")
    stop_words: list[Path] = Field([], description="A file of words to delete (word, char).")
    subsample: float | None = Field(
        None, gt=0, description="Thin out words more frequent than this share, such as 1e-4."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Seed for every random draw.")

    special_tokens: list[str] = Field([], description="A token to reserve; text never yields it.")
    added_tokens: list[str] = Field([], description="A string that is always one token.")
    unk_token: str | None = Field(None, description="The token for unknown text.")
    bos_token: str | None = Field(None, description="The token that starts a document.")
    eos_token: str | None = Field(None, description="The token that ends a document.")

    alphabet: Literal["bytes", "chars"] | None = Field(
        None, description="What BPE starts from. Default: bytes; chars under raw."
    )
    word_end: str | None = Field(
        None, min_length=1, description="An end-of-word symbol for BPE over chars, such as </w>."
    )
    byte_fallback: bool | None = Field(
        None,
        description="Spell unknown characters in bytes. Default: on with a lossless segmenter.",
    )
    character_coverage: float = Field(
        1.0, gt=0, le=1, description="The share of the text that the alphabet must cover."
    )
    max_token_length: int | None = Field(
        None, ge=1, description="Longest token, in the alphabet's bytes or characters."
    )
    criterion: Literal["likelihood", "frequency"] = Field(
        "likelihood", description="How WordPiece picks each merge."
    )
    min_gain: float = Field(
        0.0, ge=0, description="WordPiece stops when no merge gains more log-likelihood than this."
    )
    keep_share: float = Field(
        0.75, gt=0, lt=1, description="The share of pieces that Unigram keeps in each round."
    )
    phrase_share: float | None = Field(
        None,
        ge=0,
        le=1,
        description=f"Share of merges that may cross jieba's words. Default: {DEFAULT_PHRASE_SHARE}"
        " under mixed.",
    )
    extend: str | None = Field(
        None, description="A model (folder, file or hub name) to add tokens to, keeping its ids."
    )
    add_tokens: int | None = Field(
        None, ge=1, le=MAX_VOCAB_SIZE, description="How many tokens --extend adds."
    )
    memory: int = Field(1000, ge=16, description="Memory budget for training, in MB.")

    enable_sampling: bool = Field(False, description="Encode by sampling a segmentation.")
    alpha: float = Field(0.1, ge=0, description="Sampling: Unigram's smoothing, or BPE's dropout.")
    nbest_size: int = Field(-1, description="Unigram samples among this many best; -1 for all.")

    @property
    def chosen_segmenter(self) -> SegmenterName:
        return self.segmenter or DEFAULT_SEGMENTERS[self.algorithm]

    @property
    def chosen_size(self) -> int:
        return self.vocab_size or (
            DEFAULT_VOCAB_SIZE if self.algorithm in SUBWORD else MAX_VOCAB_SIZE
        )

    @property
    def byte_level(self) -> bool:
        default = "chars" if self.chosen_segmenter == "raw" else "bytes"
        return self.algorithm == "bpe" and (self.alphabet or default) == "bytes"

    @property
    def falls_back_to_bytes(self) -> bool:
        if self.algorithm != "bpe" or self.byte_level:
            return self.algorithm == "unigram"
        if self.byte_fallback is None:
            return self.chosen_segmenter in LOSSLESS
        return self.byte_fallback

    @property
    def chosen_phrase_share(self) -> float:
        if self.algorithm not in ("bpe", "unigram") or self.chosen_segmenter != "mixed":
            return 0.0
        return DEFAULT_PHRASE_SHARE if self.phrase_share is None else self.phrase_share

    @property
    def _listed_tokens(self) -> list[str]:
        if self.algorithm in WHOLE_WORD:
            return ["<unk>", *self.special_tokens]
        if self.algorithm == "wordpiece" and not self.special_tokens:
            return ["[PAD]", self.unk_token or "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        return self.special_tokens

    def _named(self, given: str | None, *usual: str) -> str | None:
        return given or next((token for token in self._listed_tokens if token in usual), None)

    @property
    def chosen_unk(self) -> str | None:
        if self.algorithm in WHOLE_WORD:
            return "<unk>"
        named = self._named(self.unk_token, "[UNK]", "<unk>")
        if named or self.byte_level:
            return named
        return "[UNK]" if self.algorithm == "wordpiece" else "<unk>"

    @property
    def chosen_bos(self) -> str | None:
        return self._named(self.bos_token, "<s>", "<bos>", "[CLS]")

    @property
    def chosen_eos(self) -> str | None:
        named = self._named(self.eos_token, END_OF_TEXT, "</s>", "<eos>", "[SEP]")
        return named or (END_OF_TEXT if self.algorithm in ("bpe", "unigram") else None)

    @property
    def reserved_tokens(self) -> list[str]:
        """The special tokens, which take the first ids in this order."""
        named = [*self._listed_tokens, self.chosen_unk, self.chosen_bos, self.chosen_eos]
        return list(dict.fromkeys(token for token in named if token))

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        from tokenizer_core.settings.conflicts import conflicts  # It imports this module.

        if conflict := next(conflicts(self), None):
            raise ValueError(conflict)
        return self
