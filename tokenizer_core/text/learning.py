"""Learning a segmenter from gold lines: an averaged perceptron with a margin (Collins, 2002).

It tags a stretch, and where a tag is wrong, moves each weight behind it one step towards the right
one. The model is the mean of the weights over all steps. Every sum is of whole numbers, and the
order is fixed, so the same lines give the same model.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Bytes, Ints, Longs, aligned_zeros
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.spans import END
from tokenizer_core.text.features import (
    FEATURES,
    GOLD_TAG,
    RULE_TAG,
    STOP,
    TAG,
    Tagger,
    describe,
    stretch_end,
)
from tokenizer_core.text.gold import Gold
from tokenizer_core.text.hmm import B, E, M, S
from tokenizer_core.text.jieba_tables import simplifying_tables
from tokenizer_core.text.learnt_weights import (
    LEAST_BITS,
    MOST_BITS,
    MOST_WEIGHT,
    OTHER_ROWS,
    weights_as_text,
)
from tokenizer_core.text.passes import UNIT
from tokenizer_core.text.rules import WORDS_REVISION, Rules
from tokenizer_core.text.splitting import Splitter, splitter_for
from tokenizer_core.text.tagging import BY_RULE_TAG, BY_TAG_BEFORE, LANE, find_tags

_ROUNDS, _MARGIN = 15, 20
_TRUST = 30  # The first weight of the rule's own tag, so that a few lines only amend the rule.
_PRECISION = 16  # A stored weight is in these parts of a step, if that fits.
_HELD_OUT = 10  # One distinct line in this many.
_WORDS = Rules(name="words", revision=WORDS_REVISION)


class HeldOut(NamedTuple):
    """Word F1 in percent, on lines that a model of the other lines had not seen."""

    lines: int
    learnt: float
    words: float
    jieba: float


def learn(lines: Sequence[list[str]]) -> Rules:
    gold = Gold.of(lines)
    characters = np.count_nonzero(gold.texts.data & 0xC0 != 0x80)
    rows = 1 << min(max(int(characters).bit_length() + 1, LEAST_BITS), MOST_BITS)
    weights = aligned_zeros(4 * (rows + OTHER_ROWS))
    weights[-BY_RULE_TAG:] = _TRUST << LANE * np.arange(4)
    tagger = Tagger.of(simplifying_tables(None, (), hmm=True), weights, rows)
    units, offsets = _examples(tagger, gold, int(characters))
    stretches = len(offsets) - 1
    # RandomState, unlike numpy's newer generators, promises never to change its draws.
    draw = np.random.RandomState(0)
    order = np.concatenate([draw.permutation(stretches) for _ in range(_ROUNDS)])
    totals = np.zeros((len(weights), 4), np.int64)
    _train(weights, totals.ravel(), units, offsets, order)
    totals[-BY_RULE_TAG:] += _TRUST * len(order) * np.eye(4, dtype=np.int64)
    scale = min(_PRECISION / len(order), MOST_WEIGHT / np.abs(totals).max())
    return _WORDS.model_copy(update={"learnt": weights_as_text(np.rint(totals * scale))})


def held_out_scores(lines: Sequence[list[str]]) -> HeldOut | None:
    """None if there are too few lines. Copies of a line stay on one side."""
    texts = list(map("".join, lines))
    held = set(list(dict.fromkeys(texts))[_HELD_OUT - 1 :: _HELD_OUT])
    unseen = [line for line, text in zip(lines, texts, strict=True) if text in held]
    if not unseen:
        return None
    rules = learn([line for line, text in zip(lines, texts, strict=True) if text not in held])
    gold, splitters = Gold.of(unseen), map(splitter_for, (_WORDS, Rules(name="jieba")))
    scores = (gold.f1(each.split(gold.texts).spans) for each in (Splitter(rules), *splitters))
    return HeldOut(len(unseen), *scores)


def _examples(tagger: Tagger, gold: Gold, characters: int) -> tuple[Ints, Longs]:
    """The units with their gold tags, and the offsets of the stretches among them."""
    data, words, word_offsets, _ = splitter_for(_WORDS).split(gold.texts)
    units, offsets = np.zeros((characters, UNIT), np.int32), np.zeros(len(words) + 2, np.int64)
    stretches = _describe_all(tagger, data, words, word_offsets, units.ravel(), offsets)
    offsets = offsets[: stretches + 1].copy()
    units = units[: offsets[-1]]
    is_word_end = np.zeros(len(data) + 1, np.bool_)
    is_word_end[gold.spans & END] = True
    ends = is_word_end[units[:, STOP]]
    ends[offsets[1:] - 1] = True
    units[:, GOLD_TAG] = np.where(np.roll(ends, 1), np.where(ends, S, B), np.where(ends, E, M))
    return units.ravel(), offsets if stretches else np.zeros(2, np.int64)


@kernel
def _describe_all(
    tagger: Tagger, data: Bytes, words: Longs, word_offsets: Longs, units: Ints, offsets: Longs
) -> int:
    n = 0
    for line in range(len(word_offsets) - 1):
        first, last = word_offsets[line], word_offsets[line + 1]
        while first < last:
            after = stretch_end(words, first, last)
            count = describe(tagger, data, words[first:after], units[UNIT * offsets[n] :])
            offsets[n + 1], n, first = offsets[n] + count, n + (count > 0), after
    return n


@inline
def _move(weights: Longs, totals: Longs, at: int, tag: int, step: int, left: int) -> None:
    """A step counts towards the mean once for each of the stretches that are left."""
    weights[at] += step << LANE * tag
    totals[4 * at + tag] += step * left


@kernel
def _train(weights: Longs, totals: Longs, every: Ints, offsets: Longs, order: Longs) -> None:
    steps, trust = len(weights) - BY_TAG_BEFORE, len(weights) - BY_RULE_TAG
    for turn in range(len(order)):
        units = every[UNIT * offsets[order[turn]] : UNIT * offsets[order[turn] + 1]]
        count, left, before_gold, before = len(units) // UNIT, len(order) - turn, S, S
        if count:
            find_tags(weights, units, count, _MARGIN)
        for i in range(count):
            gold, tag = units[UNIT * i + GOLD_TAG] + 0, units[UNIT * i + TAG] + 0
            if gold != tag or before_gold != before:
                _move(weights, totals, steps + before_gold, gold, 1, left)
                _move(weights, totals, steps + before, tag, -1, left)
            before_gold, before = gold, tag
            if gold == tag:
                continue
            _move(weights, totals, trust + units[UNIT * i + RULE_TAG], gold, 1, left)
            _move(weights, totals, trust + units[UNIT * i + RULE_TAG], tag, -1, left)
            for near in range(max(i - 2, 0), min(i + 2, count)):
                for feature in range(FEATURES):
                    at = units[UNIT * near + feature] + i + 1 - near
                    _move(weights, totals, at, gold, 1, left)
                    _move(weights, totals, at, tag, -1, left)
