"""The records of one block of input, before they are given a place in a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokenizer_core.files.decoding import undecodable
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES, ReadingSettings

_MOST_LISTED = 30


class Fault(NamedTuple):
    """`line` is given where it is not the row's own, as in a table, and counts from the top."""

    row: int
    reason: str
    kind: Literal["bytes", "surrogate", "record", "title", "fatal"] = "record"
    line: int = 0


class Records(NamedTuple):
    """The non-empty texts among `span` lines or records. Their `rows` run from 1 to `span`."""

    texts: pa.LargeStringArray
    rows: NDArray[np.int64]
    span: int
    faults: list[Fault]


class Block(NamedTuple):
    """`offset` is the block's place in its file, if these are the file's own bytes."""

    data: bytearray
    offset: int | None


class Parsing(NamedTuple):
    """Parsing of `size` bytes that is yet to be done, on any thread."""

    parse: Callable[[], Records]
    size: int
    block: Block | None = None


TOO_LARGE = Fault(1, f"a document is over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB", "fatal")


def strings(data: Any, offsets: NDArray[np.int64]) -> pa.LargeStringArray:
    """A view of `data`: nothing is copied or checked."""
    return pa.LargeStringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data)
    )


def offsets_of(texts: pa.LargeStringArray) -> NDArray[np.int64]:
    return np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)


def only_column(table: pa.Table) -> pa.LargeStringArray:
    column = table.column(0)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def no_texts(span: int, faults: list[Fault]) -> Records:
    return Records(strings(b"", np.zeros(1, np.int64)), np.zeros(0, np.int64), span, faults)


def lost(fault: Fault) -> Parsing:
    """One bad record, standing for all that could not be read."""
    return Parsing(lambda: no_texts(1, [fault._replace(row=1)]), 0)


def _is_utf8(texts: pa.LargeStringArray) -> bool:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def checked(records: Records, encoding: str, settings: ReadingSettings) -> Records:
    """The non-empty texts. Those that are not UTF-8 are named, and mended or left out."""
    texts, rows, span, faults = records
    if not _is_utf8(texts):
        faults = list(faults)
        values = texts.view(pa.large_binary()).to_pylist()
        for index, value in enumerate(values):
            try:
                (value or b"").decode()
            except UnicodeDecodeError as error:
                faults.append(Fault(int(rows[index]), undecodable(error, encoding), "bytes"))
                values[index] = value.decode(errors="replace") * (settings.on_error == "replace")
        texts = pa.array(values, pa.large_string())
    return non_empty(Records(texts, rows, span, faults))


def non_empty(records: Records) -> Records:
    texts, rows, span, faults = records
    if texts.null_count:
        texts = texts.fill_null("")
    offsets = offsets_of(texts)
    kept = np.flatnonzero(offsets[1:] > offsets[:-1])
    if len(kept) < len(texts):
        texts = strings(texts.buffers()[2] or b"", np.append(offsets[kept], offsets[-1]))
        rows = rows[kept]
    return Records(texts, rows, span, faults)


def regrouped(batches: Iterable[Records], size: int) -> Iterator[Records]:
    """The same records in batches of at most `size` bytes, cut wherever the batches were not."""
    held: list[Records] = []
    held_bytes = 0
    for batch in batches:
        held.append(batch)
        held_bytes += batch.texts.nbytes
        if held_bytes <= size:
            continue
        whole = _joined(held)
        offsets = offsets_of(whole.texts)
        start = 0
        while start < len(whole.rows) - 1 and offsets[-1] - offsets[start] > size:
            end = max(int(np.searchsorted(offsets, offsets[start] + size, "right")) - 1, start + 1)
            yield _part(whole, start, end)
            start = end
        held = [_part(whole, start, len(whole.rows))]
        held_bytes = held[0].texts.nbytes
    if held:
        yield _joined(held)


def _moved(faults: Iterable[Fault], by: int) -> list[Fault]:
    return [fault._replace(row=fault.row + by) for fault in faults]


def _joined(batches: Sequence[Records]) -> Records:
    *starts, span = np.cumsum([0, *(batch.span for batch in batches)]).tolist()
    pairs = list(zip(batches, starts, strict=True))
    return Records(
        pa.concat_arrays([batch.texts for batch in batches]),
        np.concatenate([batch.rows + start for batch, start in pairs]),
        span,
        [fault for batch, start in pairs for fault in _moved(batch.faults, start)],
    )


def _part(records: Records, start: int, end: int) -> Records:
    """Texts start to end, with the rows before each that gave no text."""
    texts, rows, span, faults = records
    first = int(rows[start - 1]) if start else 0
    last = int(rows[end - 1]) if end < len(rows) else span
    inside = (fault for fault in faults if first < max(fault.row, 1) <= max(last, 1))
    return Records(texts[start:end], rows[start:end] - first, last - first, _moved(inside, -first))


def no_such_field(field: str, names: Sequence[str]) -> str:
    listed = ", ".join(repr(name[:60]) for name in names[:_MOST_LISTED]) or "none"
    more = ", ..." if len(names) > _MOST_LISTED else ""
    return f"no field {field!r}. Choose with --text-field among the fields it has: {listed}{more}"
