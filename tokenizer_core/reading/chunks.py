"""Units of work of bounded size, each with a key that changes only if its documents may have."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.reading.documents import Documents
from tokenizer_core.reading.fields import with_kept_schema
from tokenizer_core.reading.files import SMALL_FILE_BYTES, read_whole_files
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.parts import (
    Part,
    parsed_path,
    read_part,
    rules_of,
    stored_bytes,
)
from tokenizer_core.reading.surveys import Spread, surveyed
from tokenizer_core.settings.reading import ReadingSettings

_FEW_FILES = 16
_SCRATCH_NAME = re.compile(r"\.?[0-9a-f]{32}\.(plan|records|partial)")


class Chunk:
    """Paths and ranges, never data. A plain class, so that no scheduler walks its many parts."""

    def __init__(self, parts: Sequence[Part], scratch: Path) -> None:
        self.parts, self.scratch = parts, scratch
        self.size = sum(part.size for part in parts)
        self.continues = parts[0].rows_before > 0  # It goes on with the previous chunk's file.
        contents = [
            (p.file.dataset, p.file.source, p.file.kind, p.file.unit, p.digest, p.rows_before)
            for p in parts
        ]
        self.key = xxh3_128_hexdigest(f"{rules_of(parts[0].file)}{contents!a}".encode())

    @property
    def label(self) -> str:
        first = self.parts[0]
        if others := len({(part.file.dataset, part.file.source) for part in self.parts}) - 1:
            return f"{first.file.source} and {others} more"
        return first.file.source + f" from row {first.rows_before + 1}" * self.continues

    def __repr__(self) -> str:
        return f"Chunk({self.label!r})"


def plan_chunks(
    files: Sequence[SourceFile],
    scratch: Path,
    workers: int | None = None,
    spread: Spread | None = None,
) -> list[Chunk]:
    """Chunks in corpus order. What only an earlier plan needed is removed from `scratch`."""
    scratch = scratch.absolute()
    groups: list[Sequence[Part]] = []
    found = surveyed(with_kept_schema(files), scratch, workers, spread)
    for shared, run in groupby(found, _settings_if_small):
        alone = [parts for of_file in run for parts in of_file]
        if shared and len(alone) > _FEW_FILES:
            groups += _grouped([parts[0] for parts in alone], shared.chunk_size)
        else:
            groups += alone
    planned = [part for group in groups for part in group if part.plan]
    in_use = {name for part in planned for name in (part.plan, parsed_path(part, scratch).name)}
    for path in scratch.glob("*"):
        if _SCRATCH_NAME.fullmatch(path.name) and path.name not in in_use:
            path.unlink(missing_ok=True)
    return [Chunk(group, scratch) for group in groups]


def _settings_if_small(of_file: list[list[Part]]) -> ReadingSettings | None:
    """Small neighbours that are read alike may share a chunk."""
    first = of_file[0][0]
    settings, is_all = first.file.reading, len(of_file) == len(of_file[0]) == 1
    is_small = is_all and first.size <= min(SMALL_FILE_BYTES, settings.chunk_size // 4)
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


def read_in_batches(chunk: Chunk) -> Iterator[Documents]:
    """Ordinals count from the chunk's own start: see `documents_before`."""
    for name, run in groupby(
        chunk.parts, lambda p: p.form == "whole" or (p.file.dataset, p.file.source)
    ):
        if name is True:
            yield from read_whole_files((p.file, stored_bytes(p, chunk.scratch)) for p in run)
            continue
        read = 0
        for part in run:
            for documents in read_part(part, chunk.scratch, read):
                read += len(documents)
                yield documents


def read_chunk(chunk: Chunk) -> Documents:
    return Documents.joined(list(read_in_batches(chunk)))


def documents_before(chunks: Iterable[Any], counts: Iterable[int]) -> Iterator[int]:
    """What to add to each chunk's ordinals. Only parsing the chunks before it can tell."""
    total = 0
    for chunk, count in zip(chunks, counts, strict=True):
        total = total if chunk.continues else 0
        yield total
        total += count


def read_chunks(chunks: Sequence[Chunk], workers: int | None = 1) -> Iterator[Documents]:
    """Each chunk's documents, with their ordinals in their files."""
    counts: list[int] = []
    befores = documents_before(chunks, counts)  # It takes each count only once that is there.
    for documents in ordered_map(read_chunk, chunks, workers):
        counts.append(len(documents))
        yield replace(documents, ordinal=documents.ordinal + next(befores))
