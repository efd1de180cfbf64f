"""Shards of any format as a sequence of documents, or of fixed-length windows."""

import json
import operator
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.published import fetch_shards
from tokenizer_core.files.urls import is_url
from tokenizer_core.formats.shards.binary import CATALOGUE, BinaryShard, Catalogue, binary_shards
from tokenizer_core.formats.shards.layout import Split, Stamp, damaged, valid_folder
from tokenizer_core.formats.shards.parquet import RowGroup, parquet_parts
from tokenizer_core.runs.holding import MANIFEST, hold_run

_PARTS_KEPT = 128


def open_shards(folder: str | Path, split: Split = "train") -> Shards:
    """Open an output folder, its `latest`, a run, a shards folder or a URL, as it is now."""
    check_split(split)
    folder = fetch_shards(str(folder)) if is_url(str(folder)) else folder
    for inner in ("latest/shards", "shards", ""):
        found = (Path(folder) / inner).resolve()
        if found.name == "valid" and _has_shards(found.parent):
            return Shards(found.parent, "valid")
        if found.name == "valid" and _has_shards(found.parent / "shards"):
            return Shards(found.parent / "shards", "valid")
        if _has_shards(found):
            return Shards(found, split)
    raise TokmillError(f"{folder}: no shards here. Make them with `tokmill run`.")


def check_split(split: str) -> None:
    if split not in ("train", "valid"):
        raise TokmillError(f"There is no split {split!r}: choose 'train' or 'valid'.")


def _has_shards(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    return (folder / CATALOGUE).is_file() or any(parquet_files(folder).values())


def parquet_files(folder: Path) -> dict[Split, list[Path]]:
    if (folder / CATALOGUE).is_file():  # Then they are only side tables.
        return {"train": [], "valid": []}

    def listed(inner: Path) -> list[Path]:
        # Shorter names first, so that 100000 follows 99999.
        return sorted(inner.glob("[!.]*.parquet"), key=lambda path: (len(path.name), path.name))

    return {"train": listed(folder), "valid": listed(valid_folder(folder))}


def _require_as_listed(folder: Path, found: list[Path]) -> None:
    """Each Parquet shard is whole by itself, so only the run's manifest shows that one is gone."""
    manifest = folder.parent / MANIFEST
    try:
        paths = {folder.parent / name for name in json.loads(manifest.read_bytes())["files"]}
    except ValueError, KeyError, TypeError:
        raise TokmillError(f"{manifest}: damaged. Run tokmill again to rebuild it.") from None
    folders = folder, folder / "valid", folder.parent / "valid"
    listed = {path for path in paths if path.parent in folders and path.suffix == ".parquet"}
    if odd := min(listed ^ set(found), default=None):
        raise damaged(odd, "the file is missing" if odd in listed else "it is not of this run")


def _place(index: int, count: int) -> int:
    if not -count <= operator.index(index) < count:
        raise IndexError(f"index {index} is out of range for {count} items")
    return operator.index(index) % count


class Shards:
    """`shards[i]` is the ids of document i. While this lives, `tokmill clean` spares its run."""

    def __init__(self, folder: Path, split: Split) -> None:
        self.folder, self.split = folder, split
        is_in_run = folder.name == "shards" and (folder.parent / MANIFEST).exists()
        self._hold = hold_run(folder.parent) if is_in_run else None
        stamp, parts = self._find_parts()
        if split == "valid" and not parts:
            raise TokmillError(f"{folder}: no validation documents. Raise --valid-fraction.")
        self.model_hash, self.vocab_size = stamp.model_hash, stamp.vocab_size
        self.parts = parts
        self._first_documents = [0, *accumulate(part.documents for part in parts)]
        self._first_ids = [0, *accumulate(part.ids for part in parts)]
        self.token_count = self._first_ids[-1]
        self._load = lru_cache(_PARTS_KEPT)(lambda number: parts[number].load())

    def _find_parts(self) -> tuple[Stamp, Sequence[RowGroup | BinaryShard]]:
        if (path := self.folder / CATALOGUE).is_file():
            catalogue = Catalogue.parsed(path.read_bytes(), path)
            return catalogue, list(binary_shards(self.folder, catalogue, self.split))
        files = parquet_files(self.folder)
        if self._hold:
            _require_as_listed(self.folder, [*files["train"], *files["valid"]])
        if not any(files.values()):
            raise TokmillError(f"{self.folder}: no shards here. Were they cleaned away?")
        stamp, groups = parquet_parts(files[self.split] or [*files["train"], *files["valid"]][:1])
        return stamp, groups if files[self.split] else []

    def __reduce__(self) -> tuple[Any, ...]:
        return Shards, (self.folder, self.split)

    def __len__(self) -> int:
        return self._first_documents[-1]

    def __getitem__(self, index: int) -> NDArray[np.int64]:
        number, index = self._locate(index)
        ids, ends = self._load(number)
        start, end = ends[index - 1] if index else 0, ends[index]
        if not 0 <= start <= end <= len(ids) == ends[-1]:
            raise damaged(self.parts[number].path, "its index does not match its ids")
        return self._checked(ids[start:end], number)

    def info(self, index: int) -> dict[str, Any]:
        """Where document i came from: its `dataset`, `source` and `row`, and its kept fields."""
        number, index = self._locate(index)
        return self.parts[number].info(index)

    def _locate(self, index: int) -> tuple[int, int]:
        """The document's part, and its place in that."""
        index = _place(index, len(self))
        number = bisect_right(self._first_documents, index) - 1
        return number, index - self._first_documents[number]

    @cached_property
    def valid(self) -> Shards:
        """The validation split of the same run."""
        return Shards(self.folder, "valid")

    def windows(self, length: int, stride: int | None = None) -> Windows:
        """Windows over the documents laid end to end. They start `stride` (or `length`) apart."""
        return Windows(self, length, length if stride is None else stride)

    def span(self, start: int, end: int) -> NDArray[np.int64]:
        pieces = []
        while start < end:
            number = bisect_right(self._first_ids, start) - 1
            first = self._first_ids[number]
            pieces.append(self._checked(self._load(number)[0][start - first : end - first], number))
            start += len(pieces[-1])
        return np.concatenate(pieces)

    def _checked(self, ids: NDArray[np.integer], number: int) -> NDArray[np.int64]:
        """A copy in the type that embedding layers and losses take."""
        wide = np.array(ids, np.int64)
        if wide.view(np.uint64).max(initial=0) >= self.vocab_size:
            raise damaged(self.parts[number].path, "it has an id beyond its vocabulary")
        return wide


class Windows:
    """`windows[i]` is `length` ids. What is left at the very end, too few for one, is not given."""

    def __init__(self, shards: Shards, length: int, stride: int) -> None:
        if length < 1 or stride < 1:
            raise TokmillError(
                f"A window's length and stride must be positive: {length}, {stride}."
            )
        self.shards, self.length, self.stride = shards, length, stride

    def __len__(self) -> int:
        return max((self.shards.token_count - self.length) // self.stride + 1, 0)

    def __getitem__(self, index: int) -> NDArray[np.int64]:
        start = _place(index, len(self)) * self.stride
        return self.shards.span(start, start + self.length)
