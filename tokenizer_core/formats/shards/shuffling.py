"""A shuffle in two passes, each of which divides among any number of workers.

A document's key is drawn from the seed and its number, and the shuffle sorts by it. Scattering
sorts a few pieces by key. Gathering takes one range of keys from each of those files, and sorts it
into a shard. So the order does not depend on how the work is divided.
"""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from tokenizer_core.counting.selection import shuffle_keys
from tokenizer_core.files.atomic import atomic_path
from tokenizer_core.files.columns import mapped_columns, write_columns
from tokenizer_core.formats.shards.layout import Stamp
from tokenizer_core.formats.shards.packing import Piece, read_piece, write_piece
from tokenizer_core.settings.sharding import ShardFormat

# What one job holds in memory. It grows with the corpus, since each gather opens every scatter.
LEAST_IDS, _MOST_IDS, _JOBS = 2**24, 2**28, 512
_IDS_A_ROW = 32  # About what a row's source, number and key weigh.
_KEY = "hash"  # No kept field can have this name.


def _weight(piece: Piece) -> int:
    return piece.ids + _IDS_A_ROW * piece.documents


def range_count(pieces: Sequence[Piece]) -> int:
    total = sum(map(_weight, pieces))
    return -(-total // min(max(total // _JOBS, LEAST_IDS), _MOST_IDS))


def scatter_groups(pieces: Sequence[Piece]) -> Iterator[tuple[list[Piece], int]]:
    """About as many as there are ranges, each with the number of its first document."""
    most = sum(map(_weight, pieces)) // range_count(pieces)
    group: list[Piece] = []
    first = held = 0
    for piece in pieces:
        if group and held + _weight(piece) > most:
            yield group, first
            group, first, held = [], first + sum(one.documents for one in group), 0
        group.append(piece)
        held += _weight(piece)
    yield group, first


def _by_key(tables: Iterable[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables)
    return table.take(np.argsort(table[_KEY].to_numpy()))


def scatter(pieces: Sequence[Piece], first: int, seed: int, stamp: Stamp, target: Path) -> None:
    table = pa.concat_tables(read_piece(piece, stamp) for piece in pieces)
    keys = shuffle_keys(seed, first, first + len(table))
    with atomic_path(target) as draft:
        write_columns(draft, _by_key([table.append_column(_KEY, [keys])]))


def gather(
    scattered: Sequence[Path], number: int, count: int, kind: ShardFormat, stamp: Stamp, stem: Path
) -> Piece | None:
    """The documents of one of `count` ranges of keys, if it has any."""
    low, high = (np.uint64(2**64 * (number + step) // count - step) for step in (0, 1))

    def in_range(path: Path) -> pa.Table:
        table = mapped_columns(path)
        keys = table[_KEY].to_numpy()
        part = table[np.searchsorted(keys, low) : np.searchsorted(keys, high, "right")]
        return part.take(np.arange(len(part))) if len(scattered) > 1 else part  # Frees the map.

    table = _by_key(map(in_range, scattered)).drop_columns(_KEY)
    return write_piece(stem, [table], kind, stamp) if len(table) else None
