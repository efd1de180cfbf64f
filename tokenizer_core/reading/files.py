"""Files to documents, in order and in bounded memory. Every way in goes through here."""

import io
import select
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import encoding_of, refuse_misread, to_utf8, with_line_feeds
from tokenizer_core.files.urls import is_url
from tokenizer_core.kernels.threads import cores, ordered_map
from tokenizer_core.reading.documents import Documents, Origin, kept_rows, placed, with_empty_rows
from tokenizer_core.reading.fields import settings_used_by, with_kept_schema
from tokenizer_core.reading.opening import READ_OUT_OF_ORDER, SourceFile, open_file
from tokenizer_core.reading.records import running_text
from tokenizer_core.reading.records.batch import Block, Parsing, Records, lost
from tokenizer_core.reading.records.lines import normalised, split_lines, text_records
from tokenizer_core.reading.records.streams import TextStream, first_text
from tokenizer_core.reading.sources import files_named
from tokenizer_core.settings.base import flag
from tokenizer_core.settings.reading import ReadingSettings
lazy from tokenizer_core.reading.records.columnar import columnar_parsings
lazy from tokenizer_core.reading.records.json_arrays import array_parsings
lazy from tokenizer_core.reading.records.jsonl import json_records
lazy from tokenizer_core.reading.records.sheets import sheet_parsings
lazy from tokenizer_core.reading.records.tables import Table

SMALL_FILE_BYTES = 2**18
_HUGE_BYTES = 2**25
_MOST_WORKERS = 4  # More would only wait for the one thread that reads.


class Parsed(NamedTuple):
    """Some records, and the block that they were parsed from if the format has blocks."""

    records: Records
    block: Block | None = None


def with_unit(file: SourceFile, head: Callable[[], bytes | bytearray]) -> SourceFile:
    """The file, knowing what one document is. `head` gives its first bytes as UTF-8."""
    unit: str = (file.unit or file.reading.document) if file.kind == "text" else "record"
    if unit == "auto":
        unit = "running" if running_text.is_running(file.path, head()) else "line"
    return file._replace(unit=unit)


def settled(file: SourceFile, opened: io.BufferedIOBase) -> SourceFile:
    return with_unit(file, partial(first_text, opened, file, running_text.HEAD_BYTES))


def settled_by_bytes(file: SourceFile, stored: bytes) -> SourceFile:
    if file.kind == "text" and file.reading.document == "auto" and not file.compression:
        return _decoded(file, stored).file
    return settled(file, io.BytesIO(stored))


def parse_block(
    data: bytes | bytearray, file: SourceFile, encoding: str, file_ends: Sequence[int] = ()
) -> Records:
    if file.unit == "running":
        return running_text.running_records([data], encoding, file)
    if file.kind == "text":
        return text_records(split_lines(data), file_ends, encoding, file)
    return json_records(split_lines(data), encoding, file)


def parsed_blocks(
    file: SourceFile,
    opened: io.BufferedIOBase,
    workers: int | None = 1,
    is_idle: Callable[[], bool] = lambda: False,
) -> Iterator[Parsed]:
    """The file is cut in order, and the parts are parsed side by side."""
    workers = min(workers or cores(), _MOST_WORKERS)
    parsings = _parsings(file, opened, is_idle)
    # Reading ahead of documents near the size limit would hold gigabytes.
    for are_huge, run in groupby(parsings, lambda parsing: parsing.size > _HUGE_BYTES):
        yield from ordered_map(
            lambda parsing: Parsed(parsing.parse(), parsing.block), run, 1 if are_huge else workers
        )


def _parsings(
    file: SourceFile, opened: io.BufferedIOBase, is_idle: Callable[[], bool]
) -> Iterator[Parsing]:
    if file.kind == "xlsx":
        yield from (parsing for _, parsing in sheet_parsings(opened, file))
        return
    if file.kind in ("parquet", "arrow"):
        yield from columnar_parsings(opened, file)
        return
    stream = TextStream(opened, file)
    if file.kind in ("csv", "tsv"):
        yield from Table(file, stream.encoding).of_stream(stream)
    elif file.kind == "json":
        yield from array_parsings(stream, file)
    else:
        if file.unit == "running":
            blocks = running_text.pieces(stream)
        else:
            blocks = stream.blocks(file.unit, file.reading.chunk_size, is_idle)
        for block in blocks:
            parse = partial(parse_block, block.data, file, stream.encoding)
            yield Parsing(parse, len(block.data), block)
        if stream.fault:
            yield lost(stream.fault)


def in_place(
    file: SourceFile, parts: Iterable[Parsed], rows: int = 0, read: int = 0
) -> Iterator[tuple[Parsed, Origin, Documents]]:
    """Number the parsed blocks of one file, after so many of its rows and of its documents."""
    for parsed in parts:
        origin = Origin(file, parsed.records.span, rows, read)
        documents = placed(parsed.records, [origin])
        yield parsed, origin, documents
        rows, read = rows + origin.span, read + len(documents)


class _Whole(NamedTuple):
    """A small file. With an `encoding`, its `data` is UTF-8 and may be joined to others'."""

    file: SourceFile
    data: bytes
    encoding: str | None


