"""What every format of shard shares: its stamp, its id type, its end token and where it is cut."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Literal, Protocol, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.versions import unknown_version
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


def flat_ids(table: pa.Table) -> Iterator[tuple[NDArray[np.integer], NDArray[np.int64]]]:
    """The ids of a table's documents, end to end, and each document's length, part by part."""
    for part in table["ids"].chunks:
        offsets = part.offsets.to_numpy()
        yield part.values.to_numpy()[offsets[0] : offsets[-1]], np.diff(offsets).astype(np.int64)


def cut(tables: Iterable[pa.Table], most_ids: int) -> Iterator[Iterator[pa.Table]]:
    """Runs of whole documents with at most `most_ids` ids, or of one document that has more.

    Where the cuts fall does not depend on how the documents were divided among the tables.
    """

    def numbered() -> Iterator[tuple[int, pa.Table]]:
        number = held = 0
        for table in filter(len, tables):
            ends = np.concatenate([[0], *(lengths for _, lengths in flat_ids(table))]).cumsum()
            start = 0
            while start < len(table):
                room = min(most_ids - held, int(ends[-1]))
                end = int(np.searchsorted(ends, ends[start] + room, side="right")) - 1
                if end <= start and held:
                    number, held = number + 1, 0
                    continue
                end = max(end, start + 1)
                yield number, table[start:end]
                start, held = end, held + int(ends[end] - ends[start])

    for _, run in groupby(numbered(), itemgetter(0)):
        yield map(itemgetter(1), run)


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
    """The id that ends each document. It is `required` of a tokenizer trained elsewhere."""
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
