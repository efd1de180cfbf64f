"""Lines that people have cut into words, as corpora and corrected output spell them."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from tokenizer_core.errors import TokmillError, plural
from tokenizer_core.kernels.arrays import Longs, read_only, running_total
from tokenizer_core.kernels.spans import spans_between
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import code_points
from tokenizer_core.text.word_shapes import ALPHANUMERIC, kinds

_HAN = "[\u3400-\u9fff\U00020000-\U000323af]"
_HAN_RUN = re.compile(f"{_HAN}+")
# 词/n, or 词/ as jieba's examples print it. People's Daily brackets names: [中央/n 电台/n]nt
_TAGGED = re.compile(r"(?:\[(?=[^/]))?(.+?)/(?:[A-Za-z][A-Za-z0-9_-]*)?(?:\]/?[A-Za-z]+)?")
_UNCUT = re.compile(f"{_HAN}{{4}}[，。；！？]|[，。；！？]{_HAN}{{4}}")
_MOST_MEAN_LENGTH = 4  # Words have about 1.7 Han characters, and clauses about 10.
_EXAMPLE = "Put spaces between the words, as in: 我们 在 纽约 生活 。"


class Gold(NamedTuple):
    """The lines as they were before they were cut, and their words."""

    texts: Strings
    spans: Longs

    @staticmethod
    def of(lines: Sequence[list[str]]) -> Gold:
        """A space stays between two words only where letters or digits would run together."""
        words = list(chain.from_iterable(lines))
        joined, word_offsets = "".join(words), running_total(np.array(list(map(len, lines))))
        bounds = running_total(np.fromiter(map(len, words), np.int64, len(words)))
        is_alphanumeric = kinds()[code_points(joined)] & ALPHANUMERIC != 0
        spaced = is_alphanumeric[bounds[:-1]] & is_alphanumeric[bounds[:-1] - 1]
        spaced[word_offsets[:-1]] = False
        data = np.frombuffer(joined.encode(), np.uint8)
        offsets = np.append(np.flatnonzero(data & 0xC0 != 0x80), len(data))[bounds]
        data = read_only(np.insert(data, offsets[:-1][spaced], ord(" ")))
        offsets += running_total(spaced)
        spans = spans_between(offsets) + (spaced.astype(np.int64) << 32)
        return Gold(Strings.of(data, offsets[word_offsets]), spans)

    def f1(self, spans: Longs) -> float:
        """Of these words of the texts, in percent, as the SIGHAN bakeoffs count it."""
        spans = spans[self.texts.data[spans >> 32] != ord(" ")]
        shared = np.intersect1d(spans, self.spans, assume_unique=True)
        return 200 * len(shared) / (len(spans) + len(self.spans))


def gold_lines(texts: Iterable[str], notices: list[str]) -> list[list[str]]:
    """The words of each line that has any, without tags. Useless text is refused."""
    lines = [line for text in texts for line in text.replace("\ufeff", "").splitlines()]
    lines = [line for line in lines if line.strip()]
    if not lines:
        raise TokmillError("the gold text is empty. It needs lines of words parted by spaces.")
    runs = list(map(len, _HAN_RUN.findall("\n".join(lines))))
    if not runs:
        raise TokmillError("the gold text has no Chinese, and a segmenter learns only to cut that.")
    cut = _without_tags([line.split() for line in lines if not _UNCUT.search(line)])
    if 2 * len(cut) < len(lines) or sum(runs) > _MOST_MEAN_LENGTH * len(runs):
        raise TokmillError(f"the gold text is not segmented. {_EXAMPLE}")
    if max(map(len, cut)) == 1:
        raise TokmillError(
            f"the gold text is not segmented: no line has two words. {_EXAMPLE} "
            "A list of words is for --user-dict."
        )
    if len(cut) < len(lines):
        first = next(word for line in lines for word in line.split() if _UNCUT.search(word))
        notices.append(
            f"Left out {plural(len(lines) - len(cut), 'gold line')} with punctuation inside a "
            f"word, as not segmented. The first such word is {first[:40]!r}."
        )
    return cut


def _without_tags(lines: list[list[str]]) -> list[list[str]]:
    """Files with and without tags may be mixed. Alone, a line such as `TCP/IP` could be either."""
    untagged = {}
    for i, words in enumerate(lines):
        if 2 * sum("/" in word for word in words) > len(words):
            found = [(word, _TAGGED.fullmatch(word)) for word in words]
            untagged[i] = [match[1] if match else word for word, match in found]
    is_usual = 2 * len(untagged) > len(lines)
    return [
        untagged[i] if i in untagged and (is_usual or not "".join(words).isascii()) else words
        for i, words in enumerate(lines)
    ]