def read_whole_files(files: Iterable[tuple[SourceFile, bytes]]) -> Iterator[Documents]:
    """Small files that are read alike, given their bytes. Neighbours are parsed as one block."""
    wholes = (_decoded(file, data) for file, data in files)
    for (encoding, *_), run in groupby(wholes, lambda w: (w.encoding, w.file.kind, w.file.unit)):
        if encoding:
            yield _read_together(list(run), encoding)
            continue
        for file, data, _ in run:
            opened = io.BytesIO(data)
            file = settled(file, opened)
            yield from (documents for *_, documents in in_place(file, parsed_blocks(file, opened)))


def _decoded(file: SourceFile, raw: bytes) -> _Whole:
    if file.kind not in ("text", "jsonl") or file.compression:
        return _Whole(file, raw, None)
    encoding = encoding_of(raw, file.reading.encoding)
    utf8 = raw if encoding == "utf-8" else b"".join(to_utf8([raw], encoding))
    refuse_misread(raw, utf8, encoding, file.path)
    file = with_unit(file, lambda: utf8)
    needs_cutting = file.unit == "running" and len(utf8) > running_text.PIECE_BYTES
    return _Whole(file, raw, None) if needs_cutting else _Whole(file, utf8, encoding)


def _read_together(files: list[_Whole], encoding: str) -> Documents:
    if files[0].file.unit == "running":
        texts = [normalised(whole.data) for whole in files]
        spans = map(running_text.line_count, texts)
        origins = [Origin(whole.file, span) for whole, span in zip(files, spans, strict=True)]
        return placed(running_text.running_records(texts, encoding, files[0].file), origins)
    block, origins = bytearray(), []
    for file, utf8, _ in files:
        data = with_line_feeds(utf8)
        if data and not data.endswith(b"\n"):
            data += b"\n"
        block += data
        origins.append(Origin(file, data.count(b"\n")))
    file_ends = np.cumsum([origin.span for origin in origins]).tolist()
    return placed(parse_block(block, files[0].file, encoding, file_ends), origins)


def read_files(
    files: Iterable[SourceFile], workers: int | None, every_record: bool = False
) -> Iterator[Documents]:
    """With `every_record`, an empty or skipped record of a table gives an empty text."""
    for settings, alike in groupby(with_kept_schema(list(files)), attrgetter("reading")):
        held: list[tuple[SourceFile, bytes]] = []
        held_bytes = 0
        for file in alike:
            lines_up = every_record and file.kind != "text"
            is_small = file.size <= SMALL_FILE_BYTES and not lines_up
            if not is_small or held_bytes + file.size > settings.chunk_size:
                yield from read_whole_files(held)
                held, held_bytes = [], 0
            with open_file(file, 0 if is_small else -1) as opened:
                if is_small:
                    held.append((file, opened.read()))
                    held_bytes += file.size
                    continue
                file = settled(file, opened)
                for parsed, origin, found in in_place(file, parsed_blocks(file, opened, workers)):
                    yield _lined_up(parsed.records, origin, found) if lines_up else found
        yield from read_whole_files(held)


def _lined_up(records: Records, origin: Origin, documents: Documents) -> Documents:
    """A document for every row. Those that have text keep their ordinals, and so their draws."""
    every = with_empty_rows(records)
    ordinal = np.zeros(every.span, np.int64)
    ordinal[records.rows - 1] = documents.ordinal
    accounts = [account._replace(read=every.span) for account in documents.accounts]
    rows = every.rows + origin.rows_before
    return Documents(every.texts, rows, ordinal, accounts, kept_rows(every, origin.file))


def read_stream(
    path: str | Path | None, settings: ReadingSettings | None = None
) -> Iterator[Documents]:
    """One file, or standard input for None or "-". Empty and skipped lines give empty texts."""
    settings = settings or ReadingSettings.checked()
    if settings.keep_fields:
        raise TokmillError("--keep-field is for `tokmill run`: a filter writes only its results.")
    if settings.document == "auto":
        settings = settings.model_copy(update={"document": "line"})
    is_stdin = path is None or str(path) == "-"
    name = "<stdin>" if is_stdin else str(path)
    is_pipe = is_stdin or not (is_url(name) or Path(name).is_file())
    files = files_named(name, settings, is_pipe)
    for setting in settings.model_fields_set & set(ReadingSettings.model_fields):
        if settings.changed(setting) and setting not in settings_used_by(files):
            raise TokmillError(
                f"{flag(setting)} does nothing for {name}, which is read as {files[0].kind}. "
                "Leave it out, or name another format with --format."
            )
    if is_pipe and files[0].kind in READ_OUT_OF_ORDER and (is_stdin or Path(name).is_fifo()):
        raise TokmillError(f"{name}: {files[0].kind} cannot be read from a pipe. Name the file.")
    for file in files if is_pipe else with_kept_schema(files):
        source: Any = nullcontext(sys.stdin.buffer) if is_stdin else open_file(file)
        with source as opened:
            yield from _streamed(settled(file, opened), opened)


def _streamed(file: SourceFile, opened: Any) -> Iterator[Documents]:
    def is_idle() -> bool:
        return not opened.seekable() and not select.select([opened], [], [], 0.01)[0]

    for parsed, origin, documents in in_place(file, parsed_blocks(file, opened, is_idle=is_idle)):
        if file.unit in ("line", "record"):
            every = with_empty_rows(parsed.records)
            rows = every.rows + origin.rows_before
            documents = Documents(every.texts, rows, rows - 1, documents.accounts)
        yield documents
