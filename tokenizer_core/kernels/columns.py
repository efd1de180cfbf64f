"""The door for texts from Python: whatever holds them, kernels get valid UTF-8 with none missing.

Kernels read a character's later bytes without looking, so text that came round this could crash
the process, or be joined to the next document.
"""

from collections.abc import Iterable, Mapping
from reprlib import repr as brief
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.utf8 import are_utf8

# What the calls on one text raise when it is something else. They check nothing beforehand.
NOT_TEXT = (TypeError, AttributeError, ValueError)
_TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view(), pa.null())
_BYTES_TYPES = (pa.binary(), pa.large_binary(), pa.binary_view())


class Rows(NamedTuple):
    """Some rows of what `as_column` gave. The thread that works on them copies and checks them."""

    column: Any
    first: int
    last: int


def is_series(value: Any) -> bool:
    # By name, so that work on Arrow arrays and lists never imports polars.
    return type(value).__module__.startswith("polars")


def is_table(value: Any) -> bool:
    """A dict, or a frame of polars, pandas or Arrow."""
    return isinstance(value, Mapping) or hasattr(type(value), "columns")


def as_column(texts: Any) -> Any:
    """A list, a polars column of strings, or an Arrow array of large strings. None is read yet."""
    if isinstance(texts, list):
        return texts
    if isinstance(texts, str | bytes):
        raise TokmillError(f"expected several texts, not one {_kind(texts)}: put it in a list.")
    if isinstance(texts, pa.Array | pa.ChunkedArray):
        return _large_strings(texts)
    if is_series(texts) and hasattr(texts, "dtype"):
        if str(texts.dtype) == "String":
            return texts
        return texts.to_list() if texts.dtype.is_object() else _large_strings(texts.to_arrow())
    if is_table(texts) or getattr(texts, "ndim", 1) != 1 or not _can_be_listed(texts):
        way_out = (
            "Name its column of texts" if is_table(texts) else "Give a list or a column of str"
        )
        raise TokmillError(f"expected several texts, not this {_kind(texts)}. {way_out}.")
    if hasattr(texts, "isna") and (missing := texts.isna()).any():  # pandas' empty cells.
        return np.where(missing, "", np.asarray(texts, object)).tolist()
    if hasattr(getattr(texts, "array", None), "__arrow_array__"):  # pandas keeps it in Arrow.
        return _large_strings(pa.array(texts))
    # numpy pads its strings with zeros, which only its own `tolist` takes off rightly.
    return texts.tolist() if hasattr(texts, "tolist") else list(texts)


def missing_as_empty(texts: Any) -> Any:
    """As `as_column`, with an empty text for each null of a polars or Arrow column too."""
    column = as_column(texts)
    if isinstance(column, list):
        return column
    nulls = column.null_count() if is_series(column) else column.null_count
    return column.fill_null("") if nulls else column


def _can_be_listed(value: Any) -> bool:
    return isinstance(value, Iterable) or hasattr(value, "__getitem__")


def _large_strings(array: Any) -> pa.Array:
    kind = array.type
    if pa.types.is_dictionary(kind):
        chunks = array.chunks if isinstance(array, pa.ChunkedArray) else [array]
        words = [_large_strings(chunk.dictionary).take(chunk.indices) for chunk in chunks]
        array = pa.chunked_array(words, pa.large_string())
    elif kind in _BYTES_TYPES:
        array = array.cast(pa.large_binary())
    elif len(array) and kind not in _TEXT_TYPES:
        raise TokmillError(f"expected a column of strings, not of {kind}.")
    elif kind != pa.large_string():
        array = array.cast(pa.large_string()) if len(array) else pa.array([], pa.large_string())
    array = array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array
    return array.view(pa.large_string()) if kind in _BYTES_TYPES else array


def checked(rows: Rows) -> pa.Array:
    """The rows as large strings. A column is read for UTF-8: polars takes Arrow's on trust."""
    column, first, last = rows
    some = column if last - first == len(column) else column[first:last]
    try:
        if isinstance(some, list):
            array = pa.array(some, pa.large_string())
        else:
            array = some = _large_strings(some.to_arrow()) if is_series(some) else some
        if not array.null_count and (isinstance(some, list) or _is_valid(array)):
            return array
        cause = "a text is missing or damaged"
    except (ValueError, TypeError, OverflowError, pa.ArrowException) as error:
        cause = str(error)
    if isinstance(some, pa.Array):
        some = some.view(pa.large_binary()).to_pylist()
    for row, text in enumerate(some, first):
        if fault := _fault_in(text):
            raise TokmillError(f"row {row} of the texts, counting from 0, {fault}")
    raise TokmillError(f"the texts cannot be read: {cause}.")


def _is_valid(array: pa.Array) -> bool:
    if not len(array):
        return True
    _, offsets, data = array.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
    used = np.frombuffer(data or b"", np.uint8)[offsets[0] : offsets[-1]]
    return are_utf8(used, offsets - offsets[0])


def not_text(text: Any) -> TokmillError:
    """Why a call on one text could not read it."""
    if isinstance(text, str):
        return TokmillError(f"the text {_fault_in(text)}")
    is_many = isinstance(text, Iterable) and not isinstance(text, bytes | bytearray)
    way_out = " Several texts go to the call that ends in _batch." * is_many
    return TokmillError(f"expected one str, not {brief(text)} ({_kind(text)}).{way_out}")


def check_text(text: Any) -> None:
    """A call that must be quick asks this only once it has failed."""
    if not isinstance(text, str) or _fault_in(text):
        raise not_text(text) from None


def _fault_in(text: Any) -> str | None:
    try:
        if isinstance(text, str):
            text.encode()
        elif isinstance(text, bytes | bytearray):
            text.decode()
        elif text is None:
            return "is null. Drop or fill the missing texts first."
        else:
            return f"is {brief(text)} ({_kind(text)}), not a str. Drop or fill such rows first."
    except UnicodeEncodeError as error:
        return (
            f"has the lone surrogate U+{ord(error.object[error.start]):04X} at character "
            f"{error.start}. Decode its source in the right encoding, or with errors='replace'."
        )
    except UnicodeDecodeError as error:
        return (
            f"is not UTF-8 (byte {error.object[error.start]:#04x}). "
            "Decode it from its own encoding first."
        )
    return None


def _kind(value: Any) -> str:
    return type(value).__name__
