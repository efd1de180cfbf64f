"""Summing files of word counts exactly, in memory that does not grow with the lexicon.

A count file has `word` and `count`, each word once, in order of first appearance. Counts that
do not fit are dealt into partitions by a hash of the word. Each partition is summed and sorted
alone, and the sorted runs are then woven together.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from tokenizer_core.counting.counts import add_counts, merge_counts, rank
from tokenizer_core.files.spill import Spill
from tokenizer_core.files.versions import VERSIONED
from tokenizer_core.kernels.hashing import hash_texts
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.segmented import count_frame

# The counts held at once. Summing them takes a few times as much.
PARTITION_BYTES = 2**26
_IN_MEMORY = 4  # Partitions. With no copies to deal and weave, so much can be summed at once.
_ROW_BYTES = 48
_SCHEMA = pa.schema({"word": pa.large_string(), "count": pa.uint64()})

Order = Callable[[pl.DataFrame], pl.DataFrame]


class Totals(NamedTuple):
    distinct_words: int
    total_count: int


def write_counts(frames: pl.DataFrame | Iterable[pl.DataFrame], target: Path) -> Totals:
    """Write a count file, from one frame or from its consecutive parts."""
    words = total = 0
    options = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
    with pq.ParquetWriter(target, _SCHEMA, **options) as writer:
        for frame in [frames] if isinstance(frames, pl.DataFrame) else frames:
            writer.write_table(frame.select(_SCHEMA.names).to_arrow().cast(_SCHEMA))
            words, total = words + len(frame), total + int(frame["count"].sum())
        writer.add_key_value_metadata(VERSIONED)
    return Totals(words, total)


def merge_count_files(
    paths: Sequence[Path], target: Path, partition_bytes: int = PARTITION_BYTES
) -> Totals:
    """Sum consecutive count files into another: one node of a tree of merges."""
    return write_counts(_summed(paths, lambda frame: frame, target.parent, partition_bytes), target)


def rank_count_files(
    paths: Sequence[Path], target: Path, partition_bytes: int = PARTITION_BYTES
) -> Totals:
    """Sum count files into a frequency table: by falling count, ties by first appearance."""
    return write_counts(_summed(paths, rank, target.parent, partition_bytes), target)


def _summed(
    paths: Sequence[Path], order: Order, scratch: Path, partition_bytes: int
) -> Iterator[pl.DataFrame]:
    files = [pq.read_metadata(path) for path in paths]
    rows, size = sum(file.num_rows for file in files), sum(map(_bytes_in_memory, files))
    if not rows:
        return
    if (summed := _summed_in_memory(paths, _IN_MEMORY * partition_bytes)) is not None:
        yield order(summed)
        return
    partitions = -(-size // partition_bytes)
    step = -(-rows // partitions)
    with Spill(scratch) as dealt, Spill(scratch) as runs:
        for frame in _numbered(paths, step):
            lots = frame.with_columns(lot=pl.col("word").hash() % partitions)
            for (lot,), part in lots.partition_by("lot", as_dict=True, include_key=False).items():
                dealt.add(lot, part.to_arrow())
        for lot in dealt:
            frame = pl.DataFrame(pa.concat_tables(dealt.read(lot)))
            first_rows = frame.filter(pl.col("word").is_first_distinct())["first"]
            run = order(merge_counts(frame).with_columns(first_rows))
            for part in run.iter_slices(-(-step // partitions)):
                runs.add(lot, part.to_arrow())
        yield from _woven([map(pl.DataFrame, runs.read(lot)) for lot in runs], order)


def _summed_in_memory(paths: Sequence[Path], limit: int) -> pl.DataFrame | None:
    """None once the distinct words pass the limit, which the files' size cannot foretell."""
    lexicon = Lexicon()
    for batch in _batches(paths, 2**17):
        add_counts(lexicon, batch["word"], batch["count"].to_numpy())
        if lexicon.table.offsets[lexicon.size] + _ROW_BYTES * lexicon.size > limit:
            return None
    return count_frame(lexicon.words, lexicon.counts)


def _batches(paths: Sequence[Path], rows: int) -> Iterator[pa.RecordBatch]:
    for path in paths:
        with pq.ParquetFile(path, pre_buffer=False) as file:
            yield from file.iter_batches(rows, use_threads=False)


def _bytes_in_memory(file: pq.FileMetaData) -> int:
    stored = sum(file.row_group(i).total_byte_size for i in range(file.num_row_groups))
    return stored + _ROW_BYTES * file.num_rows


def _numbered(paths: Sequence[Path], step: int) -> Iterator[pl.DataFrame]:
    """All rows, about `step` at a time, each with its place among them as `first`."""
    held: list[pl.DataFrame] = []
    start = end = 0

    def numbered() -> pl.DataFrame:
        return pl.concat(held).with_columns(first=pl.int_range(start, end, dtype=pl.Int64))

    for batch in _batches(paths, min(step, 2**16)):
        held.append(pl.DataFrame(batch))
        end += len(batch)
        if end - start >= step:
            yield numbered()
            held, start = [], end
    if held:
        yield numbered()


def _woven(runs: Sequence[Iterator[pl.DataFrame]], order: Order) -> Iterator[pl.DataFrame]:
    """Merge sorted runs, holding at most two slices of each.

    Of the rows held, those up to the earliest last row of any unfinished run are final.
    """
    held = pl.DataFrame()
    last_rows: dict[int, int] = {}
    wanting, slice_rows = set(range(len(runs))), 0
    while wanting:
        parts = [held] if len(held) else []
        for number in wanting:
            last_rows.pop(number, None)
            if (part := next(runs[number], None)) is not None:
                parts.append(part.with_columns(run=pl.lit(number, pl.Int32)))
                last_rows[number], slice_rows = part["first"][-1], max(slice_rows, len(part))
        if not parts:
            return
        held = order(pl.concat(parts).sort("first"))
        is_last = held["first"].is_in(list(last_rows.values()))
        final = is_last.arg_true()[0] + 1 if last_rows else len(held)
        yield held[:final]
        held = held[final:]
        left = dict(held["run"].value_counts().iter_rows())
        wanting = {number for number in last_rows if left.get(number, 0) < slice_rows}


def rank_weighted_files(weighted: Sequence[tuple[Path, float]], target: Path) -> Totals:
    """Like `rank_count_files`, with each file's counts times its weight.

    A word's own hash says whether to round up, so that the many rare words keep their share.
    """

    def scaled(path: Path, weight: float) -> Iterator[pl.DataFrame]:
        for batch in _batches([path], 2**17):
            chance = hash_texts(Strings.trusted(batch["word"])) / 2.0**64
            counts = (batch["count"].to_numpy() * weight + chance).astype(np.uint64)
            yield pl.DataFrame(batch).with_columns(count=counts)

    with TemporaryDirectory(dir=target.parent) as scratch:
        parts = [Path(scratch, str(number)) for number in range(len(weighted))]
        for part, (path, weight) in zip(parts, weighted, strict=True):
            write_counts(scaled(path, weight), part)
        return rank_count_files(parts, target)
