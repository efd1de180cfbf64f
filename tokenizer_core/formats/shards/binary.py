"""Megatron, nanoGPT and datatrove shards: bare ids in one file, and an index of documents.

None of them has room for more. So `shards.json` holds the version and the model's hash, and a side
table beside each shard says where its documents came from.
"""

import pickle
import struct
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tokenizer_core.errors import TokmillError
from tokenizer_core.formats.shards.layout import (
    ShardSize,
    Split,
    Stamp,
    damaged,
    flat_ids,
    id_type,
    valid_folder,
)
from tokenizer_core.formats.shards.parquet import opened, row_of
from tokenizer_core.settings.sharding import ShardFormat

BinaryFormat = Literal["megatron", "nanogpt", "datatrove"]
CATALOGUE = "shards.json"

# Of a shard's ids, its index and the rest. nanoGPT has no index, and ignores the one put beside it.
SUFFIXES: dict[ShardFormat, tuple[str, ...]] = {
    "parquet": (".parquet",),
    "megatron": (".bin", ".idx", ".info.parquet"),
    "nanogpt": (".bin", ".index", ".info.parquet"),
    "datatrove": (".ds", ".ds.index", ".info.parquet", ".ds.metadata"),
}

_MEGATRON_TYPES = {"uint16": 8, "int32": 4}
_STEP = 2**20
_SIDE_ROWS = 2**15  # A reader decodes a whole row group to reach one document.


class Catalogue(Stamp):
    format: BinaryFormat
    dtype: str
    train: list[ShardSize]
    valid: list[ShardSize]


def shard_stem(kind: ShardFormat, split: Split, number: int, digits: int = 5) -> str:
    if kind == "nanogpt":
        return "val" if split == "valid" else "train"
    return f"{'valid/' * (split == 'valid')}{split}-{number:0{digits}}"


def side_table(ids: Path) -> Path:
    return ids.with_suffix(".info.parquet")


def write_binary(
    stem: Path, tables: Iterable[pa.Table], kind: ShardFormat, stamp: Stamp
) -> ShardSize:
    """`tables` are made by `ids_table`."""
    dtype, paths = id_type(kind, stamp.vocab_size), list(map(stem.with_suffix, SUFFIXES[kind]))
    documents = total = 0
    with paths[0].open("wb") as data, paths[1].open("w+b") as index, ExitStack() as stack:
        side = None
        if kind == "megatron":
            index.write(_megatron_header(dtype, 0))
        for table in tables:
            places = table.drop_columns("ids")
            side = side or stack.enter_context(_side_writer(side_table(paths[0]), places.schema))
            side.write_table(places, _SIDE_ROWS)
            for ids, lengths in flat_ids(table, stamp.vocab_size):
                data.write(ids.data)
                ends = lengths.cumsum() + total
                entries = lengths.astype("<i4") if kind == "megatron" else ends.astype("<u8")
                index.write(entries.data)
                documents, total = documents + len(lengths), total + len(ids)
        if kind == "megatron":
            _finish_megatron(index, dtype, documents)
    if kind == "datatrove":
        lines = f"tokmill-{stamp.model_hash}|{dtype.itemsize}\n{total}\n{total} T"
        paths[3].write_text(lines)
    return ShardSize(documents=documents, ids=total)


def _side_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    options = {
        "use_dictionary": ["dataset", "source"],
        "column_encoding": {"row": "DELTA_BINARY_PACKED"},
    }
    return pq.ParquetWriter(path, schema, write_statistics=False, **options)


def _megatron_header(dtype: np.dtype, documents: int) -> bytes:
    code = _MEGATRON_TYPES[dtype.name]
    return struct.pack("<9sQBQQ", b"MMIDIDX", 1, code, documents, documents + 1)


