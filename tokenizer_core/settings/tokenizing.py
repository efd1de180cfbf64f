"""Settings that decide the words, the vocabulary and the model, and which cannot go together."""

from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from tokenizer_core.files.home import with_home
from tokenizer_core.settings.algorithms import (
    CHATML,
    CHATML_TOKENS,
    END_OF_TEXT,
    LOSSLESS,
    ONLY_FOR,
    SPARE_TOKEN,
    TRAITS,
    USES_JIEBA,
    AlgorithmName,
    PatternName,
    SegmenterName,
    Traits,
)
from tokenizer_core.settings.base import SettingsGroup, flag
from tokenizer_core.settings.reading import EncodingName

MAX_VOCAB_SIZE = 2**24 - 1  # BPE packs a rank and its place into 32 bits.
DEFAULT_VOCAB_SIZE = 32_000
ADAPTING = ("extend", "add_tokens", "shrink")
# What a finished model can be given without learning anything.
NAMING = (
    *("special_tokens", "added_tokens", "bos_token", "eos_token", "pad_token"),
    *("spare_tokens", "chat_template"),
)
DEFAULT_PHRASE_SHARE = 0.21


class TokenizingSettings(SettingsGroup):
    """None means "the algorithm's own default"; the properties below resolve it."""

    algorithm: AlgorithmName = Field("bpe", description="The kind of model to train.")
    segmenter: SegmenterName | None = Field(
        None, description="How text is cut into words. Default: the algorithm's own."
    )
    pattern: PatternName | None = Field(
        None, description="Whose split the mixed and pattern segmenters follow. Default: qwen2."
    )
    single_digits: bool = Field(False, description="Under raw, keep each digit a token of its own.")
    space_runs: bool = Field(False, description="Under raw, learn tokens for runs of spaces.")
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
    segmenter_model: Path | None = Field(
        None, description="A file from train-segmenter, by which the words segmenter cuts Chinese."
    )

    word_list_encoding: EncodingName = Field(
        "utf-8", description="Encoding of dictionaries, stop lists and count tables."
    )
    min_freq: int = Field(0, ge=0, description="Leave out words seen fewer times than this.")
    stop_words: list[Path] = Field([], description="A file of words to delete (word, char).")
    drop_punctuation: bool = Field(
        False, description="Delete words that are only punctuation (word, char)."
    )
    min_length: int = Field(
        1, ge=1, le=1000, description="Delete words of fewer characters than this (word)."
    )
    keep_spaces: bool = Field(False, description="Make a token of each space too (char).")
    ban_tokens: list[Path] = Field(
        [], description="A file of strings, one a line, that no learnt token may contain."
    )
    subsample: float | None = Field(
        None, gt=0, description="Thin out words more frequent than this share, such as 1e-4."
    )
    seed: int = Field(0, ge=0, lt=2**63, description="Seed for every random draw.")

    special_tokens: list[str] = Field([], description="A token to reserve; text never yields it.")
    added_tokens: list[str] = Field([], description="A string that is always one token.")
    unk_token: str | None = Field(None, description="The token for unknown text.")
    bos_token: str | None = Field(None, description="The token that starts a document.")
    eos_token: str | None = Field(None, description="The token that ends a document.")
    pad_token: str | None = Field(
        None, description="The token that pads a batch. Default: [PAD], <pad>, or the end token."
    )
    spare_tokens: int = Field(
        0, ge=0, le=100_000, description="Reserve this many more special tokens, for later use."
    )
    chat_template: str | None = Field(
        None, min_length=1, description=f"The chat template: {CHATML}, or a Jinja file."
    )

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
        " under mixed, less --superword-share.",
    )
    superword_share: float = Field(
        0.0, ge=0, le=1, description="Share of merges, the last, that may cross spaces. Try 0.3."
    )
    extend: str | None = Field(
        None, description="A model (folder, file or hub name) to add tokens to, keeping its ids."
    )
    add_tokens: int | None = Field(
        None, ge=1, le=MAX_VOCAB_SIZE, description="How many tokens to learn for that model."
    )
    shrink: str | None = Field(
        None, description="A model to cut down to --vocab-size, by what the corpus needs least."
    )
    memory: int = Field(1000, ge=16, description="Memory budget for training, in MB.")

    enable_sampling: bool = Field(False, description="Encode by sampling a segmentation.")
    alpha: float = Field(0.1, ge=0, description="Sampling: Unigram's smoothing, or BPE's dropout.")
    nbest_size: int = Field(-1, description="Unigram samples among this many best; -1 for all.")

    @field_validator("user_dict", "main_dict", "segmenter_model", "stop_words", "ban_tokens")
    @classmethod
    def _expand_home(cls, given: Path | list[Path] | None) -> Path | list[Path] | None:
        if isinstance(given, list):
            return list(map(with_home, given))
        return given and with_home(given)

    @property
    def traits(self) -> Traits:
        return TRAITS[self.algorithm]

    @property
    def base_name(self) -> str | None:
        """The finished model to extend or shrink."""
        return self.extend or self.shrink

    @property
    def chosen_segmenter(self) -> SegmenterName:
        return self.segmenter or ("words" if self.segmenter_model else self.traits.segmenter)

    @property
    def chosen_size(self) -> int:
        return self.vocab_size or (
            MAX_VOCAB_SIZE if self.traits.whole_words else DEFAULT_VOCAB_SIZE
        )

    @property
    def byte_level(self) -> bool:
        default = "chars" if self.chosen_segmenter == "raw" else "bytes"
        return "alphabet" in self.traits.own_settings and (self.alphabet or default) == "bytes"

    @property
    def falls_back_to_bytes(self) -> bool:
        if "byte_fallback" not in self.traits.own_settings or self.byte_level:
            return self.traits.always_byte_fallback
        if self.byte_fallback is None:
            return self.chosen_segmenter in LOSSLESS
        return self.byte_fallback

    @property
    def chosen_phrase_share(self) -> float:
        if "phrase_share" not in self.traits.own_settings or self.chosen_segmenter != "mixed":
            return 0.0
        if self.phrase_share is None:  # Superwords cross jieba's words too.
            return round(max(DEFAULT_PHRASE_SHARE - self.superword_share, 0), 9)
        return self.phrase_share

    @property
    def _listed_tokens(self) -> list[str]:
        if self.traits.whole_words:
            return ["<unk>", *self.special_tokens]
        renamed = {self.traits.unk_token: self.unk_token}
        usual = [renamed.get(token) or token for token in self.traits.special_tokens]
        return self.special_tokens or usual

    def _named(self, given: str | None, *usual: str) -> str | None:
        return given or next((token for token in self._listed_tokens if token in usual), None)

    @property
    def chosen_unk(self) -> str | None:
        if self.traits.whole_words:
            return "<unk>"
        named = self._named(self.unk_token, "[UNK]", "<unk>")
        if named or self.byte_level:
            return named
        return self.traits.unk_token

    @property
    def chosen_bos(self) -> str | None:
        return self._named(self.bos_token, "<s>", "<bos>", "[CLS]")

    @property
    def chosen_eos(self) -> str | None:
        named = self._named(self.eos_token, END_OF_TEXT, "</s>", "<eos>", "[SEP]")
        return named or self.traits.eos_token

    @property
    def template_tokens(self) -> tuple[str, ...]:
        return CHATML_TOKENS if self.chat_template == CHATML else ()

    @property
    def reserved_tokens(self) -> list[str]:
        """The special tokens, which take the first ids in this order."""
        named = [*self._listed_tokens, self.chosen_unk, self.chosen_bos, self.chosen_eos]
        tokens = dict.fromkeys(filter(None, [*named, self.pad_token, *self.template_tokens]))
        spare = (token for token in map(SPARE_TOKEN.format, count()) if token not in tokens)
        return [*tokens, *islice(spare, self.spare_tokens)]

    @model_validator(mode="after")
    def _refuse_conflicts(self) -> Self:
        if conflict := next(_conflicts(self), None):
            raise ValueError(conflict)
        return self


