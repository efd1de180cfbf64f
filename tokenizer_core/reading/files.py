"""Files to documents, in order and in bounded memory. Every way in goes through here."""

import io
import select
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import encoding_of, refuse_wide_text, to_utf8, with_line_feeds
from tokenizer_core.kernels.threads import cores, ordered_map
from tokenizer_core.reading.documents import Documents, Origin, placed, with_empty_rows
from tokenizer_core.reading.records.batch import Block, Parsing, Records, lost
from tokenizer_core.reading.records.lines import split_lines, text_records
from tokenizer_core.reading.records.streams import TextStream
from tokenizer_core.reading.sources import OTHER_KIND, SourceFile, kind_of
from tokenizer_core.settings.reading import ReadingSettings

SMALL_FILE_BYTES = 2**18
_HUGE_BYTES = 2**25
_MOST_WORKERS = 4  # More would only wait for the one thread that reads.


class Parsed(NamedTuple):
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
    from tokenizer_core.reading.records.jsonl import json_records

    return json_records(split_lines(data), encoding, settings)


def parsed_blocks(
    file: SourceFile,
    opened: io.BufferedIOBase,
    settings: ReadingSettings,
    workers: int | None = 1,
    is_idle: Callable[[], bool] = lambda: False,
) -> Iterator[Parsed]:
    """The file is cut in order, and the parts are parsed side by side."""
    workers = min(workers or cores(), _MOST_WORKERS)
    parsings = _parsings(file, opened, settings, is_idle)
    # Reading ahead of documents near the size limit would hold gigabytes.
    for are_huge, run in groupby(parsings, lambda parsing: parsing.size > _HUGE_BYTES):
        yield from ordered_map(
            lambda parsing: Parsed(parsing.parse(), parsing.block), run, 1 if are_huge else workers
        )


def _parsings(
    file: SourceFile,
    opened: io.BufferedIOBase,
    settings: ReadingSettings,
    is_idle: Callable[[], bool],
) -> Iterator[Parsing]:
    if file.kind == "parquet":
        from tokenizer_core.reading.records.parquet import parquet_parsings

        if file.compression:
            raise TokmillError(f"{file.path}: Parquet cannot be read from an archive. Unpack it.")
        yield from parquet_parsings(file.path, settings)
        return
    stream = TextStream(opened, file.path, file.compression, settings.encoding)
    if file.kind in ("csv", "tsv"):
        from tokenizer_core.reading.records.tables import table_parsings

        yield from table_parsings(stream, file, settings)
        return
    for block in stream.blocks(unit_of(file, settings), settings.chunk_size, is_idle):
        parse = partial(parse_block, block.data, file.kind, stream.encoding, settings)
        yield Parsing(parse, len(block.data), block)
    if stream.fault:
        yield lost(stream.fault)


def in_place(
    file: SourceFile, parts: Iterable[Parsed], settings: ReadingSettings
) -> Iterator[tuple[Parsed, Origin, Documents]]:
    """Number the parsed blocks of one file from its top."""
    rows = read = 0
    for parsed in parts:
        origin = Origin(file, parsed.records.span, rows, read)
        documents = placed(parsed.records, [origin], unit_of(file, settings), settings)
        yield parsed, origin, documents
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
            parts = parsed_blocks(file, io.BytesIO(data), settings)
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
        origins.append(Origin(file, data.count(b"\n")))
    file_ends = np.cumsum([origin.span for origin in origins]).tolist()
    records = parse_block(block, kind, encoding, settings, file_ends)
    return placed(records, origins, unit_of(files[0][0], settings), settings)


def read_files(
    files: Iterable[SourceFile], workers: int | None, every_record: bool = False
) -> Iterator[Documents]:
    """With `every_record`, an empty or skipped record of a table gives an empty text."""
    for settings, alike in groupby(files, attrgetter("reading")):
        held: list[tuple[SourceFile, bytes]] = []
        held_bytes = 0
        for file in alike:
            lines_up = every_record and file.kind != "text"
            is_small = file.size <= SMALL_FILE_BYTES and file.kind != "parquet" and not lines_up
            if not is_small or held_bytes + file.size > settings.chunk_size:
                yield from read_whole_files(held, settings)
                held, held_bytes = [], 0
            with open_file(file.path, 0 if is_small else -1) as opened:
                if is_small:
                    held.append((file, opened.read()))
                    held_bytes += file.size
                    continue
                for parsed, origin, documents in in_place(
                    file, parsed_blocks(file, opened, settings, workers), settings
                ):
                    yield _lined_up(parsed.records, origin, documents) if lines_up else documents
        yield from read_whole_files(held, settings)


def _lined_up(records: Records, origin: Origin, documents: Documents) -> Documents:
    """A document for every row. Those that have text keep their ordinals, and so their draws."""
    texts, rows, _, _ = with_empty_rows(records)
    ordinal = np.zeros(len(rows), np.int64)
    ordinal[records.rows - 1] = documents.ordinal
    accounts = [account._replace(read=len(rows)) for account in documents.accounts]
    return Documents(texts, rows + origin.rows_before, ordinal, accounts)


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
    file = SourceFile(name, Path(name).name, kind, compression, 0, Path(name).name, settings)
    opened: Any = sys.stdin.buffer if is_stdin else open_file(name)

    def is_idle() -> bool:
        return not opened.seekable() and not select.select([opened], [], [], 0.01)[0]

    try:
        parts = parsed_blocks(file, opened, settings, is_idle=is_idle)
        for parsed, origin, documents in in_place(file, parts, settings):
            if unit_of(file, settings) == "line":
                texts, rows, _, _ = with_empty_rows(parsed.records)
                rows += origin.rows_before
                documents = Documents(texts, rows, rows - 1, documents.accounts)
            yield documents
    finally:
        if not is_stdin:
            opened.close()
