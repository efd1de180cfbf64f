"""What quotes mean in a table: where its records end, and which of them are broken."""

import re
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenizer_core.reading.records.header import Header
from tokenizer_core.reading.records.lines import Lines, positions

_OPEN_VALUE = rb'"[^"]*+(?:""[^"]*+)*+'
_UNCLOSED = (
    "a value opens with a quote that does not close it; if the quotes in this file are plain "
    "text, use --quotes none"
)


class Rows(NamedTuple):
    """Record i is lines first_lines[i] to [i + 1]. A broken one is left blank."""

    data: bytes | NDArray[np.uint8]
    first_lines: NDArray[np.int64]
    broken: dict[int, str]
    is_quoted: bool


def are_paired(lines: Lines, quotes: NDArray[np.int64], header: Header) -> bool:
    """Whether each quote opens a value, closes it or is doubled, so that counting them suffices."""
    is_edge = np.zeros(256, bool)
    is_edge[[ord(header.delimiter), ord("\n"), ord('"')]] = True
    before, after = lines.data[quotes[::2] - 1], lines.data[quotes[1::2] + 1]
    return bool(is_edge[before].all() and is_edge[after].all())


def spans_are_rows(lines: Lines, is_inside: NDArray[np.bool_], header: Header) -> bool | None:
    """Whether each line between an opening quote and its closing one is a whole row.

    That is so where speech opens on one row and closes on a later one. None if nothing shows it.
    """
    if header.columns == 1 or not is_inside[:-1].any():
        return None
    delimiters = np.searchsorted(positions(lines.data, header.delimiter), lines.ends)
    is_spanned = (is_inside | np.append(False, is_inside[:-1])) & (lines.ends > lines.starts)
    return bool((np.diff(delimiters, prepend=0)[is_spanned] == header.columns - 1).all())


def sifted(lines: Lines, size: int, header: Header, is_quoted: bool, is_last: bool) -> Rows:
    """Go through the first `size` bytes record by record, where counting quotes does not do."""
    data, delimiter = lines.data[:size].tobytes(), re.escape(header.delimiter.encode())
    value = rb"[^%s\n]*+" % delimiter
    if is_quoted:
        value = rb'(?:%s"|(?!")%s)' % (_OPEN_VALUE, value)
    cell = rb"(?:(%s%s)%s)" % (value, delimiter, b" ?+" * header.is_spaced)
    any_cell = re.compile(rb"%s|(%s\n)" % (cell, value))
    good = re.compile(rb"%s{%d}%s\n" % (cell, header.columns - 1, value))
    ragged = re.compile(rb"%s*+%s\n" % (cell, value))
    unfinished = re.compile(rb"%s*+%s\Z" % (cell, _OPEN_VALUE))

    whose = "header's" if header.end else "other rows'"
    kept, starts, broken = bytearray(), [0], {}
    while (start := starts[-1]) < size:
        record = b"\n"
        if match := good.match(data, start):
            record = any_cell.sub(rb"\1\2", match[0]) if header.is_spaced else match[0]
        elif match := ragged.match(data, start):
            if match[0].strip(b" \n" + header.delimiter.encode()):
                broken[len(starts) - 1] = (
                    f"the row does not have the {whose} {header.columns} columns; a value "
                    f"that holds {header.delimiter!r} or a line end must be in quotes"
                    + ("" if is_quoted else ", which --quotes csv reads")
                )
        elif not is_last and unfinished.match(data, start):
            break
        else:
            broken[len(starts) - 1] = _UNCLOSED
        kept += record
        starts.append(match.end() if match else data.index(b"\n", start) + 1)
    return Rows(bytes(kept), np.searchsorted(lines.starts, starts), broken, is_quoted)
