"""Turns `Rules` into a series of kernel passes, and runs them on a batch or on one short text."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tokenizer_core.errors import TokmillError, first_few, plural
from tokenizer_core.kernels.arrays import Array, Bytes, Longs, read_only
from tokenizer_core.kernels.pinning import pinned
from tokenizer_core.kernels.spans import END, WHOLE, find_word_offsets, spans_between
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.settings.algorithms import USES_JIEBA
from tokenizer_core.text.chinese import Jieba, split_chinese
from tokenizer_core.text.features import Tagger
from tokenizer_core.text.jieba_tables import jieba_tables, simplifying_tables
from tokenizer_core.text.learnt_weights import OTHER_ROWS, weights_in
from tokenizer_core.text.matching import Matcher, split_at_matches
from tokenizer_core.text.normalising import Edits, Normaliser, splice
from tokenizer_core.text.passes import Pass, PassScratch
from tokenizer_core.text.pattern import pattern_pass
from tokenizer_core.text.rules import MAX_WORD_LENGTH, Rules
from tokenizer_core.text.runs import Runs, split_runs
from tokenizer_core.text.tagging import in_lanes, split_learnt
from tokenizer_core.text.windows import WINDOW
from tokenizer_core.text.word_shapes import kinds
from tokenizer_core.text.words import WordRule, split_words

SHORT_TEXT = 4096  # Up to this many characters, a text is split in buffers that are kept.
_ALL_HAN = re.compile("[\u4e00-\u9fd5]+")
_ALL_JIEBA = re.compile("[\u4e00-\u9fd5a-zA-Z0-9+#&._%-]+")


class Words(NamedTuple):
    """Document d's words are spans[word_offsets[d]:word_offsets[d + 1]], in its normalised text."""

    data: Bytes
    spans: Longs
    word_offsets: Longs
    edits: tuple[Edits, ...] = ()  # In the order in which they were made.


class _Parts(NamedTuple):
    """Some documents on their way to being words."""

    data: Bytes
    spans: Longs
    offsets: Longs
    edits: tuple[Edits, ...] = ()

    def cut(self, passes: Sequence[Pass]) -> _Parts:
        spans = self.spans
        for split in passes:
            spans = split(self.data, spans)
        return self._replace(spans=spans)

    def rewritten(self, data: Bytes, edits: Edits) -> _Parts:
        if not len(edits.spans):
            return self
        spans, move = self.spans, edits.forward
        spans = move(spans >> 32) << 32 | move(spans & END) | spans & WHOLE
        return _Parts(data, spans, move(self.offsets), (*self.edits, edits))

    def spaced(self, only_unspaced: bool, only_first: bool) -> _Parts:
        starts = self.spans >> 32
        starts = starts[(self.spans & WHOLE == 0) & (starts < self.spans & END)]
        if only_unspaced:
            starts = starts[self.data[starts] != ord(" ")]
        if only_first:
            starts = starts[np.isin(starts, self.offsets, kind="sort")]
        return self.rewritten(*spaces_at(self.data, starts))


def spaces_at(data: Bytes, places: Array) -> tuple[Bytes, Edits]:
    """The data with a space put in at each of the places."""
    which = np.zeros(len(places), np.int32)
    return splice(data, places << 32 | places, Strings.from_bytes([b" "]), which)


def matching_pass(
    strings: list[str], flags: Sequence[int] = (), whole_words: bool = False
) -> list[Pass]:
    return [Pass(split_at_matches, Matcher.of(strings, flags, whole_words))] if strings else []


def _words_pass(jieba: Jieba, learnt: str | None) -> Pass:
    if learnt is None:
        return Pass(split_words, WordRule(jieba, kinds()))
    weights = weights_in(learnt)
    return Pass(split_learnt, Tagger.of(jieba, in_lanes(weights), len(weights) - OTHER_ROWS))


