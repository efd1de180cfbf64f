"""Finding a table's header row, and with it the delimiter and the text's column."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import name_the_encoding
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.lines import Lines
from tokenizer_core.reading.records.paths import no_such_field

MOST_LINES = 50
_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # In a table of one column, commas are text.
_MOST_BYTES = 2**16
_EXCEL_HINT = re.compile(r'"?sep=.?"?')


class NoHeader(TokmillError):
    """No row names the text's columns."""


class Header(NamedTuple):
    """The header is lines `start` to `end`, counted from 0. A table with none has 0 for both."""

    start: int
    end: int
    line: bytes
    delimiter: str
    names: list[str]
    places: dict[str, int]  # The column of each text field, and of each kept field that it has.
    is_spaced: bool  # As typed by hand: a space after each delimiter.

    @property
    def columns(self) -> int:
        return len(self.names)


def find_header(lines: Lines, file: SourceFile) -> Header:
    """The first row that names the text fields, if it is wider than all above it: the titles."""
    count = min(len(lines.starts), MOST_LINES)
    if not file.reading.header:
        return _numbered(b"".join(lines.line(i) + b"\n" for i in range(count)), file)
    top = [lines.line(i)[:_MOST_BYTES].decode(errors="replace") for i in range(count)]
    top = ["\n" if _EXCEL_HINT.fullmatch(line) else line + "\n" for line in top]
    fields, delimiters = file.reading.text_fields, "," if file.kind == "xlsx" else _DELIMITERS
    widest: list[str] = []
    line, names = 1, widest
    for start in range(count):
        readings = [_row(top[start:], delimiter) for delimiter in delimiters]
        for cells, delimiter, span in sorted(readings, key=lambda reading: -len(reading[0])):
            if all(_columns_named(f, cells) for f in fields) and _filled(cells) > _filled(widest):
                places = _places(cells, file, start + 1)
                delimiter = delimiter if len(cells) > 1 else _NO_DELIMITER
                is_spaced = top[start].count(delimiter + " ") == len(cells) - 1 > 0
                end = start + span
                return Header(start, end, lines.line(start), delimiter, cells, places, is_spaced)
        cells = max((cells for cells, _, _ in readings), key=_filled)
        if _filled(cells) and not widest:
            line, names = start + 1, cells
        widest = max(widest, cells, key=_filled)
    if not widest:
        raise NoHeader(f"{file.path}:1: no header row in the first {MOST_LINES} lines. Add one.")
    if "\ufffd" in "".join(names):
        advice = name_the_encoding(file.is_alone)
        raise TokmillError(f"{file.path}:{line}: the header does not decode. {advice}.")
    missing = next(field for field in fields if not _columns_named(field, names))
    raise NoHeader(
        f"{file.path}:{line}: {no_such_field(missing, names)}. If the table has no header row, "
        "give --no-header and the columns' numbers."
    )


def _places(cells: list[str], file: SourceFile, line: int) -> dict[str, int]:
    places = {}
    for field in [*file.reading.text_fields, *(kept.path for kept in file.reading.kept_fields)]:
        columns = _columns_named(field, cells)
        if len(columns) > 1:
            raise TokmillError(
                f"{file.path}:{line}: more than one column is named {field!r}. Rename one."
            )
        if columns:
            places[field] = columns[0]
    return places


def _numbered(top: bytes, file: SourceFile) -> Header:
    """With no header, the delimiter and width are those that most of the first rows agree on."""
    delimiters = {"tsv": "\t", "xlsx": ","}.get(file.kind, _DELIMITERS)
    choices = []
    for delimiter in delimiters:
        widths = _widths(top, delimiter.encode(), file.reading.quotes != "none")
        width, count = max(widths.items(), key=lambda item: item[1], default=(1, 0))
        choices.append((count if width > 1 else 0, width, delimiter))
    _, width, delimiter = max(choices, key=lambda choice: choice[0])
    names = [str(number + 1) for number in range(width)]
    fields = file.reading.text_field or (names if width == 1 else ["text"])
    if missing := [field for field in fields if field not in names]:
        raise NoHeader(
            f"{file.path}:1: {no_such_field(missing[0], names)}. With --no-header, columns go by "
            "their numbers."
        )
    places = _places(names, file, 1) | ({} if file.reading.text_field else {"text": 0})
    return Header(0, 0, b"", delimiter, names, places, False)


def _widths(top: bytes, delimiter: bytes, is_quoted: bool) -> Counter[int]:
    """How many rows have each number of cells."""
    if is_quoted:
        edge = re.escape(delimiter) + rb"\n"
        top = re.sub(rb'(?<![^%s])"[^"]*+(?:""[^"]*+)*+(?:"(?=[%s])|\Z)' % (edge, edge), b"x", top)
    rows = (row for row in top.split(b"\n") if row.strip(b" ,;\t|"))
    return Counter(row.count(delimiter) + 1 for row in rows)


def _row(lines: list[str], delimiter: str) -> tuple[list[str], str, int]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        return next(reader), delimiter, reader.line_num
    except csv.Error:  # A cell too long to be a name.
        return [], delimiter, 1


def _filled(cells: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in cells)


def _columns_named(field: str, cells: list[str]) -> list[int]:
    exact = [i for i, cell in enumerate(cells) if cell == field]
    return exact or [i for i, cell in enumerate(cells) if cell.strip().lower() == field.lower()]
