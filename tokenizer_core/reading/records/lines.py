"""Plain text: lines, paragraphs or whole files, cut with a few passes over the whole block."""

import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokenizer_core.files.decoding import with_line_feeds
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.batch import Records, checked, strings

WINDOW = 2**18  # A mask of this size stays in the cache.
_LEADING_MARKS = re.compile(b"\n(?:%s)+" % BOM_UTF8)


class Lines(NamedTuple):
    """Line i is data[starts[i]:ends[i]], without its line feed."""

    data: NDArray[np.uint8]
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]

    def line(self, index: int) -> bytes:
        return self.data[self.starts[index] : self.ends[index]].tobytes()

    def after(self, count: int) -> Lines:
        start = self.starts[count] if count < len(self.starts) else len(self.data)
        return Lines(self.data[start:], self.starts[count:] - start, self.ends[count:] - start)


def positions(data: NDArray[np.uint8], byte: str) -> NDArray[np.int64]:
    found = [
        np.flatnonzero(data[start : start + WINDOW] == ord(byte)) + start
        for start in range(0, len(data) or 1, WINDOW)
    ]
    return np.concatenate(found)


def split_lines(block: bytes | bytearray) -> Lines:
    """Only \\n, \\r\\n and \\r end a line. Joining files leaves byte-order marks: they go."""
    block = with_line_feeds(block)
    data = np.frombuffer(block, np.uint8, offset=3 * block.startswith(BOM_UTF8))
    ends = positions(data, "\n")
    if block and not block.endswith(b"\n"):
        ends = np.append(ends, len(data))
    starts = np.append(0, ends + 1)[:-1]
    marked = starts[ends - starts >= 3]
    for place, byte in enumerate(BOM_UTF8):
        marked = marked[data[marked + place] == byte]
    if len(marked):
        ending = b"" if block.endswith(b"\n") else b"\n"
        return split_lines(_LEADING_MARKS.sub(b"\n", b"\n" + block + ending)[1:])
    return Lines(data, starts, ends)


def normalised(block: bytes | bytearray) -> bytes | bytearray:
    """The text as `split_lines` sees it, but with its own last line end or none."""
    block = with_line_feeds(block)
    return _LEADING_MARKS.sub(b"\n", b"\n" + block)[1:] if BOM_UTF8 in block else block


def gathered(
    data: NDArray[np.uint8], starts: NDArray[np.int64], ends: NDArray[np.int64]
) -> pa.LargeStringArray:
    """Copy out each data[start:end]: as strings, every other one is the gap between two."""
    offsets = np.zeros(2 * len(starts) + 1, np.int64)
    offsets[1::2], offsets[2::2] = starts, ends
    return strings(data, offsets).take(np.arange(1, len(offsets), 2))


def text_records(
    lines: Lines, file_ends: Sequence[int], encoding: str, file: SourceFile
) -> Records:
    """Where the lines are those of several files, `file_ends` has the last row of each."""
    first = last = np.flatnonzero(lines.ends > lines.starts)
    if file.unit != "line" and len(first):
        is_break = np.diff(np.searchsorted(file_ends, first, side="right")) > 0
        if file.unit == "paragraph":
            is_break |= np.diff(first) > 1
        first, last = first[np.append(True, is_break)], last[np.append(is_break, True)]
    texts = gathered(lines.data, lines.starts[first], lines.ends[last])
    records = checked(Records(texts, first + 1, len(lines.starts), []), encoding, file.reading)
    # A fault in a document of many lines is reported at the line that has it.
    for index, fault in enumerate(records.faults):
        row = fault.row
        while (line := lines.line(row - 1)) == line.decode(errors="ignore").encode():
            row += 1
        records.faults[index] = fault._replace(row=row)
    return records