class Splitter:
    """Immutable, so that threads and equal segmenters share one."""

    def __init__(self, rules: Rules, flags: tuple[int, ...] = ()) -> None:
        """`flags` say how each of `rules.whole` is matched."""
        self.normaliser = Normaliser(rules.steps, rules.charsmap)
        self._space_before = rules.chosen_space_before
        normal, name = self.normaliser.text, rules.name
        edits = [(normal(word), count) for word, count in rules.user_words if normal(word)]
        if any(len(word) > MAX_WORD_LENGTH for word, _ in edits):
            raise TokmillError(
                f"a user word has over {MAX_WORD_LENGTH:,} characters once normalised."
            )
        matchable = _ALL_JIEBA if name == "jieba" else _ALL_HAN
        latest = dict(edits)
        outside = [w for w, count in latest.items() if count != 0 and not matchable.fullmatch(w)]
        self.notices = [_unmatchable(outside, name)] if outside and name != "words" else []

        self.whole_passes = matching_pass([normal(string) for string in rules.whole], flags)
        self.passes = list(self.whole_passes)
        self.jieba: Jieba | None = None  # The dictionary, if there is one.
        if rules.learnt:  # No route through the dictionary binds the model, so match them all.
            outside = [word for word, count in latest.items() if count != 0]
        if name == "words":
            self.passes += matching_pass(outside, whole_words=True)
        if rules.revision > 1:
            self.jieba = simplifying_tables(rules.main_words, edits, hmm=rules.hmm)
            self.passes.append(_words_pass(self.jieba, rules.learnt))
            return
        if name in ("pattern", "mixed"):
            self.passes.append(pattern_pass(rules.dialect))
        elif name != "jieba":
            self.passes.append(Pass(split_runs, Runs.of(rules)))
        if name in USES_JIEBA:
            self.jieba = jieba_tables(
                rules.main_words, edits, hmm=rules.hmm, han_only=name != "jieba"
            )
            self.passes.append(Pass(split_chinese, self.jieba))

    def split(
        self, texts: Strings, before: list[Pass] | None = None, normal: bool = False
    ) -> Words:
        """`before` are passes over the original text; `normal` says that it is normalised.

        A space before the whole text is for the caller to put in, since counting words needs none.
        """
        parts = _Parts(texts.data, spans_between(texts.offsets), texts.offsets).cut(before or ())
        if self._space_before == "parts":
            parts = parts.spaced(only_unspaced=False, only_first=False)
        if self.normaliser.steps and not normal:
            parts = parts.rewritten(*self.normaliser.column(parts.data, parts.spans))
        parts = parts.cut(self.whole_passes)
        if self._space_before in ("unspaced_parts", "unspaced_text"):
            parts = parts.spaced(
                only_unspaced=True, only_first=self._space_before == "unspaced_text"
            )
        data, spans, offsets, edits = parts.cut(self.passes[len(self.whole_passes) :])
        return Words(data, spans, find_word_offsets(spans, offsets), edits)

    def normalised(self, texts: Strings) -> Strings:
        if not self.normaliser.steps:
            return texts
        data, edits = self.normaliser.column(texts.data, spans_between(texts.offsets))
        return Strings.of(data, edits.forward(texts.offsets))


def _unmatchable(words: list[str], segmenter: str) -> str:
    shown = first_few(list(map(repr, words)), 10)
    return (
        f"{plural(len(words), 'user word')} can never match under the {segmenter} segmenter, "
        f"which cuts inside them: {shown}. The words segmenter matches them."
    )


@lru_cache(maxsize=8)
def splitter_for(rules: Rules, flags: tuple[int, ...] = ()) -> Splitter:
    return Splitter(rules, flags)


def user_word_notices(rules: Rules) -> list[str]:
    """Without user words there are none, and no tables are built to learn that."""
    return splitter_for(rules).notices if rules.user_words else []


class ShortSplitter:
    """One thread's buffers for one short text at a time, where microseconds count."""

    def __init__(self, splitter: Splitter) -> None:
        self.room = 4 * SHORT_TEXT + WINDOW
        self._text = memoryview(bytearray(self.room))
        self.data = read_only(np.frombuffer(self._text, np.uint8))
        work = PassScratch.of(self.room)
        spans = np.zeros(1, np.int64)
        self._first_span = spans.data
        self._calls = []
        for kernel, tables in splitter.passes:
            out = np.empty(self.room, np.int64)
            self._calls.append(pinned(kernel, tables, self.data, spans, 1, out, work))
            spans = out
        self.spans = spans

    def split(self, normal_text: str) -> int:
        """Split at most SHORT_TEXT + 1 characters into `data` and `spans`, and count the words."""
        encoded = normal_text.encode()
        size = self._first_span[0] = len(encoded)
        self._text[:size] = encoded
        count = 1
        for call in self._calls:
            count = call(count)
        return count
