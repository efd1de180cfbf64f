"""Segmented documents: each distinct word once, and the documents as references to them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
lazy import polars as pl

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import (
    Array,
    Floats,
    Ints,
    Longs,
    joined_offsets,
    running_total,
)
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings, Texts, arrow_numbers, batch_ranges, batches
from tokenizer_core.kernels.tallying import tally
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.text.splitting import Splitter

PART_BYTES = 1 << 23  # A thread's share of a column: large, since each part's lexicon is merged.


def count_frame(words: Strings, counts: Longs) -> pl.DataFrame:
    return pl.DataFrame({"word": pl.Series(words.to_arrow()), "count": counts.astype(np.uint64)})


@dataclass(frozen=True)
class Segmented:
    """Document d is the words lexicon[references[word_offsets[d]:word_offsets[d + 1]]]."""

    lexicon: Strings
    references: Ints
    word_offsets: Longs
    weights: Floats | None = None  # How much each document counts in training, if not 1.

    def __len__(self) -> int:
        return len(self.word_offsets) - 1

    @property
    def word_total(self) -> int:
        return len(self.references)

    @staticmethod
    def concatenate(parts: Sequence[Segmented]) -> Segmented:
        if len(parts) == 1:
            return parts[0]
        lexicon = Lexicon()
        references = [lexicon.add(part.lexicon)[part.references] for part in parts]
        word_offsets = joined_offsets([part.word_offsets for part in parts])
        return Segmented(lexicon.words, np.concatenate(references), word_offsets)

    @staticmethod
    def from_arrow(lists: pa.Array | pa.ChunkedArray) -> Segmented:
        if isinstance(lists, pa.ChunkedArray):
            chunks = lists.chunks or [lists.combine_chunks()]
            return Segmented.concatenate([Segmented.from_arrow(chunk) for chunk in chunks])
        words = lists.flatten()
        if not pa.types.is_dictionary(words.type):
            words = words.dictionary_encode()
        words.validate(full=True)  # Kernels trust the references and the UTF-8.
        if lists.null_count or words.null_count or words.dictionary.null_count:
            raise TokmillError("some words or lists of words are null. Drop or fill them first.")
        word_offsets = lists.offsets.to_numpy().astype(np.int64)
        lexicon = Strings.trusted(words.dictionary.cast(pa.large_string()))
        references = words.indices.to_numpy().astype(np.int32, copy=False)
        return Segmented(lexicon, references, word_offsets - word_offsets[0])

    def to_arrow(self) -> pa.Array:
        lexicon = self.lexicon.to_arrow().cast(pa.string())
        words = pa.DictionaryArray.from_arrays(arrow_numbers(self.references), lexicon, safe=False)
        return pa.ListArray.from_arrays(arrow_numbers(self.word_offsets.astype(np.int32)), words)

    def select(self, wanted: Array) -> Segmented:
        if wanted.all():
            return self
        lengths = np.diff(self.word_offsets)
        references = self.references[np.repeat(wanted, lengths)]
        return Segmented(self.lexicon, references, running_total(lengths[wanted]))

    def batches(self, words: int) -> list[tuple[int, Segmented]]:
        """Runs of documents with about this many words, each with its first document."""
        found = []
        for first, last in batch_ranges(self.word_offsets, words):
            word_offsets = self.word_offsets[first : last + 1]
            references = self.references[word_offsets[0] : word_offsets[-1]]
            found.append(
                (first, Segmented(self.lexicon, references, word_offsets - word_offsets[0]))
            )
        return found

    def tally(self) -> tuple[Longs, Ints]:
        """The count of each word of the lexicon, and those that occur by first appearance."""
        return tally(self.references, self.lexicon.size)

    def joined(self) -> Strings:
        """Each document's words end to end: under a lossless segmenter, its normalised text."""
        return self.lexicon.take(self.references, self.word_offsets)


def segment(splitter: Splitter, texts: Texts, workers: int | None) -> Segmented:
    parts = [texts] if workers == 1 else [part for _, part in batches(texts, PART_BYTES)]
    done = ordered_map(partial(_segment_part, splitter), parts, workers)
    return Segmented.concatenate(list(done))


def _segment_part(splitter: Splitter, texts: Texts) -> Segmented:
    lexicon, references, word_offsets = Lexicon(), [], []
    for _, batch in batches(texts):
        words = splitter.split(Strings.from_texts(batch))
        references.append(lexicon.add_spans(words.data, words.spans))
        word_offsets.append(words.word_offsets)
    return Segmented(lexicon.words, np.concatenate(references), joined_offsets(word_offsets))