def _finish_megatron(index: BinaryIO, dtype: np.dtype, documents: int) -> None:
    """After the lengths come each document's byte offset, then the numbers 0 to `documents`."""
    index.seek(0)
    header = index.write(_megatron_header(dtype, documents))
    total = 0
    for start in range(0, documents, _STEP):
        index.seek(header + 4 * start)
        lengths = np.frombuffer(index.read(4 * min(_STEP, documents - start)), "<i4")
        ends = lengths.cumsum(dtype="<i8") + total
        index.seek(0, 2)
        index.write(((ends - lengths) * dtype.itemsize).data)
        total = int(ends[-1])
    for start in range(0, documents + 1, _STEP):
        index.write(np.arange(start, min(start + _STEP, documents + 1), dtype="<i8").data)


class BinaryShard(NamedTuple):
    path: Path
    index_path: Path
    header: bytes
    dtype: np.dtype
    documents: int
    ids: int
    has_side_table: bool

    def check(self) -> None:
        index_size = 20 * self.documents + 8 if self.header else 8 * self.documents
        sizes = {self.path: self.ids * self.dtype.itemsize}
        for path, size in (sizes | {self.index_path: len(self.header) + index_size}).items():
            if not path.is_file():
                raise damaged(path, "the file is missing")
            if path.stat().st_size != size:
                raise damaged(path, f"{path.stat().st_size} bytes where {size} were written")
        with self.index_path.open("rb") as index:
            if index.read(len(self.header)) != self.header:
                raise damaged(self.index_path, "its header is not as written")

    def info(self, index: int) -> dict[str, Any]:
        path = side_table(self.path)
        if not self.has_side_table:
            raise TokmillError(
                f"{self.path}: made by tokmill 0.2.0, which kept no origins. Run again."
            )
        with opened(path) as file:
            metadata = file.metadata
        for group in range(metadata.num_row_groups):
            if index < (rows := metadata.row_group(group).num_rows):
                return row_of(path, group, index)
            index -= rows
        raise damaged(path, "it has fewer rows than its shard has documents")

    def load(self) -> tuple[NDArray[np.integer], NDArray[np.integer]]:
        """Its ids, memory-mapped, and where each document ends among them."""
        self.check()
        ids = np.memmap(self.path, self.dtype, "r") if self.ids else np.zeros(0, self.dtype)
        if not self.header:
            return ids, np.memmap(self.index_path, "<i8", "r")
        lengths = np.memmap(self.index_path, "<i4", "r", len(self.header), self.documents)
        return ids, lengths.cumsum(dtype=np.int64)


def binary_shard(stem: Path, kind: ShardFormat, size: ShardSize, stamp: Stamp) -> BinaryShard:
    dtype, (ids, index, *_) = id_type(kind, stamp.vocab_size), map(stem.with_suffix, SUFFIXES[kind])
    header = _megatron_header(dtype, size.documents) if kind == "megatron" else b""
    return BinaryShard(
        ids, index, header, dtype, size.documents, size.ids, stamp.format_version > 1
    )


def binary_shards(folder: Path, catalogue: Catalogue, split: Split) -> Iterator[BinaryShard]:
    kind = catalogue.format
    if id_type(kind, catalogue.vocab_size).name != catalogue.dtype:
        raise damaged(folder / CATALOGUE, "its id width does not fit its vocabulary")
    root = valid_folder(folder).parent if split == "valid" and kind != "nanogpt" else folder
    for number, size in enumerate(getattr(catalogue, split)):
        shard = binary_shard(root / shard_stem(kind, split, number), kind, size, catalogue)
        shard.check()
        yield shard


def write_catalogue(
    folder: Path, kind: BinaryFormat, stamp: Stamp, train: list[ShardSize], valid: list[ShardSize]
) -> None:
    dtype = id_type(kind, stamp.vocab_size).name
    catalogue = Catalogue(**stamp.model_dump(), format=kind, dtype=dtype, train=train, valid=valid)
    (folder / CATALOGUE).write_text(catalogue.model_dump_json(indent=1))
    if kind == "nanogpt":  # Without it, train.py takes the vocabulary for GPT-2's.
        (folder / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": stamp.vocab_size}, 4))
