"""What every format of shard shares: its stamp, its id type, its end token and where it is cut.

On their way to a shard, documents are rows of a table whose `ids` column holds each one's ids as
bytes. Arrow moves those a document at a time, and a list an id at a time.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Protocol, Self

import numpy as np
import pyarrow as pa
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, ValidationError

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.versions import unknown_version
from tokenizer_core.kernels.arrays import Array, Longs
from tokenizer_core.settings.sharding import ShardFormat

Split = Literal["train", "valid"]
FORMAT_VERSION = 2  # Version 1 had no `dataset`, no kept fields and no side tables.


def damaged(path: Path, cause: object) -> TokmillError:
    return TokmillError(f"{path}: damaged shard ({cause}). Run tokmill again to rebuild it.")


class Stamp(BaseModel):
    """Whose ids these are."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format_version: int = Field(default=FORMAT_VERSION, ge=1, le=FORMAT_VERSION)
    model_hash: str
    vocab_size: int = Field(ge=1, le=2**31)

    @classmethod
    def parsed(cls, text: bytes, path: Path) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            fault = error.errors()[0]
        if fault["loc"] == ("format_version",) and fault["type"] == "less_than_equal":
            raise unknown_version(path, fault["input"], FORMAT_VERSION)
        raise damaged(path, " ".join([*map(str, fault["loc"]), fault["msg"]]))


class ShardSize(BaseModel):
    documents: int = Field(ge=1, lt=2**63)
    ids: NonNegativeInt


def ids_table(places: pa.Table, ids: Array, offsets: Array, vocab_size: int) -> pa.Table:
    """`places` has the other columns. Document d is ids[offsets[d]:offsets[d + 1]]."""
    narrow = ids.astype(_flat_type(vocab_size), copy=False)
    buffers = pa.py_buffer(offsets.astype(np.int64) * narrow.itemsize), pa.py_buffer(narrow)
    column = pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, [None, *buffers])
    return places.append_column("ids", column)


def _flat_type(vocab_size: int) -> np.dtype:
    """Every format's ids have these bytes, signed or not."""
    return id_type("parquet", vocab_size)


def flat_ids(table: pa.Table, vocab_size: int) -> Iterator[tuple[Array, Longs]]:
    """The ids of a table's documents, end to end, and each document's length, part by part."""
    dtype = _flat_type(vocab_size)
    for part in filter(len, table["ids"].chunks):
        _, places, data = part.buffers()
        offsets = np.frombuffer(places, np.int64, len(part) + 1, 8 * part.offset) // dtype.itemsize
        ids = np.frombuffer(data or b"", dtype, offsets[-1])
        yield ids[offsets[0] :], np.diff(offsets)


def runs_within(offsets: Array, held: int, most_ids: int) -> Iterator[tuple[bool, int, int]]:
    """Cut documents into runs of at most `most_ids` ids, or of one document that has more.

    The first may join `held` ids from before. Each run says whether it starts afresh.
    """
    start = 0
    while start < len(offsets) - 1:
        is_fresh = bool(held) and held + offsets[start + 1] - offsets[start] > most_ids
        room = min(most_ids - held * (not is_fresh), int(offsets[-1]))
        end = max(int(np.searchsorted(offsets, offsets[start] + room, "right")) - 1, start + 1)
        yield bool(is_fresh), start, end
        start, held = end, held * (not is_fresh) + int(offsets[end] - offsets[start])


class _Vocabulary(Protocol):
    @property
    def eos_id(self) -> int | None: ...
    def token_to_id(self, token: str, /) -> int | None: ...
    def id_to_token(self, token_id: int, /) -> str | None: ...


def id_type(shard_format: ShardFormat, vocab_size: int) -> np.dtype:
    """The narrowest type of the format that holds the largest id."""
    if vocab_size <= 2**16:
        return np.dtype("<u2")
    if shard_format == "nanogpt":
        raise TokmillError(
            f"--shard-format nanogpt holds ids up to 65535, and this tokenizer has ids up to "
            f"{vocab_size - 1}. Use a smaller vocabulary, or megatron, datatrove or parquet."
        )
    return np.dtype("<i4" if shard_format == "megatron" else "<u4")


def end_token_id(tokenizer: _Vocabulary, end_token: str | None, *, required: bool) -> int | None:
    """The id that ends each document. It is `required` of a subword model trained elsewhere."""
    if end_token is None:
        if required and tokenizer.eos_id is None:
            raise TokmillError(
                "This tokenizer names no end-of-text token. Choose one of its tokens with "
                "--end-token, such as '<|endoftext|>' or '[SEP]'."
            )
        return tokenizer.eos_id
    found = tokenizer.token_to_id(end_token)
    if found is None or tokenizer.id_to_token(found) != end_token:
        own = tokenizer.eos_id
        advice = "" if own is None else f" Its own is {tokenizer.id_to_token(own)!r}."
        raise TokmillError(f"--end-token {end_token!r} is not a token of this tokenizer.{advice}")
    return found


def valid_folder(shards: Path) -> Path:
    """Inside the shards' folder for Megatron and in version 1, and otherwise beside it."""
    is_beside = shards.name == "shards" and not (shards / "valid").is_dir()
    return (shards.parent if is_beside else shards) / "valid"
