"""In how many documents each word occurs."""

import numpy as np

from tokenizer_core.kernels.arrays import Ints, Longs, read_only, with_room
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.text.segmented import Segmented


@kernel
def _count_documents(references: Ints, word_offsets: Longs, before: int, cells: Longs) -> None:
    """A word's two cells are the last document that had it, from 1, and how many have."""
    for document in range(1, len(word_offsets)):
        number = before + document
        for word in references[word_offsets[document - 1] : word_offsets[document]]:
            cells[2 * word + 1] += cells[2 * word] != number
            cells[2 * word] = number


class DocumentCounts:
    """For the words of one lexicon, which may grow between batches."""

    def __init__(self) -> None:
        self._cells, self._documents = np.zeros(0, np.int64), 0

    def add(self, references: Ints, word_offsets: Longs, lexicon_size: int) -> None:
        self._cells = with_room(self._cells, len(self._cells), 2 * lexicon_size)
        batch = read_only(references), read_only(word_offsets)
        _count_documents(*batch, self._documents, self._cells)
        self._documents += len(word_offsets) - 1

    def of(self, words: Ints) -> Longs:
        """A word that was never met, or is -1, is in none."""
        counts = np.append(self._cells[1::2], 0)
        return counts[np.minimum(words, len(counts) - 1)]


def document_counts(segmented: Segmented, words: Ints) -> Longs:
    counts = DocumentCounts()
    counts.add(segmented.references, segmented.word_offsets, segmented.lexicon.size)
    return counts.of(words)
