"""Word and character models: one id for each word, none for a dropped word, and subsampling."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.encoding.encoded import NO_ID, Encoded
from tokenizer_core.algorithms.encoding.encoder import Encoder, Request
from tokenizer_core.algorithms.encoding.workspace import Workspace, encodes_each_word_for
from tokenizer_core.algorithms.model import Model
from tokenizer_core.kernels.arrays import Bytes, Floats, Ids, Ints, Longs, read_only
from tokenizer_core.kernels.hashing import uniform
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.lexicon import Lexicon, Table, find_word
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.cleaner import CleaningTables, cleaner_for, is_dropped
from tokenizer_core.text.cleaning import Cleaning
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.segmented import Segmented

DELETED = -1
_KEEP_ALL = np.empty(0)


def cleaning_of(model: Model) -> Cleaning:
    return Cleaning(
        tuple(model.stop_words), model.drop_punctuation, model.min_length, model.rules.keep_spaces
    )


class WordTables(NamedTuple):
    tokens: Table  # Its number for a word is the word's id.
    unk_id: int
    cleaning: CleaningTables


class WordIds:
    """A token is never dropped, so that a reserved one stays whatever it looks like."""

    def __init__(self, tokens: Strings, cleaning: Cleaning, unk_id: int) -> None:
        self._lexicon, self._cleaner = Lexicon(), cleaner_for(cleaning)
        self._lexicon.add(tokens)
        self.tables = WordTables(self._lexicon.table, unk_id, self._cleaner.tables)

    def look_up(self, words: Strings) -> Ints:
        ids = self._lexicon.find(words)
        others = np.flatnonzero(ids < 0).astype(np.int32)
        ids[others] = np.where(self._cleaner.keeps(words.take(others)), self.tables.unk_id, DELETED)
        return ids


class WordEncoder(Encoder):
    def _build_tables(self) -> WordTables:
        tokens = Strings.from_texts(self.model.tokens)
        self._word_ids = WordIds(tokens, cleaning_of(self.model), self.model.unk_id or 0)
        return self._word_ids.tables

    @cached_property
    def _keep_chances(self) -> Floats:
        return keep_chances(self.model.counts, self.model.total_count, self.model.subsample)

    def encode_segmented(
        self, corpus: Segmented, rules: Rules | None, request: Request, workers: int | None
    ) -> Encoded:
        """Each distinct word is looked up once. Given seeds, the words are subsampled."""
        self._check(request, len(corpus))
        seeds = np.array(request.seeds).view(np.int64) if len(request.seeds) else None
        word_ids = self._word_ids.look_up(corpus.lexicon)
        ids, offsets = gather(corpus, word_ids, request.end_id, self._keep_chances, seeds)
        if request.begin_id != NO_ID:
            ids = np.insert(ids, offsets[:-1], request.begin_id)
            offsets += np.arange(len(offsets))
        return Encoded(ids, offsets)


def gather(
    segmented: Segmented, word_ids: Ints, end_id: int, keep: Floats, seeds: Longs | None
) -> Encoded:
    """Encode by the ids of the lexicon's words. Given seeds, an id stays with chance `keep`."""
    word_offsets, references = read_only(segmented.word_offsets), read_only(segmented.references)
    ids = np.empty(len(references) + len(word_offsets), np.uint32)
    offsets = np.zeros(len(word_offsets), np.int64)
    if seeds is None:
        keep, seeds = _KEEP_ALL, np.empty(0, np.int64)
    size = _gather(word_ids, references, word_offsets, keep, seeds, end_id, ids, offsets)
    return Encoded(ids[:size], offsets)


def keep_chances(counts: Longs | list[int], total: int, threshold: float | None) -> Floats:
    """min(sqrt(T / f), 1) for each id, f being its share of all words (Mikolov et al., 2013)."""
    if threshold is None:
        return _KEEP_ALL
    return np.minimum(np.sqrt(threshold * total / np.maximum(np.array(counts, float), 1e-9)), 1)


@encodes_each_word_for(WordTables)
@inline
def _append(
    model: WordTables, data: Bytes, start: int, end: int, _work: Workspace, ids: Ids, n: int
) -> int:
    found = find_word(model.tokens, data, start, end)
    ids[n] = found if found >= 0 else model.unk_id
    return n + (found >= 0 or not is_dropped(model.cleaning, data, start, end))


@kernel
def _gather(
    word_ids: Ints,
    references: Ints,
    word_offsets: Longs,
    keep: Floats,
    seeds: Longs,
    end_id: int,
    ids: Ids,
    offsets: Longs,
) -> int:
    n = 0
    for document in range(len(word_offsets) - 1):
        for word in range(word_offsets[document], word_offsets[document + 1]):
            found = word_ids[references[word]]
            kept = found != DELETED
            if len(keep) and kept:
                kept = uniform(seeds[document], word - word_offsets[document]) < keep[found]
            ids[n], n = found, n + kept
        ids[n] = end_id
        n = offsets[document + 1] = n + (end_id >= 0)
    return n
