"""Pieces, which are whole shards under a working name, and how they are joined and cut.

Encoding writes a piece for each chunk. Most are published as they are, by a link.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenizer_core.formats.shards.binary import BinaryShard, binary_shard, side_table, write_binary
from tokenizer_core.formats.shards.layout import ShardSize, Stamp, ids_table, runs_within
from tokenizer_core.formats.shards.parquet import write_parquet
from tokenizer_core.settings.sharding import ShardFormat


class Piece(NamedTuple):
    """Its files are `stem` with the format's suffixes."""

    stem: Path
    format: ShardFormat
    documents: int
    ids: int


class Span(NamedTuple):
    """Documents `start` to `end` of the piece at this place in a list."""

    piece: int
    start: int
    end: int


def write_piece(stem: Path, tables: Iterable[pa.Table], kind: ShardFormat, stamp: Stamp) -> Piece:
    if kind == "parquet":
        size = write_parquet(stem.with_suffix(".parquet"), tables, stamp)
    else:
        size = write_binary(stem, tables, kind, stamp)
    return Piece(stem, kind, size.documents, size.ids)


def read_piece(piece: Piece, stamp: Stamp) -> pa.Table:
    """A binary piece, as `ids_table` gives documents. Its ids are mapped, not copied."""
    shard = _as_shard(piece, stamp)
    ids, ends = shard.load()
    with pq.ParquetFile(side_table(shard.path), pre_buffer=False) as side:
        places = side.read(use_threads=False)
    unsigned = ids.view(f"<u{ids.itemsize}")
    return ids_table(places, unsigned, np.append(0, ends), stamp.vocab_size)


def _as_shard(piece: Piece, stamp: Stamp) -> BinaryShard:
    size = ShardSize(documents=piece.documents, ids=piece.ids)
    return binary_shard(piece.stem, piece.format, size, stamp)


def cut_to_size(pieces: Sequence[Piece], most_ids: int, stamp: Stamp) -> list[list[Span]]:
    """Shards that are as full as they may be. Only a piece that is cut has its index read."""
    shards: list[list[Span]] = [[]]
    held = 0
    for number, piece in enumerate(pieces):
        if held + piece.ids <= most_ids:
            shards[-1].append(Span(number, 0, piece.documents))
            held += piece.ids
            continue
        offsets = np.append(0, _as_shard(piece, stamp).load()[1])
        for is_fresh, start, end in runs_within(offsets, held, most_ids):
            if is_fresh:
                shards.append([])
                held = 0
            shards[-1].append(Span(number, start, end))
            held += int(offsets[end] - offsets[start])
    return shards if pieces else []


def joined_if_small(pieces: Sequence[Piece], least_ids: int) -> list[list[Span]]:
    """A shard for each piece, but none so small that a trainer could draw no sample from it.

    Small pieces join each other, or else the shard before them, which later pieces leave alone.
    """
    shards: list[list[Span]] = []
    waiting: list[Span] = []
    held = 0
    for number, piece in enumerate(pieces):
        if piece.ids >= least_ids and shards:
            shards[-1] += waiting
            waiting, held = [], 0
        waiting.append(Span(number, 0, piece.documents))
        if (held := held + piece.ids) >= least_ids:
            shards.append(waiting)
            waiting, held = [], 0
    if shards:
        shards[-1] += waiting
    return shards or [waiting] * bool(waiting)


def write_shards(
    shards: Sequence[Sequence[Span]],
    pieces: Sequence[Piece],
    kind: ShardFormat,
    stamp: Stamp,
    folder: Path,
) -> list[Piece]:
    read = lru_cache(1)(lambda number: read_piece(pieces[number], stamp))

    def tables(spans: Sequence[Span]) -> Iterator[pa.Table]:
        return (read(number)[start:end] for number, start, end in spans)

    return [
        write_piece(folder / str(number), tables(spans), kind, stamp)
        for number, spans in enumerate(shards)
    ]
