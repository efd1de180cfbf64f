"""Parquet shards: a row a document, with `dataset`, `source`, `row`, `ids` and any kept fields.

Each file describes itself.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.shards.layout import (
    ShardSize,
    Stamp,
    damaged,
    flat_ids,
    id_type,
    runs_within,
)
from tokenizer_core.kernels.arrays import running_total

# A reader decodes a whole row group to reach one document, so they are kept small.
_GROUP_IDS = 2**18
_KEY = b"tokmill"
_IDS = "ids.list.element"
_PLACE = [
    pa.field(name, kind, False)
    for name, kind in {"dataset": pa.string(), "source": pa.string(), "row": pa.int64()}.items()
]


class ParquetStamp(Stamp):
    group_ids: list[NonNegativeInt]


class RowGroup(NamedTuple):
    path: Path
    number: int
    documents: int
    ids: int

    def load(self) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        """Its ids, and where each document ends among them."""
        with opened(self.path) as file:
            lists = file.read_row_group(self.number, ["ids"], use_threads=False)[0].combine_chunks()
            ids, lengths = lists.flatten().to_numpy(), np.diff(lists.offsets.to_numpy())
        if (len(lengths), len(ids)) != (self.documents, self.ids):
            raise damaged(self.path, "a row group is not of its recorded size")
        return ids, lengths.cumsum()

    def info(self, index: int) -> dict[str, Any]:
        return row_of(self.path, self.number, index)


def row_of(path: Path, group: int, index: int) -> dict[str, Any]:
    """All that a row says besides its ids."""
    with opened(path) as file:
        others = [name for name in file.schema_arrow.names if name != "ids"]
        table = file.read_row_group(group, others, use_threads=False)
    if index >= len(table):
        raise damaged(path, "a row group is not of its recorded size")
    return table.slice(index, 1).to_pylist()[0]


def _ids_field(vocab_size: int) -> pa.Field:
    """Not nullable, which spares the writer a level for every id."""
    element = pa.field("element", pa.from_numpy_dtype(id_type("parquet", vocab_size)), False)
    return pa.field("ids", pa.list_(element), False)


def write_parquet(path: Path, tables: Iterable[pa.Table], stamp: Stamp) -> ShardSize:
    """`tables` are made by `ids_table`."""
    first, group_ids, documents = next(tables := iter(tables)), [], 0
    field, kept = _ids_field(stamp.vocab_size), list(first.schema)[len(_PLACE) : -1]
    schema = pa.schema([*_PLACE, field, *kept])
    options = {
        "compression": "none",
        "use_dictionary": ["dataset", "source"],
        "column_encoding": {_IDS: "DELTA_BINARY_PACKED"},  # Plain takes 4 bytes an id.
        "write_statistics": False,
    }
    with pq.ParquetWriter(
        path, schema, store_schema=bool(kept), write_batch_size=2**14, **options
    ) as writer:
        for group in _in_groups(chain([first], tables), stamp.vocab_size):
            parts = list(flat_ids(group, stamp.vocab_size))
            lists = [
                pa.ListArray.from_arrays(running_total(lengths).astype(np.int32), ids, field.type)
                for ids, lengths in parts
            ]
            others = group.columns[:-1]
            columns = [*others[: len(_PLACE)], pa.chunked_array(lists), *others[len(_PLACE) :]]
            writer.write_table(pa.table(columns, schema=schema), row_group_size=len(group))
            group_ids.append(sum(len(ids) for ids, _ in parts))
            documents += len(group)
        stamp = ParquetStamp(**stamp.model_dump(), group_ids=group_ids)
        writer.add_key_value_metadata({_KEY: stamp.model_dump_json()})
    return ShardSize(documents=documents, ids=sum(group_ids))


def _in_groups(tables: Iterable[pa.Table], vocab_size: int) -> Iterator[pa.Table]:
    """Where the cuts fall does not depend on how the documents were divided among the tables."""
    group: list[pa.Table] = []
    held = 0
    for table in filter(len, tables):
        offsets = running_total(np.concatenate([sizes for _, sizes in flat_ids(table, vocab_size)]))
        for is_fresh, start, end in runs_within(offsets, held, _GROUP_IDS):
            if is_fresh:
                yield pa.concat_tables(group)
                group, held = [], 0
            group.append(table[start:end])
            held += int(offsets[end] - offsets[start])
    yield pa.concat_tables(group)


@contextmanager
def opened(path: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pa.OSFile(str(path)) as source:
            yield pq.ParquetFile(source, pre_buffer=False)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None) and path.exists():
            raise
        raise damaged(path, str(error).strip()) from None


def parquet_parts(paths: Sequence[Path]) -> tuple[Stamp, list[RowGroup]]:
    """The row groups of one or more files, which must all be from one model."""
    files = [_row_groups(path) for path in paths]
    for path, (stamp, _) in zip(paths, files, strict=True):
        if stamp != files[0][0]:
            raise TokmillError(f"{path}: its ids are from another model than those of {paths[0]}.")
    return files[0][0], [group for _, groups in files for group in groups]


def _row_groups(path: Path) -> tuple[Stamp, list[RowGroup]]:
    with opened(path) as file:
        metadata, schema = file.metadata, file.schema_arrow
        rows = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
    if _KEY not in (metadata.metadata or {}):
        raise damaged(path, "tokmill did not write this file")
    stamp = ParquetStamp.parsed(metadata.metadata[_KEY], path)
    if len(rows) != len(stamp.group_ids) or min(rows, default=1) < 1:
        raise damaged(path, "its row groups are not as recorded")
    if _ids_field(stamp.vocab_size) not in list(schema):
        raise damaged(path, "its columns are not as recorded")
    groups = [RowGroup(path, i, rows[i], ids) for i, ids in enumerate(stamp.group_ids)]
    return Stamp(model_hash=stamp.model_hash, vocab_size=stamp.vocab_size), groups
