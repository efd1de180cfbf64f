"""JSON records. Arrow parses a whole block; only what it refuses is looked at record by record."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.json

from tokenizer_core.errors import first_few
from tokenizer_core.files.decoding import undecodable
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.batch import Fault, Records, non_empty
from tokenizer_core.reading.records.kept import (
    SURROGATE,
    Unfit,
    by_row,
    fitted,
    type_of,
    typed,
    unfit,
)
from tokenizer_core.reading.records.lines import Lines
from tokenizer_core.reading.records.paths import (
    NotText,
    column_at,
    first_step,
    is_list,
    is_text,
    no_such_field,
    paths_in,
    text_in,
    texts_in,
    value_at,
    values_on,
)
from tokenizer_core.settings.reading import MAX_JSON_DEPTH

_STRING = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?')
_SHAPE_BYTES = 2**14  # Of a block's first records, which show where its lists are.
_BLANK = object()
_ONE_A_LINE = "each line must be one whole object, unless you give --format json"


class _Bad(Exception):
    """The argument says what is wrong with the record."""


def json_records(lines: Lines, encoding: str, file: SourceFile) -> Records:
    """Each of the `lines` is one record, which in an array may have line ends inside."""
    filled, span = np.flatnonzero(lines.ends > lines.starts), len(lines.starts)
    faults: list[Fault] = []
    for schema in _schemas(lines, file):
        if (parsed := _parsed(lines, len(filled), schema, file)) is not None:
            texts, kept = parsed
            break
    else:
        texts, kept, faults = _examined(lines, filled.tolist(), encoding, file)
        filled = filled[: len(texts)]
    table = by_row(pa.table(kept), filled, span) if kept else None
    return typed(non_empty(Records(texts, filled + 1, span, faults, table)), file)


def first_records(lines: Lines, size: int) -> Iterator[Any]:
    """Those that start in the first `size` bytes, without the broken ones."""
    for index in range(int(np.searchsorted(lines.starts, size))):
        with suppress(_Bad):
            if (record := _loaded(lines.line(index))) is not _BLANK:
                yield record


def _schemas(lines: Lines, file: SourceFile) -> Iterator[pa.Schema]:
    """What to ask of Arrow: plain texts if the fields may be those, then what the records show."""
    fields, kept = file.reading.text_fields, file.reading.kept_fields
    if not kept and not any("." in field for field in fields):
        yield pa.schema(dict.fromkeys(fields, pa.large_string()))
    records = [record for record in first_records(lines, _SHAPE_BYTES) if isinstance(record, dict)]
    with suppress(pa.ArrowException, RecursionError):
        shapes = [_shape(records, field, None) for field in fields]
        shapes += [_shape(records, f.path, file.kept.field(f.column).type) for f in kept]
        yield pa.unify_schemas(list(map(pa.schema, shapes)), promote_options="permissive")


def _shape(values: list[Any], path: str, kept: pa.DataType | None) -> pa.DataType:
    """The type that leads along `path` in these values, to text or to a value of type `kept`."""
    if not path and kept is not None:
        return pa.int64() if is_text(kept) and type_of(values) == pa.int64() else kept
    if lists := [value for value in values if isinstance(value, list)]:
        item = kept.value_type if kept is not None and is_list(kept) else kept
        return pa.list_(_shape([one for value in lists for one in value], path, item))
    if not path:
        return pa.large_string()
    objects = [value for value in values if isinstance(value, dict)]
    name, rest = first_step(path, {key for value in objects for key in value})
    inner = _shape([value.get(name) for value in objects], rest, kept)
    # A longer name would win over the path. Asking for it as null shows if a record has one.
    ends = [dot.start() for dot in re.finditer(r"\.|$", path) if dot.start() > len(name)]
    return pa.struct({name: inner} | {path[:end]: pa.null() for end in ends})


def _parsed(
    lines: Lines, count: int, schema: pa.Schema, file: SourceFile
) -> tuple[pa.LargeStringArray, dict[str, Any]] | None:
    """The text and kept fields of each of `count` records, or None if anything at all is amiss.

    Arrow itself refuses bad UTF-8, lone surrogates and deep nesting.
    """
    kept = file.reading.kept_fields
    # Arrow would drop in silence what a later kept object has beyond the first ones' fields.
    has_object = any(paths_in(file.kept.field(field.column).type) for field in kept)
    try:
        table = pyarrow.json.read_json(
            pa.BufferReader(pa.py_buffer(lines.data)),
            pyarrow.json.ReadOptions(use_threads=False, block_size=len(lines.data) + 1),
            pyarrow.json.ParseOptions(
                schema, unexpected_field_behavior="infer" if has_object else "ignore"
            ),
        )
        if table.num_rows != count or not count:
            return None
        records = _without_guards(table.combine_chunks().to_batches()[0].to_struct_array(), schema)
    except pa.ArrowException, _Bad:
        return None
    texts = texts_in(records, file.reading.text_fields)
    columns = {field.column: column_at(records, field.path) for field in kept}
    for name, column in columns.items():
        if paths_in(column.type) != paths_in(file.kept.field(name).type):
            return None
    return None if texts.null_count else (texts, columns)


def _without_guards(column: Any, asked: Any) -> Any:
    """Without the fields that `_shape` asked for as nulls. Refuses a mix of names and paths."""
    if is_list(column.type) and paths_in(asked):
        items = _without_guards(column.values, asked.value_type)
        return pa.ListArray.from_arrays(column.offsets, items, mask=column.is_null())
    if not pa.types.is_struct(column.type):
        return column
    fields = {}
    for name, inner in zip(column.type.names, column.flatten(), strict=True):
        if name not in asked.names:
            fields[name] = inner
        elif not pa.types.is_null(kind := asked.field(name).type):
            if "." in name and inner.null_count > column.null_count:
                raise _Bad  # Where the name is missing, it may be a path.
            fields[name] = _without_guards(inner, kind)
        elif inner.null_count < len(inner):
            raise _Bad
    mask = column.is_null() if column.null_count else None
    return pa.StructArray.from_arrays(list(fields.values()), list(fields), mask=mask)


def _examined(
    lines: Lines, indexes: list[int], encoding: str, file: SourceFile
) -> tuple[pa.LargeStringArray, dict[str, Any], list[Fault]]:
    settings = file.reading
    types = {field: file.kept.field(field.column).type for field in settings.kept_fields}
    kept: dict[Any, list[Any]] = {field: [] for field in types}
    texts, faults = [], []
    for index in indexes:
        line, record, text, fault = lines.line(index), None, "", None
        try:
            if (record := _loaded(line, file.kind)) is not _BLANK:
                text = text_of(record, file)
        except _Bad as bad:
            fault = Fault(0, str(bad))
        values = [value_at(record, field.path) for field in types]
        for (field, kind), value in zip(types.items(), values, strict=True):
            try:
                kept[field].append(fitted(value, kind))
            except Unfit:
                kept[field].append(None)
                fault = fault or unfit(field, value, kind)
        used = text + json.dumps(values, ensure_ascii=False) if values else text
        if fault := fault or _bad_character(used, line, encoding):
            faults.append(fault._replace(row=index + 1))
            text = SURROGATE.sub("\ufffd", text) * (settings.on_error == "replace")
        texts.append(text)
        if fault and settings.on_error == "stop":
            break
    columns = {field.column: pa.array(kept[field], kind) for field, kind in types.items()}
    return pa.array(texts, pa.large_string()), columns, faults


def _depth(line: bytes) -> int:
    bare = np.frombuffer(_STRING.sub(b"", line), np.uint8) | 32  # Turns [ and ] into { and }.
    steps = (bare == ord("{")).view(np.int8) - (bare == ord("}")).view(np.int8)
    return int(np.cumsum(steps[steps != 0], dtype=np.int32).max(initial=0))


def _integer(digits: str) -> int | float:
    """Python refuses an integer of thousands of digits."""
    return int(digits) if len(digits) < 600 else float(digits)


DECODER = json.JSONDecoder(parse_int=_integer)


def _loaded(line: bytes, kind: str = "jsonl") -> Any:
    if not line or line.isspace():
        return _BLANK
    if line.count(b"[") + line.count(b"{") > MAX_JSON_DEPTH and _depth(line) > MAX_JSON_DEPTH:
        raise _Bad(f"JSON nested over the limit of {MAX_JSON_DEPTH} levels")
    try:
        return DECODER.decode(line.decode(errors="replace"))
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at")
        if kind == "json":
            near = error.doc[max(error.pos - 20, 0) : error.pos + 20]
            raise _Bad(f"broken JSON in this record ({cause}, near {near!r})") from None
        raise _Bad(f"broken JSON ({cause} at column {error.colno}); {_ONE_A_LINE}") from None


def text_of(record: Any, file: SourceFile) -> str:
    """An array may also hold bare texts, or lists of them."""
    is_bare = file.kind == "json" and isinstance(record, str | list)
    if not is_bare and not isinstance(record, dict):
        raise _Bad("not a JSON object" + f"; {_ONE_A_LINE}" * (file.kind == "jsonl"))
    fields = [""] if is_bare and not file.reading.text_field else file.reading.text_fields
    texts = []
    for field in fields:
        try:
            texts.append(text_in(record, field))
        except NotText as error:
            if not field:
                raise _Bad(no_such_field("text", paths_in(type_of([record])))) from None
            inner = [f"{field}.{path}" for path in paths_in(type_of(values_on(record, field)))]
            choice = f"; --text-field may name one of {first_few(inner, 10)}" * bool(inner)
            raise _Bad(f"the field {field!r} is {error}, not text{choice}") from None
    if any(text is not None for text in texts):
        return "\n".join(filter(None, texts))
    for field in fields:
        if list(values_on(record, field)):
            raise _Bad(f"the field {field!r} is null, not text")
    raise _Bad(no_such_field(fields[0], paths_in(type_of([record]))))


def has_text(record: Any, file: SourceFile) -> bool:
    with suppress(_Bad):
        return bool(text_of(record, file))
    return False


def why_no_text(record: Any, file: SourceFile) -> str | None:
    try:
        text_of(record, file)
    except _Bad as bad:
        return str(bad)
    return None


def _bad_character(used: str, line: bytes, encoding: str) -> Fault | None:
    """Bad bytes matter only in the fields that are used."""
    if "\ufffd" in used:
        try:
            line.decode()
        except UnicodeDecodeError as error:
            return Fault(0, undecodable(error, encoding), "bytes")
    return (
        Fault(0, "the text has a lone surrogate", "surrogate") if SURROGATE.search(used) else None
    )
