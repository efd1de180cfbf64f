"""Files to documents, in order and in bounded memory. Every way in goes through here."""

import io
import select
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.corpus.decoding import encoding_of, refuse_wide_text, to_utf8, with_line_feeds
from tokenizer_core.corpus.documents import Documents, Origin, placed, with_empty_rows
from tokenizer_core.corpus.records.batch import Block, Job, Records, lost
from tokenizer_core.corpus.records.lines import split_lines, text_records
from tokenizer_core.corpus.records.streams import TextStream
from tokenizer_core.corpus.sources import OTHER_KIND, SourceFile, find_sources, kind_of
from tokenizer_core.errors import TokmillError, TokmillNotice
from tokenizer_core.kernels.threads import cores, ordered_map
from tokenizer_core.settings.reading import ReadingSettings

SMALL_FILE_BYTES = 2**18
_MOST_LISTED = 10
_HUGE_BYTES = 2**25
_MOST_WORKERS = 4  # More would only wait for the one thread that reads.


class Stretch(NamedTuple):
    """Some records, and the block that they were parsed from if the format has blocks."""

    records: Records
    block: Block | None = None


def unit_of(file: SourceFile, settings: ReadingSettings) -> str:
    return settings.document if file.kind == "text" else "line"


def open_file(path: str, buffering: int = -1) -> Any:
    """Other faults of the disk stay OSErrors, since trying again may cure them."""
    try:
        return open(path, "rb", buffering)  # noqa: PTH123
    except (FileNotFoundError, PermissionError, IsADirectoryError, NotADirectoryError) as error:
        raise TokmillError(f"{path}: cannot be read: {error.strerror}.") from None


def parse_block(
    data: bytes | bytearray,
    kind: str,
    encoding: str,
    settings: ReadingSettings,
    file_ends: Sequence[int] = (),
) -> Records:
    if kind == "text":
        return text_records(split_lines(data), file_ends, encoding, settings)
    from tokenizer_core.corpus.records.jsonl import json_records

    return json_records(split_lines(data), encoding, settings)


def stretches(
    file: SourceFile,
    opened: io.BufferedIOBase,
    settings: ReadingSettings,
    workers: int | None = 1,
    is_idle: Callable[[], bool] = lambda: False,
) -> Iterator[Stretch]:
    """The file is cut in order, and the parts are parsed side by side."""
    workers = min(workers or cores(), _MOST_WORKERS)
    jobs = _jobs(file, opened, settings, is_idle)
    # Reading ahead of documents near the size limit would hold gigabytes.
    for are_huge, run in groupby(jobs, lambda job: job.size > _HUGE_BYTES):
        yield from ordered_map(
            lambda job: Stretch(job.parse(), job.block), run, 1 if are_huge else workers
        )


def _jobs(
    file: SourceFile,
    opened: io.BufferedIOBase,
    settings: ReadingSettings,
    is_idle: Callable[[], bool],
) -> Iterator[Job]:
    if file.kind == "parquet":
        from tokenizer_core.corpus.records.parquet import parquet_jobs

        if file.compression:
            raise TokmillError(f"{file.path}: Parquet cannot be read from an archive. Unpack it.")
        yield from parquet_jobs(file.path, settings)
        return
    stream = TextStream(opened, file.path, file.compression, settings.encoding)
    if file.kind in ("csv", "tsv"):
        from tokenizer_core.corpus.records.tables import table_jobs

        yield from table_jobs(stream, file, settings)
        return
    for block in stream.blocks(unit_of(file, settings), settings.chunk_size, is_idle):
        parse = partial(parse_block, block.data, file.kind, stream.encoding, settings)
        yield Job(parse, len(block.data), block)
    if stream.fault:
        yield lost(stream.fault)


def in_place(
    file: SourceFile, parts: Iterable[Stretch], settings: ReadingSettings
) -> Iterator[tuple[Stretch, Origin, Documents]]:
    """Number the stretches of one file from its top."""
    rows = read = 0
    for stretch in parts:
        origin = Origin(file.path, file.source, stretch.records.span, rows, read)
        documents = placed(stretch.records, [origin], unit_of(file, settings), settings)
        yield stretch, origin, documents
        rows, read = rows + origin.span, read + len(documents)


