"""Summing the chunks' word counts exactly, a range of hashes at a time, and ranking the sums.

A chunk's counts are stored in the order of their lots, which are the last 8 bits of each word's
hash. So a job can sum some lots of every chunk, whatever the size of the whole lexicon. Ties are
ranked by first appearance, so every count carries `first`: its chunk's number, and its place there.
No document is in two chunks, so a word's numbers of documents add up as its counts do.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenizer_core.files.columns import mapped_columns, read_columns, write_columns
from tokenizer_core.files.versions import FREQUENCIES_VERSION, VERSION_KEY
from tokenizer_core.kernels.arrays import Array, Ints, Longs, with_room
from tokenizer_core.kernels.hashing import hash_texts
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings

WOVEN_ROWS = 2**20  # Ranking holds about so many at once.
_SCHEMA = pa.schema({"word": pa.large_string(), "count": pa.uint64(), "documents": pa.uint64()})
_NEVER = 2**62


class Totals(NamedTuple):
    distinct_words: int
    total_count: int


class _Counts(NamedTuple):
    words: Strings
    counts: Longs
    documents: Longs
    firsts: Longs


def write_chunk_counts(words: Strings, counts: Array, documents: Array, target: Path) -> None:
    """The words come in order of first appearance."""
    lots = hash_texts(words).astype(np.uint8)
    order = np.argsort(lots, kind="stable").astype(np.int32)
    columns = {
        "word": words.take(order).to_arrow().cast(pa.string()),
        "count": counts[order].astype(np.uint32),
        "documents": documents[order].astype(np.uint32),
        "first": order,
        "lot": lots[order],
    }
    write_columns(target, pa.table(columns))


def _columns(table: pa.Table) -> _Counts:
    words = Strings.trusted(table["word"].cast(pa.large_string()).combine_chunks())
    numbers = (table[name].to_numpy().astype(np.int64) for name in ("count", "documents", "first"))
    return _Counts(words, *numbers)


def _in_lots(chunk: Path, lots: range) -> _Counts:
    table = mapped_columns(chunk)
    own = table["lot"].to_numpy()
    start = np.searchsorted(own, np.uint8(lots[0]))
    return _columns(table[start : np.searchsorted(own, np.uint8(lots[-1]), "right")])


class Sums:
    """Of the words in some lots."""

    def __init__(self, lots: range, chunks: Iterable[Path] = ()) -> None:
        self.lots, self.lexicon = lots, Lexicon()
        self._firsts, self._documents = np.zeros(0, np.int64), np.zeros(0, np.int64)
        for number, chunk in enumerate(chunks):
            self.add_chunk(chunk, number)

    @property
    def firsts(self) -> Longs:
        return self._firsts[: self.lexicon.size]

    @property
    def documents(self) -> Longs:
        return self._documents[: self.lexicon.size]

    def add_chunk(self, chunk: Path, number: int) -> None:
        words, counts, documents, places = _in_lots(chunk, self.lots)
        self.add(words, counts, documents, number << 32 | places)

    def add(self, words: Strings, counts: Array, documents: Array, firsts: Array | int) -> None:
        """No word may come twice among these."""
        known = self.lexicon.size
        ids = self.lexicon.add(words, counts)
        self._firsts = with_room(self._firsts, known, self.lexicon.size)
        self._documents = with_room(self._documents, known, self.lexicon.size)
        self.documents[ids] += documents
        self.firsts[known:] = _NEVER
        self.firsts[ids] = np.minimum(self.firsts[ids], firsts)

    def write(self, target: Path) -> None:
        counts = self.lexicon.counts
        order = _ranking(counts, self.firsts)[: np.count_nonzero(counts)]
        words = self.lexicon.words.take(order).to_arrow()
        columns = {"word": words, "count": counts[order], "first": self.firsts[order]}
        write_columns(target, pa.table(columns | {"documents": self.documents[order]}))


def _ranking(counts: Longs, firsts: Longs) -> Ints:
    order = np.argsort(firsts, kind="stable")
    return order[np.argsort(-counts[order], kind="stable")].astype(np.int32)


def new_places(before: Sequence[str], now: Sequence[str]) -> list[int]:
    """For each earlier chunk, its number now, or -1 if it has gone. The order is kept."""
    places = [-1] * len(before)
    for old, new, size in SequenceMatcher(None, before, now, False).get_matching_blocks():
        places[old : old + size] = range(new, new + size)
    return places


def updated(
    earlier: Path, before: Sequence[Path], places: Sequence[int], now: Sequence[Path], lots: range
) -> Sums | None:
    """Earlier sums, less the chunks that have gone and plus those that have come.

    None if a word that first appeared in a lost chunk may now first appear in an old one.
    """
    sums, moved = Sums(lots), np.array(places)
    words, counts, documents, firsts = _columns(read_columns(earlier))
    homes = firsts >> 32
    is_homeless = moved[homes] < 0
    firsts = np.where(is_homeless, _NEVER, moved[homes] << 32 | firsts & 2**32 - 1)
    sums.add(words, counts, documents, firsts)
    for gone in np.flatnonzero(moved < 0).tolist():
        lost = _in_lots(before[gone], lots)
        sums.add(lost.words, -lost.counts, -lost.documents, _NEVER)
    in_doubt = np.flatnonzero(is_homeless & (sums.lexicon.counts[: len(counts)] > 0))
    for number in sorted({*range(len(now))} - {*places}):
        sums.add_chunk(now[number], number)
    next_old = np.minimum.accumulate(np.where(moved < 0, len(now), moved)[::-1])[::-1]
    return sums if (sums.firsts[in_doubt] >> 32 < next_old[homes[in_doubt]]).all() else None


def weighted(groups: Sequence[tuple[float, Sequence[Path]]], lots: range) -> Sums:
    """Each group's counts times its weight.

    A word's own hash says whether to round up, so that the many rare words keep their share.
    """
    total, chunks_before = Sums(lots), 0
    for weight, chunks in groups:
        sums = Sums(lots, chunks)
        words = sums.lexicon.words
        counts = (sums.lexicon.counts * weight + hash_texts(words) / 2.0**64).astype(np.int64)
        total.add(words, counts, sums.documents, sums.firsts + (chunks_before << 32))
        chunks_before += len(chunks)
    return total


def hold_back_rare(sums: Sums, seen: Sums, min_freq: int) -> None:
    """--min-freq is about how often a word was really seen, which no weight changes."""
    is_rare = seen.lexicon.counts[seen.lexicon.find(sums.lexicon.words)] < min_freq
    np.minimum(sums.lexicon.counts, min_freq - 1, out=sums.lexicon.counts, where=is_rare)


def woven(ranges: Sequence[Path], rows: int = WOVEN_ROWS) -> Iterator[pa.Table]:
    """The ranked sums of several ranges as one ranking, a bounded part at a time."""
    done, step = [0] * len(ranges), -(-rows // len(ranges))
    while True:
        tables = [
            mapped_columns(path)[at : at + step] for path, at in zip(ranges, done, strict=True)
        ]
        keys = [(table["count"].to_numpy(), table["first"].to_numpy()) for table in tables]
        # A range that has more to come may have rows that go before the others' last ones.
        last = min(((-c[-1], f[-1]) for c, f in keys if len(c) == step), default=(0, _NEVER))
        taken = [_rows_up_to(last, *key) for key in keys]
        if not any(taken):
            return
        part = pa.concat_tables(table[:count] for table, count in zip(tables, taken, strict=True))
        yield part.take(_ranking(part["count"].to_numpy(), part["first"].to_numpy()))
        done = [at + count for at, count in zip(done, taken, strict=True)]


def _rows_up_to(last: tuple[int, int], counts: Longs, firsts: Longs) -> int:
    return bisect_right(range(len(counts)), last, key=lambda row: (-counts[row], firsts[row]))


def write_frequencies(parts: Iterable[pa.Table], target: Path) -> Totals:
    """A user's table may not say how many documents have each word, which is then null."""
    words = total = 0
    options = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(target, _SCHEMA, **options) as writer:
        for part in parts:
            if "documents" not in part.column_names:
                part = part.append_column("documents", pa.nulls(len(part), pa.uint64()))
            writer.write_table(part.select(_SCHEMA.names).cast(_SCHEMA))
            words, total = words + len(part), total + int(part["count"].to_numpy().sum())
        writer.add_key_value_metadata({VERSION_KEY: FREQUENCIES_VERSION})
    return Totals(words, total)
