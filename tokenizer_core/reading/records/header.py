"""Finding a table's header row, and with it the delimiter and the text's column."""

import csv
import re
from typing import NamedTuple

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.decoding import NAME_THE_ENCODING
from tokenizer_core.reading.records.batch import no_such_field
from tokenizer_core.reading.records.lines import Lines

_DELIMITERS = ",;\t|"
_NO_DELIMITER = "\x1f"  # In a table of one column, commas are text.
_MOST_LINES = 50
_MOST_BYTES = 2**16
_EXCEL_HINT = re.compile(r'"?sep=.?"?')


class Header(NamedTuple):
    """The header is lines `start` to `end`, counted from 0."""

    start: int
    end: int
    line: bytes
    delimiter: str
    columns: int
    text_column: int
    is_spaced: bool  # As typed by hand: a space after each delimiter.


def find_header(lines: Lines, field: str, path: str) -> Header:
    """The first row that names `field`, if it is wider than all above it, which are titles."""
    count = min(len(lines.starts), _MOST_LINES)
    top = [lines.line(i)[:_MOST_BYTES].decode(errors="replace") for i in range(count)]
    top = ["\n" if _EXCEL_HINT.fullmatch(line) else line + "\n" for line in top]
    widest: list[str] = []
    for start in range(count):
        readings = [_row(top[start:], delimiter) for delimiter in _DELIMITERS]
        for cells, delimiter, span in sorted(readings, key=lambda reading: -len(reading[0])):
            columns = _columns_named(field, cells)
            if columns and _filled(cells) > _filled(widest):
                if len(columns) > 1:
                    raise TokmillError(
                        f"{path}:{start + 1}: more than one column is named {field!r}. Rename one."
                    )
                delimiter = delimiter if len(cells) > 1 else _NO_DELIMITER
                is_spaced = top[start].count(delimiter + " ") == len(cells) - 1 > 0
                return Header(
                    start,
                    start + span,
                    lines.line(start),
                    delimiter,
                    len(cells),
                    columns[0],
                    is_spaced,
                )
        cells = max((cells for cells, _, _ in readings), key=_filled)
        if _filled(cells) and not widest:
            line = start + 1
            names = cells
        widest = max(widest, cells, key=_filled)
    if not widest:
        raise TokmillError(f"{path}:1: no header row in the first {_MOST_LINES} lines. Add one.")
    if "\ufffd" in "".join(names):
        raise TokmillError(f"{path}:{line}: the header does not decode. {NAME_THE_ENCODING}.")
    raise TokmillError(f"{path}:{line}: {no_such_field(field, names)}. A table needs a header row.")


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
