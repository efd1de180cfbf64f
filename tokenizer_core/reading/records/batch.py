"""The records of one block of input, before they are given a place in a file."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from tokenizer_core.files.decoding import undecodable
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES, ReadingSettings


class Fault(NamedTuple):
    """`line` is given where it is not the row's own, as in a table, and counts from the top.

    No setting goes on past a "stop", so its reason names the way out.
    """

    row: int
    reason: str
    kind: Literal["bytes", "surrogate", "record", "title", "stop"] = "record"
    line: int = 0


class Records(NamedTuple):
    """The non-empty texts among `span` lines or records. Their `rows` run from 1 to `span`.

    `kept` has all `span` rows, since an empty record has fields too. None stands for nulls.
    """

    texts: pa.LargeStringArray
    rows: NDArray[np.int64]
    span: int
    faults: list[Fault]
    kept: pa.Table | None = None


class Block(NamedTuple):
    """`offset` is the block's place in its file, if these are the file's own bytes."""

    data: bytearray
    offset: int | None


class Parsing(NamedTuple):
    """Parsing of `size` bytes that is yet to be done, on any thread."""

    parse: Callable[[], Records]
    size: int
    block: Block | None = None


TOO_LARGE = Fault(
    1,
    f"a document is over the limit of {MAX_DOCUMENT_BYTES >> 20} MiB. Break it into lines or "
    "records, or choose a smaller unit with --document",
    "stop",
)


def strings(data: Any, offsets: NDArray[np.int64]) -> pa.LargeStringArray:
    """A view of `data`: nothing is copied or checked."""
    return pa.LargeStringArray.from_buffers(
        len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data)
    )


def offsets_of(texts: pa.LargeStringArray) -> NDArray[np.int64]:
    return np.frombuffer(texts.buffers()[1], np.int64, len(texts) + 1, 8 * texts.offset)


def _no_texts(span: int, faults: list[Fault]) -> Records:
    return Records(strings(b"", np.zeros(1, np.int64)), np.zeros(0, np.int64), span, faults)


def no_rows(faults: Sequence[Fault] = ()) -> Parsing:
    """It gives even an empty file an account, and carries the faults that belong to no row."""
    return Parsing(lambda: _no_texts(0, list(faults)), 0)


def lost(fault: Fault) -> Parsing:
    """One bad record, standing for all that could not be read."""
    return Parsing(lambda: _no_texts(1, [fault._replace(row=1)]), 0)


def with_nulls(column: Any, mask: NDArray[np.bool_]) -> Any:
    """The Arrow array with a null wherever `mask` is true."""
    return column.take(pa.array(np.arange(len(column)), mask=mask))


def _is_utf8(texts: pa.Array) -> bool:
    try:
        texts.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def checked(records: Records, encoding: str, settings: ReadingSettings) -> Records:
    """The non-empty texts. Records that are not UTF-8 are named, and mended or left out."""
    reasons: dict[int, str] = {}
    texts, kept = _mended(records.texts, records.rows, encoding, reasons), records.kept
    if kept is not None:
        rows = np.arange(1, records.span + 1)
        columns = [_mended(one.combine_chunks(), rows, encoding, reasons) for one in kept.columns]
        kept = pa.table(columns, kept.column_names)
    if reasons and settings.on_error != "replace":
        texts = with_nulls(texts, np.isin(records.rows, list(reasons)))
    named = {fault.row for fault in records.faults}
    faults = [Fault(row, reason, "bytes") for row, reason in reasons.items() if row not in named]
    return non_empty(Records(texts, records.rows, records.span, records.faults + faults, kept))


def _mended(column: Any, rows: NDArray[np.int64], encoding: str, reasons: dict[int, str]) -> Any:
    """The column with U+FFFD for its bad bytes. `reasons` gains the rows that had any."""
    if _is_utf8(column):
        return column
    if pa.types.is_nested(column.type):
        is_bad = np.array([not _is_utf8(column.take([i])) for i in range(len(column))])
        reasons |= dict.fromkeys(rows[is_bad].tolist(), "a kept field is not UTF-8")
        return with_nulls(column, is_bad)
    values = column.cast(pa.large_binary()).to_pylist()
    for index, value in enumerate(values):
        try:
            (value or b"").decode()
        except UnicodeDecodeError as error:
            reasons.setdefault(int(rows[index]), undecodable(error, encoding))
            values[index] = value.decode(errors="replace")
    return pa.array(values, pa.large_string())


def non_empty(records: Records) -> Records:
    texts, rows = records.texts, records.rows
    if texts.null_count:
        texts = texts.fill_null("")
    offsets = offsets_of(texts)
    filled = np.flatnonzero(offsets[1:] > offsets[:-1])
    if len(filled) < len(texts):
        texts = strings(texts.buffers()[2] or b"", np.append(offsets[filled], offsets[-1]))
        rows = rows[filled]
    return records._replace(texts=texts, rows=rows)


def null_rows(schema: pa.Schema, count: int) -> pa.Table:
    return pa.table([pa.nulls(count, field.type) for field in schema], schema=schema)


def regrouped(batches: Iterable[Records], size: int) -> Iterator[Records]:
    """The same records in batches of at most `size` bytes, however they came batched."""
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
    kept = next((batch.kept for batch in batches if batch.kept is not None), None)
    if kept is not None:
        kept = pa.concat_tables(
            null_rows(kept.schema, b.span) if b.kept is None else b.kept for b in batches
        )
    return Records(
        pa.concat_arrays([batch.texts for batch in batches]),
        np.concatenate([batch.rows + start for batch, start in pairs]),
        span,
        [fault for batch, start in pairs for fault in _moved(batch.faults, start)],
        kept,
    )


def _part(records: Records, start: int, end: int) -> Records:
    """Texts start to end, with the rows before each that gave no text."""
    texts, rows, span, faults, kept = records
    first = int(rows[start - 1]) if start else 0
    last = int(rows[end - 1]) if end < len(rows) else span
    inside = (fault for fault in faults if first < max(fault.row, 1) <= max(last, 1))
    kept = None if kept is None else kept[first:last]
    return Records(
        texts[start:end], rows[start:end] - first, last - first, _moved(inside, -first), kept
    )
