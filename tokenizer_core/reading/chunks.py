"""Units of work of bounded size, each with a key that changes only if its documents may have."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.reading.documents import Documents
from tokenizer_core.reading.fields import with_kept_schema
from tokenizer_core.reading.files import SMALL_FILE_BYTES, read_whole_files
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.parts import (
    Part,
    cut_file,
    parsed_path,
    read_part,
    rules_of,
    stored_bytes,
    whole_part,
)
from tokenizer_core.settings.reading import ReadingSettings

_FEW_FILES = 16
_SCRATCH_NAME = re.compile(r"\.?[0-9a-f]{32}\.(plan|records|partial)")


class Chunk:
    """Paths and ranges, never data. A plain class, so that no scheduler walks its many parts."""

    def __init__(self, parts: Sequence[Part], scratch: Path) -> None:
        self.parts, self.settings, self.scratch = parts, parts[0].file.reading, scratch
        self.size = sum(part.size for part in parts)
        contents = [
            (file.dataset, file.source, file.kind, file.unit, digest, rows_before, read_before)
            for file, _, digest, *_, rows_before, read_before in parts
        ]
        self.key = xxh3_128_hexdigest(f"{rules_of(parts[0].file)}{contents!a}".encode())

    @property
    def label(self) -> str:
        first = self.parts[0]
        if len(self.parts) > 1:
            return f"{first.file.source} and {len(self.parts) - 1} more"
        return first.file.source + (f" from row {first.rows_before + 1}" * (first.rows_before > 0))

    def __repr__(self) -> str:
        return f"Chunk({self.label!r})"


def plan_chunks(
    files: Sequence[SourceFile],
    scratch: Path,
    workers: int | None = None,
) -> list[Chunk]:
    """Chunks in corpus order. What only an earlier plan needed is removed from `scratch`."""
    scratch = scratch.absolute()
    in_use = set()

    def parts_of(file: SourceFile) -> list[Part]:
        if part := whole_part(file):
            return [part]
        parts, plan = cut_file(file, scratch, workers)
        in_use.update([plan, *(parsed_path(part, scratch).name for part in parts)])
        return parts

    # For a small file, a thread costs more than it saves.
    runs = groupby(with_kept_schema(files), lambda file: file.size > SMALL_FILE_BYTES)
    planned = chain.from_iterable(
        ordered_map(parts_of, run, workers if are_large else 1) for are_large, run in runs
    )
    groups: list[Sequence[Part]] = []
    for shared, run in groupby(planned, _settings_if_small):
        parts = [part for parts in run for part in parts]
        if shared and len(parts) > _FEW_FILES:
            groups += _grouped(parts, shared.chunk_size)
        else:
            groups += [[part] for part in parts]
    for path in scratch.glob("*"):
        if _SCRATCH_NAME.fullmatch(path.name) and path.name not in in_use:
            path.unlink(missing_ok=True)
    return [Chunk(group, scratch) for group in groups]


def _settings_if_small(parts: list[Part]) -> ReadingSettings | None:
    """Small neighbours that are read alike may share a chunk."""
    settings = parts[0].file.reading if len(parts) == 1 else None
    is_small = settings and parts[0].size <= min(SMALL_FILE_BYTES, settings.chunk_size // 4)
    return settings if is_small else None


def _grouped(parts: list[Part], size: int) -> Iterator[list[Part]]:
    """Cut before the name with the least hash until each group fits, so that cuts seldom move."""
    hashes = np.array([xxh3_64_intdigest(p.file.source.encode()) for p in parts], np.uint64)
    ends = np.cumsum([0, *(part.size + len(part.file.source) for part in parts)])
    stack = [(0, len(parts))]
    while stack:
        start, end = stack.pop()
        if end - start == 1 or ends[end] - ends[start] <= size:
            yield parts[start:end]
        else:
            inner = hashes[start + 1 : end]
            least = np.flatnonzero(inner == inner.min())  # Inputs may hold files of one name.
            cut = start + 1 + int(least[len(least) // 2])
            stack += [(cut, end), (start, cut)]


def read_chunk(chunk: Chunk) -> Documents:
    batches: list[Documents] = []
    for are_whole, run in groupby(chunk.parts, lambda part: part.form == "whole"):
        if are_whole:
            files = ((part.file, stored_bytes(part, chunk.scratch)) for part in run)
            batches += read_whole_files(files)
        else:
            batches += (read_part(part, chunk.scratch) for part in run)
    return Documents.joined(batches)
