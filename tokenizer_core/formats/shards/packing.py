"""From each chunk's file of ids to shards of the asked format, size and order."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from tokenizer_core.counting.selection import shuffle_keys
from tokenizer_core.files.spill import Spill
from tokenizer_core.formats.shards.binary import (
    CATALOGUE,
    Catalogue,
    ShardSize,
    files_of,
    shard_name,
    write_binary,
)
from tokenizer_core.formats.shards.layout import Split, cut, id_type
from tokenizer_core.formats.shards.parquet import opened, parquet_parts, write_parquet
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.settings.sharding import ShardingSettings

DEFAULT_SHARD_IDS = 500_000_000
BUCKET_IDS = 2**25  # What a shuffle holds in memory.
_KEY = "hash"  # No kept field can have this name.
_READERS = 2  # Decoding a file takes about twice as long as writing its ids.
_IDS_A_ROW = 32  # About what a row's source, number and key weigh.


def pack_shards(
    train: Sequence[Path],
    valid: Sequence[Path],
    folder: Path,
    settings: ShardingSettings,
    seed: int,
    bucket_ids: int = BUCKET_IDS,
) -> None:
    """Fill `folder` from files written by `write_ids`, given in corpus order."""
    stamp, groups = parquet_parts([*train, *valid])
    kind = settings.shard_format
    dtype = id_type(kind, stamp.vocab_size)
    most_ids = 2**62 if kind == "nanogpt" else settings.shard_size or DEFAULT_SHARD_IDS
    folder.mkdir(parents=True, exist_ok=True)

    def pack(split: Split, paths: Sequence[Path]) -> list[ShardSize]:
        tables = _tables(paths)
        if settings.shuffle:
            wanted = set(paths)
            weight = sum(g.ids + _IDS_A_ROW * g.documents for g in groups if g.path in wanted)
            tables = _shuffled(tables, seed, -(-weight // bucket_ids), bucket_ids, folder)
        counts = []
        for number, run in enumerate(cut(tables, most_ids)):
            if kind == "parquet":
                path = folder / f"{shard_name(split, number)}.parquet"
                path.parent.mkdir(exist_ok=True)
                write_parquet(path, run, stamp)
            else:
                files = files_of(folder, kind, split, number)
                files[0].parent.mkdir(exist_ok=True)
                counts.append(write_binary(files, run, kind, stamp))
        return counts

    trained, held_out = pack("train", train), pack("valid", valid)
    if kind != "parquet":
        catalogue = Catalogue(
            **stamp.model_dump(), format=kind, dtype=dtype.name, train=trained, valid=held_out
        )
        (folder / CATALOGUE).write_text(catalogue.model_dump_json(indent=1))
    if kind == "nanogpt":  # Without it, train.py takes the vocabulary for GPT-2's.
        (folder / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": stamp.vocab_size}, 4))


def _tables(paths: Sequence[Path]) -> Iterator[pa.Table]:
    def read(path: Path) -> pa.Table:
        with opened(path) as file:
            return file.read(use_threads=False).replace_schema_metadata()

    return filter(len, ordered_map(read, paths, _READERS))


def _shuffled(
    tables: Iterable[pa.Table], seed: int, buckets: int, bucket_ids: int, scratch: Path
) -> Iterator[pa.Table]:
    """Sort by a key drawn from the seed and the document's number.

    A bucket is a range of keys, so the order does not depend on how many buckets there are.
    """

    def keyed() -> Iterator[pa.Table]:
        start = 0
        for table in tables:
            keys = shuffle_keys(seed, start, start + len(table))
            start += len(table)
            yield table.append_column(_KEY, [keys])

    def by_key(parts: Iterable[pa.Table]) -> pa.Table:
        table = pa.concat_tables(parts)
        return table.take(np.argsort(table[_KEY].to_numpy()))

    if buckets == 1:
        yield by_key(keyed()).drop_columns(_KEY)
        return
    edges = np.array([2**64 * bucket // buckets for bucket in range(buckets)], np.uint64)
    with Spill(scratch) as spill:
        for run in cut(keyed(), bucket_ids // 4):
            table = by_key(run)
            offsets = [*np.searchsorted(table[_KEY].to_numpy(), edges), len(table)]
            for bucket in np.flatnonzero(np.diff(offsets)).tolist():
                spill.add(bucket, table[offsets[bucket] : offsets[bucket + 1]])
        for bucket in spill:
            yield by_key(spill.read(bucket)).drop_columns(_KEY)
