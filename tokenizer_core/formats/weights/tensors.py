"""safetensors files, streamed: a header of JSON, and then each tensor's bytes.

The safetensors package cannot give numpy a bfloat16, and writes only what is whole in memory.
"""

import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from pydantic import BaseModel, NonNegativeInt, TypeAdapter

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array

# How each is held here. A bfloat16 is the upper half of a float32.
FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}
_METADATA = "__metadata__"
_LONGEST_HEADER = 100_000_000  # As the format says.
_BLOCK_BYTES = 1 << 24


class Tensor(BaseModel, defer_build=True):
    dtype: str
    shape: list[NonNegativeInt]
    data_offsets: tuple[NonNegativeInt, NonNegativeInt]

    @property
    def size(self) -> int:
        return self.data_offsets[1] - self.data_offsets[0]


class TensorFile(NamedTuple):
    path: Path
    tensors: dict[str, Tensor]  # In the order of their bytes,
    start: int  # which start here.
    metadata: Any


def open_tensors(path: Path) -> TensorFile:
    try:
        with path.open("rb") as file:
            length = int.from_bytes(file.read(8), "little")
            header = dict(json.loads(file.read(min(length, _LONGEST_HEADER))))
        metadata = header.pop(_METADATA, None)
        found = TypeAdapter(dict[str, Tensor]).validate_python(header)
        tensors, end = dict(sorted(found.items(), key=lambda item: item[1].data_offsets)), 0
        for tensor in tensors.values():
            held = FLOATS.get(tensor.dtype)
            size = math.prod(tensor.shape) * np.dtype(held).itemsize if held else abs(tensor.size)
            if tensor.data_offsets != (end, end := end + size):
                raise ValueError
        if 8 + length + end != path.stat().st_size:
            raise ValueError
    except OSError as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None
    except ValueError, TypeError, RecursionError:
        raise TokmillError(
            f"{path}: cut off, or not a safetensors file. Download it again; after a git clone, "
            "run `git lfs pull`."
        ) from None
    return TensorFile(path, tensors, 8 + length, metadata)


def _widened(values: Array, dtype: str) -> Array:
    return (values.astype("<u4") << 16).view("<f4") if dtype == "BF16" else values


def _narrowed(values: Array, dtype: str) -> Array:
    if dtype != "BF16":
        return values.astype(FLOATS[dtype])
    bits = values.astype("<f4").view("<u4")
    return (bits + 0x7FFF + (bits >> 16 & 1) >> 16).astype("<u2")  # To the nearest, or the even.


def _write_rows(old: Array, dtype: str, sources: Sequence[list[int]], out: BinaryIO) -> None:
    """Each new row is its one old row bit for bit, or the mean of several, or else of all."""
    step, average = max(_BLOCK_BYTES // max(old[0].nbytes, 1), 1), None
    if not all(sources):
        blocks = (_widened(old[at : at + step], dtype) for at in range(0, len(old), step))
        average = sum(block.sum(axis=0, dtype=np.float64) for block in blocks) / len(old)
    for at in range(0, len(sources), step):
        some = sources[at : at + step]
        rows = old[[ids[0] if ids else 0 for ids in some]]
        for row, ids in enumerate(some):
            if len(ids) != 1:
                mean = _widened(old[ids], dtype).mean(axis=0, dtype=np.float64) if ids else average
                rows[row] = _narrowed(np.asarray(mean), dtype)
        out.write(rows.tobytes())


def rewrite(
    file: TensorFile, axes: Mapping[str, int], sources: Sequence[list[int]], target: Path
) -> dict[str, Tensor]:
    """Copy the file. Each tensor in `axes` gets new rows along that axis. Returns the tensors."""
    new, end = {}, 0
    for name, tensor in file.tensors.items():
        shape, size = list(tensor.shape), tensor.size
        if name in axes:
            size, shape[axes[name]] = size // shape[axes[name]] * len(sources), len(sources)
        new[name] = Tensor(dtype=tensor.dtype, shape=shape, data_offsets=(end, end := end + size))
    header = {_METADATA: file.metadata} if file.metadata else {}
    text = json.dumps(header | {name: tensor.model_dump() for name, tensor in new.items()}).encode()
    text += b" " * (-len(text) % 8)  # So that the tensors are aligned.
    with target.open("wb") as out, file.path.open("rb") as given:
        out.write(len(text).to_bytes(8, "little") + text)
        for name, tensor in file.tensors.items():
            start = given.seek(file.start + tensor.data_offsets[0])
            if name not in axes:
                for left in range(tensor.size, 0, -_BLOCK_BYTES):
                    out.write(given.read(min(left, _BLOCK_BYTES)))
                continue
            shape, axis = tensor.shape, axes[name]
            tables = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
            for table in np.asarray(np.memmap(file.path, FLOATS[tensor.dtype], "r", start, tables)):
                _write_rows(table, tensor.dtype, sources, out)
    return new
