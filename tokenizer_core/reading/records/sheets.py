"""Excel workbooks. Each sheet is written out as CSV, so that one reader has the rules of tables."""

import csv
import io
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime, time
from itertools import chain, islice
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.archives import refuse_bomb
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.batch import Fault, Parsing, no_rows
from tokenizer_core.reading.records.header import MOST_LINES, NoHeader
from tokenizer_core.reading.records.tables import BLOCK_BYTES, Table

# openpyxl raises whatever its parsing happens to meet.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, SyntaxError, LookupError, ValueError)


def sheet_parsings(opened: Any, file: SourceFile) -> Iterator[tuple[Table, Parsing]]:
    """The sheets in order, as one table. One that lacks the text's column is listed as ignored."""
    refusals, has_table = [], False
    try:
        for sheet in _sheets(opened, file):
            table = Table(file, "utf-8")
            try:
                for parsing in table.parsings(_as_csv(sheet)):
                    yield table, parsing
            except NoHeader as refusal:
                refusals.append(refusal)
                reason = f"the sheet {sheet.title!r}, which lacks the text's column"
                yield table, no_rows([Fault(0, reason, "title", 1)])
            has_table |= table.header is not None
    except TokmillError:
        raise
    except (*_DAMAGE, TypeError, OSError) as error:
        if getattr(error, "errno", None):  # The disk's fault, not the workbook's.
            raise
        raise TokmillError(
            f"{file.path}: the workbook is damaged, has a password or is not .xlsx ({error}). "
            "Save it again as .xlsx or CSV."
        ) from None
    if refusals and not has_table:
        raise refusals[0]


def _sheets(opened: Any, file: SourceFile) -> list[Any]:
    with zipfile.ZipFile(opened) as packed:
        refuse_bomb(file.path, file.size, sum(entry.file_size for entry in packed.infolist()))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # They are about styles.
        book = openpyxl.load_workbook(opened, read_only=True, data_only=True, keep_links=False)
    return list(book.worksheets)


def _as_csv(sheet: Any) -> Iterator[bytearray]:
    sheet.reset_dimensions()  # Many programs state a wrong size, past which nothing would be read.
    rows = _rows(sheet.iter_rows(values_only=True))
    top = list(islice(rows, MOST_LINES))
    width = max(map(len, top), default=0)
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_ALL, lineterminator="\n")
    for cells in chain(top, rows):
        writer.writerow(cells[:width] + [""] * (width - len(cells)))
        if out.tell() > BLOCK_BYTES // 2:
            yield bytearray(out.getvalue(), "utf-8", "surrogatepass")
            out.seek(0)
            out.truncate()
    yield bytearray(out.getvalue(), "utf-8", "surrogatepass")


def _rows(stored: Iterable[tuple[Any, ...]]) -> Iterator[list[str]]:
    """Without the empty cells and rows at the end, which only have a style."""
    blank = 0
    for values in stored:
        cells = list(map(_written, values))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield from [[]] * blank + [cells]
        blank = 0 if cells else blank + 1


def _written(value: Any) -> str:
    if isinstance(value, str):
        return str(unescape(value)) if "_x" in value else value
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    return "" if value is None else str(value)