def _conflicts(settings: TokenizingSettings) -> Iterator[str]:
    """A message for each conflict. A user is shown the first."""
    for name, algorithms in ONLY_FOR.items():
        if settings.changed(name) and settings.algorithm not in algorithms:
            yield (
                f"{flag(name)} does not go with --algorithm {settings.algorithm}: "
                f"it is for {' and '.join(algorithms)}."
            )
    for check in _of_size, _of_segmenter, _of_training, _of_tokens, _of_extending, _of_sampling:
        yield from check(settings)


def _of_size(settings: TokenizingSettings) -> Iterator[str]:
    fixed = len(settings.reserved_tokens) + len(set(settings.added_tokens))
    least, needs = fixed, f"{fixed} special {'token' if fixed == 1 else 'tokens'}"
    if settings.byte_level or settings.falls_back_to_bytes:
        least, needs = 256 + fixed, f"256 bytes and {needs}"
    if settings.chosen_size < least and not settings.base_name:
        yield f"--vocab-size {settings.vocab_size} is too small: {needs} need at least {least}."


def _of_segmenter(settings: TokenizingSettings) -> Iterator[str]:
    algorithm, segmenter = settings.algorithm, settings.chosen_segmenter
    allowed = settings.traits.segmenters
    if settings.segmenter_model and (segmenter != "words" or segmenter not in allowed):
        yield "--segmenter-model is for --segmenter words, and for the algorithms that take that."
    if settings.segmenter_model and (settings.main_dict or not settings.hmm):
        yield (
            "--segmenter-model was learnt with jieba's own dictionary and HMM. "
            "Leave out --main-dict and --no-hmm."
        )
    sets_up_jieba = settings.user_dict or settings.main_dict or not settings.hmm
    if sets_up_jieba and segmenter not in USES_JIEBA:
        yield (
            f"--segmenter {segmenter} does not use jieba, so it takes no dictionary or HMM "
            "setting. Use mixed, jieba or words."
        )
    if segmenter not in allowed:
        yield (
            f"--segmenter {segmenter} does not go with --algorithm {algorithm}. "
            f"Use {', '.join(allowed)}, or another algorithm."
        )
    if settings.min_length > 1 and segmenter == "char":
        yield "--min-length would delete every word of --segmenter char."
    if settings.pattern and segmenter not in ("mixed", "pattern"):
        yield "--pattern needs --segmenter mixed or pattern."
    tunes_raw = settings.single_digits or settings.space_runs
    if tunes_raw and segmenter != "raw" and not settings.base_name:
        yield "--single-digits and --space-runs need --segmenter raw."
    if segmenter == "raw" and settings.byte_level:
        yield "--segmenter raw is for unigram, and for bpe with --alphabet chars."


