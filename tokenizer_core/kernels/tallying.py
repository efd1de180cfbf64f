"""Counting words on several threads, with the result that one pass in order would give."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np

from tokenizer_core.kernels.arrays import Ints, Longs, read_only
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.threads import ordered_map


@kernel
def _tally(references: Ints, counts: Longs, order: Ints) -> int:
    seen = 0
    for word in references:
        order[seen] = word
        seen += counts[word] == 0
        counts[word] += 1
    return seen


def tally(references: Ints, size: int) -> tuple[Longs, Ints]:
    """The count of each of `size` words, and those that occur, by first appearance."""
    counts, order = np.zeros(size, np.int64), np.empty(size + 1, np.int32)
    return counts, order[: _tally(read_only(references), counts, order)]


def count_parts[T](
    count: Callable[[T, Lexicon], None], parts: Iterable[T], workers: int | None
) -> tuple[Strings, Longs]:
    """The words by falling count and then by first appearance, and their counts.

    Each thread keeps one lexicon for all its parts, so a common word is merged once a thread.
    """
    own: dict[int, Lexicon] = defaultdict(Lexicon)

    def new_words(part: T) -> tuple[int, int, int]:
        thread = threading.get_ident()
        before = own[thread].size
        count(part, own[thread])
        return thread, before, own[thread].size

    runs = list(ordered_map(new_words, parts, workers))
    first = runs[0][0] if runs else 0
    whole = own.pop(first, Lexicon())
    numbers = {first: np.arange(whole.size, dtype=np.int32)}
    while own:
        thread, lexicon = own.popitem()
        words, counts = lexicon.words, lexicon.counts
        del lexicon  # With its slots.
        numbers[thread] = whole.add(words, counts)
    words, counts = whole.words, whole.counts
    del whole
    met = [numbers[thread][start:end] for thread, start, end in runs] or [numbers[first]]
    order = tally(np.concatenate(met), words.size)[1]
    order = order[by_falling_count(counts[order])]
    return words.take(order), counts[order]


def by_falling_count(counts: Longs) -> Ints:
    """A stable order. Most counts are small, and numpy sorts 16-bit numbers in linear time."""
    capped = np.minimum(counts, 2**15 - 1).astype(np.int16)
    order = np.argsort(-capped, kind="stable").astype(np.int32)
    large = order[: np.count_nonzero(capped == 2**15 - 1)]
    large[:] = large[np.argsort(-counts[large], kind="stable")]
    return order
