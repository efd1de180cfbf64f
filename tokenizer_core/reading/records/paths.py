"""Fields by path, such as messages.content: through objects and lists, in Python and in Arrow.

    {"messages": [{"content": "Hi"}, {"content": ""}, {"content": "Bye"}]}  ->  "Hi\\nBye"

The non-empty values on a path, and those of several fields, are joined by a newline. A record
with no value there at all has None, which is a fault; an empty list is only an empty text.
"""

from collections.abc import Container, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
lazy import pyarrow.compute as pc

from tokenizer_core.errors import first_few

_MOST_LISTED = 30
_JSON_TYPES = {dict: "an object", bool: "true or false"}


class NotText(Exception):
    """The argument says what the value is."""


def first_step(path: str, names: Container[str]) -> tuple[str, str]:
    """A name and the rest of the path. The longest name wins, so a name may hold dots."""
    name = path
    while name not in names and "." in name:
        name = name.rpartition(".")[0]
    return name, path[len(name) + 1 :]


def values_on(value: Any, path: str) -> Iterator[Any]:
    """Each JSON value that the path leads to, nulls and empty lists included."""
    pending = [(value, path)]
    while pending:
        value, path = pending.pop()
        if isinstance(value, list) and value:
            pending += [(item, path) for item in reversed(value)]
        elif not path or value == []:
            yield value
        elif isinstance(value, dict) and (step := first_step(path, value))[0] in value:
            pending.append((value[step[0]], step[1]))


def text_in(record: Any, field: str) -> str | None:
    values = [value for value in values_on(record, field) if value is not None]
    for value in values:
        if not isinstance(value, str) and value != []:
            raise NotText(_JSON_TYPES.get(type(value), "a number"))
    return "\n".join(filter(None, values)) if values else None


def value_at(record: Any, path: str) -> Any:
    """A kept field's value. In a list it is the list of its items' values."""
    if isinstance(record, list) and path:
        return [value_at(item, path) for item in record]
    if not path:
        return record
    if not isinstance(record, dict):
        return None
    name, rest = first_step(path, record)
    return value_at(record.get(name), rest)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_nested(kind) and hasattr(kind, "value_field"))


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def type_at(kind: pa.DataType, path: str) -> pa.DataType | None:
    """The type of `value_at`, or None if there is no such path."""
    if not path:
        return kind
    if is_list(kind):
        item = type_at(kind.value_type, path)
        return None if item is None else pa.list_(item)
    if not pa.types.is_struct(kind):
        return None
    name, rest = first_step(path, kind.names)
    return type_at(kind.field(name).type, rest) if kind.names.count(name) == 1 else None


def column_at(column: Any, path: str) -> Any:
    """`value_at` for each row of an Arrow array that has the path."""
    if not path:
        return column
    if is_list(column.type):
        offsets = _offsets(column).astype(np.int32)
        items = column_at(column.flatten(), path)
        return pa.ListArray.from_arrays(offsets, items, mask=column.is_null())
    name, rest = first_step(path, column.type.names)
    return column_at(column.flatten()[column.type.get_field_index(name)], rest)


def texts_in(records: pa.StructArray, fields: Sequence[str]) -> pa.LargeStringArray:
    """The text of each record, not yet checked to be UTF-8."""
    first, *others = columns = [_flat(column_at(records, field)) for field in fields]
    if not others:
        return first.view(pa.large_string())
    by_record = np.arange(len(columns) * len(first)).reshape(len(columns), -1).T.ravel()
    offsets = np.arange(len(first) + 1) * len(columns)
    return _joined(pa.concat_arrays(columns), by_record, offsets).view(pa.large_string())


def _flat(column: Any) -> pa.LargeBinaryArray:
    if not is_list(column.type):
        return column.cast(pa.large_binary())
    items = _flat(column.flatten())
    return _joined(items, np.arange(len(items)), _offsets(column), _is_valid(column))


def _offsets(lists: Any) -> NDArray[np.int64]:
    """Into the flattened items, of which a null list has none."""
    return np.append(0, np.cumsum(pc.list_value_length(lists).fill_null(0), dtype=np.int64))


def _is_valid(column: Any) -> NDArray[np.bool_]:
    return np.asarray(column.is_valid())


def _joined(
    items: pa.LargeBinaryArray,
    order: NDArray[np.int64],
    offsets: NDArray[np.int64],
    may_be_empty: NDArray[np.bool_] | bool = False,
) -> pa.LargeBinaryArray:
    """Text i joins the items order[offsets[i]:offsets[i + 1]]."""
    is_filled = np.asarray(pc.binary_length(items).fill_null(0))[order] > 0
    filled, valid = (np.append(0, np.cumsum(mask)) for mask in (is_filled, _is_valid(items)[order]))
    has_text = (np.diff(valid[offsets]) > 0) | (may_be_empty & (np.diff(offsets) == 0))
    chosen = order[is_filled]
    if not np.array_equal(chosen, np.arange(len(items))):
        items = items.take(chosen)
    lists = pa.LargeListArray.from_arrays(filled[offsets], items, mask=pa.array(~has_text))
    return pc.binary_join(lists, pa.scalar(b"\n", pa.large_binary()))


def paths_in(kind: pa.DataType) -> list[str]:
    """The path to each of a record's values."""
    while is_list(kind):
        kind = kind.value_type
    if not pa.types.is_struct(kind):
        return []
    return [
        path
        for field in kind
        for path in [f"{field.name}.{rest}" for rest in paths_in(field.type)] or [field.name]
    ]


def no_such_field(field: str, names: Sequence[str], flag: str = "--text-field") -> str:
    listed = first_few([repr(name[:60]) for name in names], _MOST_LISTED) or "none"
    return f"no field {field!r}. Choose with {flag} among the fields it has: {listed}"