def _of_training(settings: TokenizingSettings) -> Iterator[str]:
    segmenter = settings.chosen_segmenter
    needs_chars = (
        settings.word_end or settings.byte_fallback is not None or settings.character_coverage < 1
    )
    if needs_chars and settings.byte_level:
        yield "--word-end, --byte-fallback and --character-coverage need --alphabet chars."
    if settings.word_end and segmenter in LOSSLESS:
        yield (
            f"--word-end stands for the space after a word, which --segmenter {segmenter} "
            "keeps. Use whitespace, punctuation, words or bert."
        )
    if settings.phrase_share and segmenter != "mixed":
        yield "--phrase-share needs --segmenter mixed."
    if settings.superword_share and not (settings.byte_level and segmenter in ("mixed", "pattern")):
        yield "--superword-share is for byte-level BPE, with --segmenter mixed or pattern."
    if settings.superword_share + settings.chosen_phrase_share > 1:
        yield "--phrase-share and --superword-share add up to more than 1. Lower one of them."
    if settings.superword_share and settings.pattern == "gpt2":
        yield (
            "--superword-share does not go with --pattern gpt2, whose numbers take the space "
            "before them. Use another pattern, such as llama3."
        )
    if settings.min_gain and settings.criterion != "likelihood":
        yield "--min-gain needs --criterion likelihood."


def _of_tokens(settings: TokenizingSettings) -> Iterator[str]:
    reserved, added = settings.reserved_tokens, settings.added_tokens
    if settings.unk_token not in (None, "<unk>") and settings.traits.whole_words:
        yield "--unk-token is always <unk> for word and char."
    is_shared = set(reserved) & set(added) or settings.word_end in reserved + added
    if is_shared or "" in [*settings.special_tokens, *added, settings.pad_token]:
        yield "special tokens, added tokens and --word-end must be distinct and not empty."
    if any(len(token) == 1 for token in reserved) and not settings.traits.whole_words:
        yield "a special token needs two characters or more, or text could not spell it."
    segmenter = settings.chosen_segmenter
    adds_under_raw = segmenter == "raw" and added and not settings.base_name
    if settings.chat_template and (
        settings.word_end or segmenter in ("jieba", "words") or adds_under_raw
    ):
        yield (
            "--chat-template is for transformers, which cannot run a model with --word-end, with "
            "the segmenter jieba or words, or with --added-tokens under raw."
        )


def _of_extending(settings: TokenizingSettings) -> Iterator[str]:
    if settings.add_tokens and not settings.base_name:
        yield "--extend MODEL and --add-tokens N go together."
    if settings.extend and not any(map(settings.changed, ("add_tokens", *NAMING))):
        yield "--extend MODEL and --add-tokens N go together, unless tokens are added by name."
    if settings.extend and settings.vocab_size and not settings.shrink:
        yield (
            "--extend takes its size from --add-tokens, not from --vocab-size. "
            "To drop old tokens too, use --shrink."
        )
    if settings.shrink and not settings.vocab_size:
        yield "--shrink MODEL needs --vocab-size N, the size to end with."
    if settings.shrink and settings.extend not in (None, settings.shrink):
        yield "--extend and --shrink name two models, and one run changes one."


def _of_sampling(settings: TokenizingSettings) -> Iterator[str]:
    is_tuned = settings.changed("alpha") or settings.changed("nbest_size")
    if is_tuned and not settings.enable_sampling:
        yield "--alpha and --nbest-size need --enable-sampling."
    if settings.enable_sampling and settings.alpha > (most := settings.traits.most_alpha):
        yield f"--alpha is at most {most:,.0f} for {settings.algorithm}."
