"""Turns `Rules` into a series of kernel passes, and runs them on a batch or on one short text."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Bytes, Longs, read_only
from tokenizer_core.kernels.pinning import pinned
from tokenizer_core.kernels.spans import END, WHOLE, find_word_offsets, spans_between
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.settings.algorithms import USES_JIEBA
from tokenizer_core.text.chinese import split_chinese
from tokenizer_core.text.jieba_tables import jieba_tables
from tokenizer_core.text.matching import Matcher, split_at_matches
from tokenizer_core.text.normalising import Edits, Normaliser
from tokenizer_core.text.passes import Pass, PassScratch
from tokenizer_core.text.pattern import Pattern, split_by_pattern
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.runs import Runs, split_runs
from tokenizer_core.text.windows import WINDOW

SHORT_TEXT = 4096  # Up to this many characters, a text is split in buffers that are kept.
_ALL_HAN = re.compile("[\u4e00-\u9fd5]+")
_ALL_JIEBA = re.compile("[\u4e00-\u9fd5a-zA-Z0-9+#&._%-]+")


class Words(NamedTuple):
    """Document d's words are spans[word_offsets[d]:word_offsets[d + 1]], in its normalised text."""

    data: Bytes
    spans: Longs
    word_offsets: Longs
    edits: Edits | None = None


def matching_pass(strings: list[str], whole_words: bool = False) -> list[Pass]:
    return [Pass(split_at_matches, Matcher.of(strings, whole_words))] if strings else []


class Splitter:
    """Immutable, so that threads and equal segmenters share one."""

    def __init__(self, rules: Rules) -> None:
        self.normaliser = Normaliser(rules.steps)
        normal, name = self.normaliser.text, rules.name
        edits = [(normal(word), count) for word, count in rules.user_words if normal(word)]
        matchable = _ALL_JIEBA if name == "jieba" else _ALL_HAN
        latest = dict(edits)
        outside = [w for w, count in latest.items() if count != 0 and not matchable.fullmatch(w)]
        self.notices = [_unmatchable(outside, name)] if outside and name != "words" else []

        self.whole_passes = matching_pass([normal(string) for string in rules.whole])
        self.passes = list(self.whole_passes)
        if name in ("pattern", "mixed"):
            self.passes.append(Pass(split_by_pattern, Pattern.of(rules.dialect)))
        elif name == "words":
            self.passes += matching_pass(outside, whole_words=True)
            self.passes.append(Pass(split_runs, Runs.of("punctuation")))
        elif name != "jieba":
            self.passes.append(Pass(split_runs, Runs.of(name)))
        if name in USES_JIEBA:
            tables = jieba_tables(rules.main_words, edits, hmm=rules.hmm, han_only=name != "jieba")
            self.passes.append(Pass(split_chinese, tables))

    def split(
        self, texts: Strings, before: list[Pass] | None = None, normal: bool = False
    ) -> Words:
        """`before` are passes over the original text; `normal` says that it is normalised."""
        (data, offsets), edits = texts, None
        spans = spans_between(offsets)
        for split in before or ():
            spans = split(data, spans)
        if self.normaliser.steps and not normal:
            data, edits = self.normaliser.column(data, spans)
            offsets = edits.forward(offsets)
            spans = edits.forward(spans >> 32) << 32 | edits.forward(spans & END) | spans & WHOLE
        for split in self.passes:
            spans = split(data, spans)
        return Words(data, spans, find_word_offsets(spans, offsets), edits)

    def normalised(self, texts: Strings) -> Strings:
        if not self.normaliser.steps:
            return texts
        data, edits = self.normaliser.column(texts.data, spans_between(texts.offsets))
        return Strings.of(data, edits.forward(texts.offsets))


def _unmatchable(words: list[str], segmenter: str) -> str:
    shown = ", ".join(map(repr, words[:10])) + (", ..." if len(words) > 10 else "")
    return (
        f"{len(words)} user words can never match under the {segmenter} segmenter, "
        f"which cuts inside them: {shown}. The words segmenter matches them."
    )


@lru_cache(maxsize=8)
def splitter_for(rules: Rules) -> Splitter:
    return Splitter(rules)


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