def read_whole_files(
    files: Iterable[tuple[SourceFile, bytes]], settings: ReadingSettings
) -> Iterator[Documents]:
    """Small files, given their bytes. Neighbours that can be are parsed as one block."""

    def manner(item: tuple[SourceFile, bytes]) -> tuple[str, str] | None:
        file, data = item
        joins = file.kind in ("text", "jsonl") and not file.compression
        return (file.kind, encoding_of(data, settings.encoding)) if joins else None

    for shared, run in groupby(files, manner):
        if shared:
            yield _read_together(list(run), *shared, settings)
            continue
        for file, data in run:
            parts = stretches(file, io.BytesIO(data), settings)
            yield from (documents for _, _, documents in in_place(file, parts, settings))


def _read_together(
    files: list[tuple[SourceFile, bytes]], kind: str, encoding: str, settings: ReadingSettings
) -> Documents:
    block, origins = bytearray(), []
    for file, raw in files:
        utf8 = raw if encoding == "utf-8" else b"".join(to_utf8([raw], encoding))
        refuse_wide_text(utf8, file.path)
        data = with_line_feeds(utf8)
        if data and not data.endswith(b"\n"):
            data += b"\n"
        block += data
        origins.append(Origin(file.path, file.source, data.count(b"\n")))
    file_ends = np.cumsum([origin.span for origin in origins]).tolist()
    records = parse_block(block, kind, encoding, settings, file_ends)
    return placed(records, origins, unit_of(files[0][0], settings), settings)


def read_documents(
    paths: Iterable[str | Path], settings: ReadingSettings | None = None, workers: int | None = None
) -> Iterator[Documents]:
    """The non-empty documents of files, folders and globs, a bounded batch at a time.

    Files and records that are skipped or mended are named in a TokmillNotice.
    """
    files, skipped = find_sources(paths)
    if skipped:
        listed = "; ".join(f"{path} ({reason})" for path, reason in skipped[:_MOST_LISTED])
        more = "; ..." * (len(skipped) > _MOST_LISTED)
        warnings.warn(f"Files skipped, {len(skipped)}: {listed}{more}", TokmillNotice, stacklevel=2)
    for documents in _read_files(files, settings or ReadingSettings.checked(), workers):
        for account in documents.accounts:
            for line, reason, action in account.problems:
                message = f"{account.source}:{line}: {action}: {reason}."
                warnings.warn(message, TokmillNotice, stacklevel=2)
        if any(account.read or account.empty or account.problems for account in documents.accounts):
            yield documents


def _read_files(
    files: Iterable[SourceFile], settings: ReadingSettings, workers: int | None
) -> Iterator[Documents]:
    held: list[tuple[SourceFile, bytes]] = []
    held_bytes = 0
    for file in files:
        is_small = file.size <= SMALL_FILE_BYTES and file.kind != "parquet"
        if not is_small or held_bytes + file.size > settings.chunk_size:
            yield from read_whole_files(held, settings)
            held, held_bytes = [], 0
        with open_file(file.path, 0 if is_small else -1) as opened:
            if is_small:
                held.append((file, opened.read()))
                held_bytes += file.size
            else:
                parts = stretches(file, opened, settings, workers)
                yield from (documents for _, _, documents in in_place(file, parts, settings))
    yield from read_whole_files(held, settings)


def read_stream(
    path: str | Path | None, settings: ReadingSettings | None = None
) -> Iterator[Documents]:
    """One file, or standard input for None or "-". Empty and skipped lines give empty texts."""
    settings = settings or ReadingSettings.checked()
    is_stdin = path is None or str(path) == "-"
    name = "<stdin>" if is_stdin else str(path)
    kind, compression = kind_of(Path(name).name, named=True)
    if kind is None:
        raise TokmillError(f"{name}: {OTHER_KIND}. To read it as text, send it to standard input.")
    file = SourceFile(name, Path(name).name, kind, compression, 0)
    opened: Any = sys.stdin.buffer if is_stdin else open_file(name)

    def is_idle() -> bool:
        return not opened.seekable() and not select.select([opened], [], [], 0.01)[0]

    try:
        parts = stretches(file, opened, settings, is_idle=is_idle)
        for stretch, origin, documents in in_place(file, parts, settings):
            if unit_of(file, settings) == "line":
                texts, rows, _, _ = with_empty_rows(stretch.records)
                rows += origin.rows_before
                documents = Documents(texts, rows, rows - 1, documents.accounts)
            yield documents
    finally:
        if not is_stdin:
            opened.close()
