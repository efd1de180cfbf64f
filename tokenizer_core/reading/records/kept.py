"""The types of kept fields: finding one for some values, and giving a column the run's type."""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.batch import Fault, Records
from tokenizer_core.reading.records.paths import is_list, is_text
from tokenizer_core.settings.reading import KeptField

TEXT = pa.string()
_MOST_DEPTH = 16  # What lies deeper is kept as JSON text.
_SCALARS = {type(None): pa.null(), bool: pa.bool_(), int: pa.int64(), float: pa.float64()}
# As a number is written when nothing is lost by reading it as one: not 007, nor +86.
_INTEGER = r"^(0|-?[1-9][0-9]{0,18})$"
_DECIMAL = r"^-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?$"
SURROGATE = re.compile("[\ud800-\udfff]")


class Unfit(Exception):
    """A value is not of the type that its field's first values have."""


def _is_number(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind))


def type_of(values: Iterable[Any], depth: int = 0) -> pa.DataType:
    """The one type that holds these JSON values. If they are of several, it is text."""
    values = [value for value in values if value is not None]
    kinds = set(map(type, values))
    if kinds == {list} and depth < _MOST_DEPTH:
        return pa.list_(type_of((item for value in values for item in value), depth + 1))
    if kinds == {dict} and depth < _MOST_DEPTH:
        fields: dict[str, list[Any]] = {}
        for value in values:
            for name, item in value.items():
                fields.setdefault(SURROGATE.sub("\ufffd", name), []).append(item)
        return pa.struct({name: type_of(items, depth + 1) for name, items in fields.items()})
    if any(type(value) is int and not -(2**63) <= value < 2**63 for value in values):
        return TEXT
    return reduce(common_type, (_SCALARS.get(kind, TEXT) for kind in kinds), pa.null())


def type_of_cells(cells: Any) -> pa.DataType:
    """The type of a table's column, whose cells are all text."""
    if cells.null_count == len(cells):
        return pa.null()
    return next((k for k in (pa.int64(), pa.float64()) if _as(cells, k) is not None), TEXT)


def common_type(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    if a == b or pa.types.is_null(b):
        return a
    if pa.types.is_null(a):
        return b
    if is_list(a) and is_list(b):
        return pa.list_(common_type(a.value_type, b.value_type))
    if pa.types.is_struct(a) and pa.types.is_struct(b):
        fields = {field.name: field.type for field in a}
        for field in b:
            fields[field.name] = common_type(fields.get(field.name, pa.null()), field.type)
        return pa.struct(fields)
    if _is_number(a) and _is_number(b):
        return pa.int64() if pa.types.is_integer(a) and pa.types.is_integer(b) else pa.float64()
    return TEXT


def plain_type(kind: pa.DataType) -> pa.DataType:
    """Without the ways of storing values that differ from one file or batch to the next."""
    if pa.types.is_dictionary(kind):
        return plain_type(kind.value_type)
    return {pa.string_view(): TEXT, pa.binary_view(): pa.binary()}.get(kind, kind)


def storable(kind: pa.DataType) -> pa.DataType:
    """Where no value has shown a type, it is text, which any later value fits."""
    if pa.types.is_null(kind) or kind == pa.struct([]):
        return TEXT
    if pa.types.is_list(kind) and (item := storable(kind.value_type)) != kind.value_type:
        return pa.list_(item)
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(storable(field.type)) for field in kind])
    return kind


def fitted(value: Any, kind: pa.DataType) -> Any:
    """A JSON value as one of this type."""
    if value is None:
        return None
    if is_text(kind):
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        return SURROGATE.sub("\ufffd", text)
    if isinstance(value, list) and is_list(kind):
        return [fitted(item, kind.value_type) for item in value]
    if isinstance(value, dict) and pa.types.is_struct(kind) and value.keys() <= set(kind.names):
        return {name: fitted(item, kind.field(name).type) for name, item in value.items()}
    if type(value) is int and not -(2**63) <= value < 2**63:
        raise Unfit
    if type(value) is int and kind == pa.float64():
        return float(value)
    if _SCALARS.get(type(value)) == kind:
        return value
    raise Unfit


def unfit(field: KeptField, value: Any, kind: pa.DataType, row: int = 0) -> Fault:
    return Fault(
        row,
        f"the kept field {field.path!r} is {repr(value)[:60]} here, but {kind} in the first "
        f"records. Keep it as text with --keep-field {field.path}:text",
        "stop",
    )


def typed(records: Records, file: SourceFile) -> Records:
    """The kept columns as the run's schema has them, with nulls for those that the file lacks."""
    if file.kept is None or records.kept is None:
        return records
    columns = {field.name: pa.nulls(records.span, field.type) for field in file.kept}
    faults = list(records.faults)
    for field in file.reading.kept_fields:
        if field.column in records.kept.column_names:
            column, kind = records.kept[field.column].combine_chunks(), columns[field.column].type
            if (changed := _as(column, kind)) is not None:
                columns[field.column] = changed
            else:
                index = _first_unfit(column, kind)
                faults.append(unfit(field, column[index].as_py(), kind, index + 1))
    return records._replace(faults=faults, kept=pa.table(columns, file.kept))


def _as(column: Any, kind: pa.DataType) -> Any:
    """The column with this type, or None if that would change a value."""
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    own = plain_type(column.type)
    try:
        column = column.cast(own)
        if is_text(kind) and pa.types.is_nested(own):
            dump = json.JSONEncoder(ensure_ascii=False, default=str).encode
            return pa.array([None if v is None else dump(v) for v in column.to_pylist()], kind)
        if is_text(own) and _is_number(kind):
            pattern = _INTEGER if pa.types.is_integer(kind) else _DECIMAL
            fits = pc.all(pc.match_substring_regex(column, pattern)).as_py()
        else:
            fits = _holds(kind, own)
        return column.cast(kind) if fits else None
    except pa.ArrowException:
        return None


def _holds(kind: pa.DataType, own: pa.DataType) -> bool:
    """Whether Arrow's cast either keeps each value or refuses. It would drop a struct's field."""
    if is_list(kind) and is_list(own):
        return _holds(kind.value_type, own.value_type)
    if pa.types.is_struct(kind) and pa.types.is_struct(own):
        return all(f.name in kind.names and _holds(kind.field(f.name).type, f.type) for f in own)
    is_alike = kind.id == own.id or (_is_number(kind) and _is_number(own))
    is_bytes = {kind, own} <= {pa.binary(), pa.large_binary()}
    return is_alike or is_bytes or is_text(kind) or pa.types.is_null(own)


def _first_unfit(column: Any, kind: pa.DataType) -> int:
    return bisect_left(range(len(column)), True, key=lambda i: _as(column[: i + 1], kind) is None)


def by_row(table: pa.Table, indexes: Any, span: int) -> pa.Table:
    """`span` rows: the table's at these indexes, and nulls between them."""
    if len(indexes) == span:
        return table
    places = np.full(span, -1)
    places[indexes] = np.arange(len(indexes))
    return table.take(pa.array(places, mask=places < 0))
