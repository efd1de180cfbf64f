"""Parquet shards: a row a document, with `source`, `row` and `ids`. Each file describes itself."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray
from pydantic import NonNegativeInt

from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.shards.layout import Stamp, cut, damaged, flat_ids, id_type

# A reader decodes a whole row group to reach one document, so they are kept small.
_GROUP_IDS = 2**18
_KEY = b"tokmill"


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
            table = file.read_row_group(self.number, ["ids"], use_threads=False)
            ((ids, lengths),) = flat_ids(table.combine_chunks())
        if (len(lengths), len(ids)) != (self.documents, self.ids):
            raise damaged(self.path, "a row group is not of its recorded size")
        return ids, lengths.cumsum()


def _schema(vocab_size: int) -> pa.Schema:
    """No field is nullable, which spares the writer a level for every id."""
    element = pa.field("element", pa.from_numpy_dtype(id_type("parquet", vocab_size)), False)
    columns = {"source": pa.string(), "row": pa.int64(), "ids": pa.list_(element)}
    return pa.schema(pa.field(name, kind, False) for name, kind in columns.items())


def write_ids(
    path: Path, source: Any, row: Any, encoded: Any, model_hash: str, vocab_size: int
) -> None:
    """One chunk's shard. `source` and `row` are columns; `encoded` has `ids` and `offsets`."""
    if encoded.ids.max(initial=0) >= vocab_size:
        raise ValueError(f"id {encoded.ids.max()} is not in a vocabulary of {vocab_size}")
    schema = _schema(vocab_size)
    values = encoded.ids.astype(id_type("parquet", vocab_size), copy=False)
    offsets = pa.array(encoded.offsets, pa.int32())
    ids = pa.ListArray.from_arrays(offsets, values, schema.field("ids").type)
    table = pa.table({"source": source, "row": row, "ids": ids}).cast(schema)
    write_parquet(path, [table], Stamp(model_hash=model_hash, vocab_size=vocab_size))


def write_parquet(path: Path, tables: Iterable[pa.Table], stamp: Stamp) -> None:
    schema, group_ids = _schema(stamp.vocab_size), []
    options = {
        "compression": "none",
        "use_dictionary": ["source"],
        "column_encoding": {
            "ids.list.element": "DELTA_BINARY_PACKED"
        },  # Plain takes 4 bytes an id.
        "write_statistics": False,
    }
    with pq.ParquetWriter(
        path, schema, store_schema=False, write_batch_size=2**14, **options
    ) as writer:
        for run in cut(tables, _GROUP_IDS):
            group = pa.concat_tables(run)
            writer.write_table(group, row_group_size=len(group))
            group_ids.append(sum(len(ids) for ids, _ in flat_ids(group)))
        stamp = ParquetStamp(**stamp.model_dump(), group_ids=group_ids)
        writer.add_key_value_metadata({_KEY: stamp.model_dump_json()})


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
    if schema != _schema(stamp.vocab_size):
        raise damaged(path, "its columns are not as recorded")
    groups = [RowGroup(path, i, rows[i], ids) for i, ids in enumerate(stamp.group_ids)]
    return Stamp(model_hash=stamp.model_hash, vocab_size=stamp.vocab_size), groups
