"""The model that training starts from: special tokens and the alphabet, with no merges."""

import numpy as np

from tokenizer_core.algorithms.interface import Training
from tokenizer_core.algorithms.merging.weighted_words import WeightedWords
from tokenizer_core.algorithms.model import BYTE_LETTERS, BYTE_TOKENS, SPACE_MARK, Model, role_ids
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.utf8 import CODE_POINTS, char_at
from tokenizer_core.settings.algorithms import AlgorithmName
from tokenizer_core.settings.tokenizing import TokenizingSettings
from tokenizer_core.text.characters import BERT_ALONE, HAN, classes
from tokenizer_core.text.rules import Rules


@kernel
def _count_characters(words: Strings, counts: Longs, totals: Longs) -> None:
    for word in range(len(counts)):
        at = words.offsets[word]
        while at < words.offsets[word + 1]:
            code, at = char_at(words.data, at)
            totals[code] += counts[word]


def character_counts(words: WeightedWords) -> Longs:
    """By code point."""
    totals = np.zeros(CODE_POINTS, np.int64)
    _count_characters(words.words, words.counts, totals)
    return totals


def _characters(words: WeightedWords, settings: TokenizingSettings, banned: list[str]) -> list[str]:
    """The commonest characters that cover enough of the text, in code point order."""
    totals = character_counts(words)
    if settings.falls_back_to_bytes:
        totals[[ord(string) for string in banned if len(string) == 1]] = 0
    is_raw = settings.chosen_segmenter == "raw"
    if is_raw:
        totals[ord(SPACE_MARK)] = 0  # It stands for a space, so the real one goes by its bytes.
    codes = np.flatnonzero(totals)
    if settings.character_coverage < 1 and len(codes):
        codes = codes[np.argsort(-totals[codes], kind="stable")]
        covered = np.cumsum(totals[codes])
        codes = codes[: np.searchsorted(covered, settings.character_coverage * covered[-1]) + 1]
    characters = set(map(chr, codes.tolist()))
    return sorted(characters - {" "} | {SPACE_MARK} if is_raw else characters)


def _alphabet(words: WeightedWords, settings: TokenizingSettings, banned: list[str]) -> list[str]:
    if settings.byte_level:
        return list(BYTE_LETTERS.values())
    characters = _characters(words, settings, banned)
    if mark := settings.traits.continuation:
        # bert makes each Han character a word, so thousands of ## forms could never be used.
        alone = BERT_ALONE | HAN if settings.chosen_segmenter == "bert" else -1
        inner = [char for char in characters if int(classes()[ord(char)]) & alone != alone]
        return characters + [mark + char for char in inner]
    byte_tokens = BYTE_TOKENS if settings.falls_back_to_bytes else []
    return [*byte_tokens, *characters, *filter(None, [settings.word_end])]


def _encoding_rules(rules: Rules, settings: TokenizingSettings) -> Rules:
    """Under `mixed`, jieba guides training only: no tokenizer.json could hold it."""
    if rules.name == "mixed":
        return Rules(name="pattern", dialect=rules.dialect, steps=rules.steps)
    return rules.model_copy(update={"whole": (), "single_digits": settings.single_digits})


def starting_model(algorithm: AlgorithmName, words: WeightedWords, training: Training) -> Model:
    settings = training.settings
    reserved, added = settings.reserved_tokens, list(dict.fromkeys(settings.added_tokens))
    alphabet = _alphabet(words, settings, training.banned)
    tokens = [*reserved, *added, *alphabet]
    if len(set(tokens)) < len(tokens):
        twin = next(token for i, token in enumerate(tokens) if token in tokens[i + 1 :])
        raise TokmillError(
            f"{twin!r} is in the alphabet, so it cannot also be a token of your own."
        )
    if len(tokens) > settings.chosen_size:
        raise TokmillError(
            f"--vocab-size {settings.chosen_size} is too small: this text's alphabet and the "
            f"special tokens need at least {len(tokens)}. Raise it, or lower --character-coverage."
        )
    return Model(
        algorithm=algorithm,
        rules=_encoding_rules(training.rules, settings),
        tokens=tokens,
        added_ids=list(range(len(reserved), len(reserved) + len(added))),
        byte_level=settings.byte_level,
        byte_fallback=settings.falls_back_to_bytes,
        word_end_id=len(tokens) - 1 if settings.word_end else None,
        **role_ids(tokens, settings),
    )
