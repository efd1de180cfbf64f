"""Units of work of bounded size, each with a key that changes only if its documents may have."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path

import numpy as np
from xxhash import xxh3_64_intdigest, xxh3_128_hexdigest

from tokenizer_core.corpus.documents import Documents
from tokenizer_core.corpus.pieces import (
    Piece,
    cut_file,
    parsed_path,
    read_piece,
    stored_bytes,
    whole_piece,
)
from tokenizer_core.corpus.reading import SMALL_FILE_BYTES, read_whole_files
from tokenizer_core.corpus.sources import SourceFile
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.settings.reading import ReadingSettings

_FEW_FILES = 16
_SCRATCH_NAME = re.compile(r"\.?[0-9a-f]{32}\.(plan|records|partial)")


class Chunk:
    """Paths and ranges, never data. A plain class, so that no scheduler walks its many pieces."""

    def __init__(self, pieces: Sequence[Piece], settings: ReadingSettings, scratch: Path) -> None:
        self.pieces, self.settings, self.scratch = pieces, settings, scratch
        self.size = sum(piece.size for piece in pieces)
        contents = [(p.file.source, p.digest, p.rows_before, p.read_before) for p in pieces]
        rules = settings.model_dump_json(exclude={"chunk_size"})
        self.key = xxh3_128_hexdigest(f"{rules}{contents!a}".encode())

    @property
    def label(self) -> str:
        first = self.pieces[0]
        if len(self.pieces) > 1:
            return f"{first.file.source} and {len(self.pieces) - 1} more"
        return first.file.source + (f" from row {first.rows_before + 1}" * (first.rows_before > 0))

    def __repr__(self) -> str:
        return f"Chunk({self.label!r})"


def plan_chunks(
    files: Sequence[SourceFile],
    settings: ReadingSettings,
    scratch: Path,
    workers: int | None = None,
) -> list[Chunk]:
    """Chunks in corpus order. What only an earlier plan needed is removed from `scratch`."""
    scratch = scratch.absolute()
    small = min(SMALL_FILE_BYTES, settings.chunk_size // 4)
    in_use = set()

    def pieces_of(file: SourceFile) -> list[Piece]:
        if piece := whole_piece(file, settings):
            return [piece]
        pieces, plan = cut_file(file, settings, scratch, workers)
        in_use.update([plan, *(parsed_path(piece, scratch).name for piece in pieces)])
        return pieces

    # For a small file, a thread costs more than it saves.
    runs = groupby(files, lambda file: file.size > SMALL_FILE_BYTES)
    planned = chain.from_iterable(
        ordered_map(pieces_of, run, workers if are_large else 1) for are_large, run in runs
    )
    groups: list[Sequence[Piece]] = []
    for are_small, run in groupby(planned, lambda p: len(p) == 1 and p[0].size <= small):
        pieces = [piece for pieces in run for piece in pieces]
        if are_small and len(pieces) > _FEW_FILES:
            groups += _grouped(pieces, settings.chunk_size)
        else:
            groups += [[piece] for piece in pieces]
    for path in scratch.glob("*"):
        if _SCRATCH_NAME.fullmatch(path.name) and path.name not in in_use:
            path.unlink(missing_ok=True)
    return [Chunk(group, settings, scratch) for group in groups]


def _grouped(pieces: list[Piece], size: int) -> Iterator[list[Piece]]:
    """Cut before the name with the least hash until each part fits, so that cuts seldom move."""
    hashes = np.array([xxh3_64_intdigest(p.file.source.encode()) for p in pieces], np.uint64)
    ends = np.cumsum([0, *(piece.size + len(piece.file.source) for piece in pieces)])
    stack = [(0, len(pieces))]
    while stack:
        start, end = stack.pop()
        if end - start == 1 or ends[end] - ends[start] <= size:
            yield pieces[start:end]
        else:
            inner = hashes[start + 1 : end]
            least = np.flatnonzero(inner == inner.min())  # Inputs may hold files of one name.
            cut = start + 1 + int(least[len(least) // 2])
            stack += [(cut, end), (start, cut)]


def read_chunk(chunk: Chunk) -> Documents:
    parts: list[Documents] = []
    for are_whole, run in groupby(chunk.pieces, lambda piece: piece.form == "whole"):
        if are_whole:
            files = ((piece.file, stored_bytes(piece, chunk.scratch)) for piece in run)
            parts += read_whole_files(files, chunk.settings)
        else:
            parts += (read_piece(piece, chunk.settings, chunk.scratch) for piece in run)
    return Documents.joined(parts)
