"""The tokenizing settings that cannot go together, each with its way out."""

from collections.abc import Iterator

from tokenizer_core.settings.base import flag
from tokenizer_core.settings.tokenizing import (
    LOSSLESS,
    SUBWORD,
    USES_JIEBA,
    WHOLE_WORD,
    TokenizingSettings,
)

ONLY_FOR = {
    "stop_words": WHOLE_WORD,
    "subsample": WHOLE_WORD,
    "added_tokens": SUBWORD,
    "character_coverage": SUBWORD,
    "max_token_length": SUBWORD,
    "alphabet": ("bpe",),
    "word_end": ("bpe",),
    "byte_fallback": ("bpe",),
    "criterion": ("wordpiece",),
    "min_gain": ("wordpiece",),
    "keep_share": ("unigram",),
    "phrase_share": ("bpe", "unigram"),
    "enable_sampling": ("bpe", "unigram"),
    "nbest_size": ("unigram",),
}


def conflicts(settings: TokenizingSettings) -> Iterator[str]:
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
    if settings.chosen_size < least:
        yield f"--vocab-size {settings.vocab_size} is too small: {needs} need at least {least}."


def _of_segmenter(settings: TokenizingSettings) -> Iterator[str]:
    algorithm, segmenter = settings.algorithm, settings.chosen_segmenter
    sets_up_jieba = settings.user_dict or settings.main_dict or not settings.hmm
    if sets_up_jieba and segmenter not in USES_JIEBA:
        yield (
            f"--segmenter {segmenter} does not use jieba, so it takes no dictionary or HMM "
            "setting. Use mixed, jieba or words."
        )
    if segmenter == "raw" and (algorithm not in ("bpe", "unigram") or settings.byte_level):
        yield "--segmenter raw is for unigram, and for bpe with --alphabet chars."
    if algorithm == "wordpiece" and segmenter in LOSSLESS:
        yield (
            f"wordpiece cannot keep whitespace, as --segmenter {segmenter} does. "
            "Use bert, words, punctuation or whitespace."
        )
    if algorithm == "char" and segmenter != "char":
        yield f"--algorithm char cuts by character. For {segmenter}, use --algorithm word."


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
    if settings.min_gain and settings.criterion != "likelihood":
        yield "--min-gain needs --criterion likelihood."


def _of_tokens(settings: TokenizingSettings) -> Iterator[str]:
    reserved, added = settings.reserved_tokens, settings.added_tokens
    if settings.unk_token not in (None, "<unk>") and settings.algorithm in WHOLE_WORD:
        yield "--unk-token is always <unk> for word and char."
    is_shared = set(reserved) & set(added) or settings.word_end in reserved + added
    if is_shared or "" in settings.special_tokens + added:
        yield "special tokens, added tokens and --word-end must be distinct and not empty."
    if any(len(token) == 1 for token in reserved) and settings.algorithm in SUBWORD:
        yield "a special token needs two characters or more, or text could not spell it."


def _of_extending(settings: TokenizingSettings) -> Iterator[str]:
    if (settings.extend is None) != (settings.add_tokens is None):
        yield "--extend MODEL and --add-tokens N go together."
    if settings.extend and settings.vocab_size:
        yield "--extend takes its size from --add-tokens, not from --vocab-size."


def _of_sampling(settings: TokenizingSettings) -> Iterator[str]:
    is_tuned = settings.changed("alpha") or settings.changed("nbest_size")
    if is_tuned and not settings.enable_sampling:
        yield "--alpha and --nbest-size need --enable-sampling."
    if settings.algorithm == "bpe" and settings.alpha > 1:
        yield "--alpha is BPE's dropout probability, so it is at most 1."
