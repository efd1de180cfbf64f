"""Finding where the records of a JSON array end, a block at a time, so that any size streams.

Only quotes, brackets and commas matter. Outside strings, a comma at the array's own depth ends a
record. Objects that follow one another with no array round them end at their closing brace.
"""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from tokenizer_core.kernels.json_quotes import are_escaped
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.batch import TOO_LARGE, Fault, Parsing, lost, no_rows
from tokenizer_core.reading.records.jsonl import json_records
from tokenizer_core.reading.records.lines import WINDOW, Lines
from tokenizer_core.reading.records.streams import TextStream
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES

# Fixed, so that what a broken file gives does not depend on the chunk size.
BLOCK_BYTES = 2**21
_SPACE = b" \t\r\n" + BOM_UTF8
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1


def array_parsings(stream: TextStream, file: SourceFile) -> Iterator[Parsing]:
    yield no_rows()
    for found in json_values(stream):
        if isinstance(found, Fault):
            yield lost(found)
        else:
            yield Parsing(partial(json_records, found, stream.encoding, file), len(found.data))


def json_values(stream: TextStream) -> Iterator[Lines | Fault]:
    """Blocks of whole records, and then perhaps why the rest is lost."""
    data, is_in_array, has_more = bytearray(), False, True
    while has_more:
        # An unfinished record is tried again only once it has doubled, to keep time linear.
        wanted = min(len(data) + max(len(data), BLOCK_BYTES), MAX_DOCUMENT_BYTES + BLOCK_BYTES)
        has_more = stream.fill(data, wanted)
        if data.startswith(BOM_UTF8):
            del data[: len(BOM_UTF8)]
        lines, is_in_array, is_broken = _whole_records(np.frombuffer(data, np.uint8), is_in_array)
        if len(lines.starts):
            yield lines
        data, has_more = data[len(lines.data) :], has_more and not is_broken
        if len(data) > MAX_DOCUMENT_BYTES:
            yield TOO_LARGE
            return
    if stream.damage or is_in_array or data.strip(_SPACE):
        yield Fault(1, stream.damage or "the JSON is cut off or broken from here")


def _whole_records(data: NDArray[np.uint8], was_in_array: bool) -> tuple[Lines, bool, bool]:
    """The records that end in `data`, whether an array is then open, and whether a bracket
    closes nothing. An array's own brackets and commas become white space, as Arrow wants.
    """
    marks = _marks(data)
    signs = data[marks]
    steps = _STEPS[signs]
    depths = np.cumsum(steps, dtype=np.int32) + was_in_array
    is_sound = np.logical_and.accumulate(depths >= 0)
    opens = (depths == 1) & (steps > 0)
    in_array = np.append(was_in_array, signs[opens] == ord("["))[np.cumsum(opens)]
    closes = (depths == 0) & (steps < 0)
    is_end = is_sound & (closes | (in_array & (depths == 1) & (steps == 0)))
    places, in_array, closes = marks[is_end], in_array[is_end], closes[is_end]

    bounds, ends = np.append(0, places + 1), places + ~in_array
    data[places[in_array]] = ord("\n")
    for opener in marks[opens & (signs == ord("[")) & (marks < bounds[-1])]:
        start = bounds[np.searchsorted(places, opener)]
        if not data[start:opener].tobytes().strip(_SPACE):
            data[start : opener + 1] = ord(" ")
    # No record comes before the closing bracket of [] or [{},].
    blank = [
        last
        for last in np.flatnonzero(in_array & closes)
        if not data[bounds[last] : ends[last]].tobytes().strip()
    ]
    lines = Lines(data[: bounds[-1]], np.delete(bounds[:-1], blank), np.delete(ends, blank))
    return lines, not closes[-1] if len(places) else was_in_array, not is_sound.all()


def _marks(data: NDArray[np.uint8]) -> NDArray[np.int64]:
    """Where the brackets and commas outside strings are."""
    found = []
    for start in range(0, len(data) or 1, WINDOW):
        window = data[start : start + WINDOW]
        folded = window | 32  # Turns [ and ] into { and }.
        is_mark = (window == ord('"')) | (window == ord(","))
        is_mark |= folded == ord("{")
        is_mark |= folded == ord("}")
        found.append(np.flatnonzero(is_mark) + start)
    marks = np.concatenate(found)
    is_quote = data[marks] == ord('"')
    quotes = np.flatnonzero(is_quote)
    is_edge = is_quote.copy()
    is_edge[quotes[are_escaped(data, marks[quotes])]] = False
    return marks[~(np.logical_xor.accumulate(is_edge) | is_quote)]
