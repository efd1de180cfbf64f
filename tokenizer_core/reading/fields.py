"""A quick look at the first records of a few files: which fields they have, and of what types."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby, islice
from typing import Any, NamedTuple

import pyarrow as pa

from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.opening import SourceFile, open_file
from tokenizer_core.reading.records import kept
from tokenizer_core.reading.records.batch import Parsing
from tokenizer_core.reading.records.lines import Lines, split_lines
from tokenizer_core.reading.records.paths import (
    no_such_field,
    paths_in,
    type_at,
    value_at,
    values_on,
)
from tokenizer_core.reading.records.streams import TextStream
lazy from tokenizer_core.reading.records.columnar import Damaged, stored_type
lazy from tokenizer_core.reading.records.json_arrays import json_values
lazy from tokenizer_core.reading.records.jsonl import first_records, has_text, why_no_text
lazy from tokenizer_core.reading.records.sheets import sheet_parsings
lazy from tokenizer_core.reading.records.tables import Table

_MOST_FILES = 16  # Of each kind and way of reading, spread over them all.
_MOST_BYTES, _MOST_RECORDS = 2**20, 1000  # Of each JSON file.
_RECORDS = {"jsonl", "json", "csv", "tsv", "parquet", "arrow", "xlsx"}
_ACTS_ON = {
    "format": {"text", *_RECORDS},
    "encoding": {"text", "jsonl", "json", "csv", "tsv"},
    "document": {"text"},
    "text_field": _RECORDS,
    "keep_fields": _RECORDS,
    "header": {"csv", "tsv", "xlsx"},
    "quotes": {"csv", "tsv"},
    "on_error": {"text", *_RECORDS},
    "chunk_size": {"text", *_RECORDS},
}


class _Look(NamedTuple):
    """`types` has each text or kept field that the file has. Only a kept one's type counts."""

    path: str
    names: list[str]
    types: dict[str, pa.DataType]


def settings_used_by(files: Sequence[SourceFile]) -> set[str]:
    """The reading settings that act on at least one of these files."""
    kinds = {file.kind for file in files}
    used = {name for name, acted_on in _ACTS_ON.items() if acted_on & kinds}
    # One record to a document is what "line" asks for.
    return used | {"document" for file in files[:1] if file.reading.document == "line"}


def check_fields(files: Sequence[SourceFile]) -> None:
    """Refuse a text or kept field that the first records lack, and list those that they have."""
    kept_schema(files)


def kept_schema(files: Sequence[SourceFile]) -> pa.Schema:
    """The kept columns of all these files. Where a field's types differ, it is text."""
    types: dict[str, pa.DataType] = {}
    for sample in _samples(files):
        settings = sample[0].reading
        looks = [look for file in sample if (look := _look(file))]
        for field in settings.text_fields:
            _require(field, looks, "--text-field")
        for one in settings.kept_fields:
            if not one.is_text:  # As text, even a field that only later records have can be kept.
                _require(one.path, looks, "--keep-field")
            found = [look.types[one.path] for look in looks if one.path in look.types]
            found = [kept.TEXT] if one.is_text else found
            types[one.column] = reduce(kept.common_type, found, types.get(one.column, pa.null()))
    return pa.schema({name: kept.storable(kind) for name, kind in types.items()})


def with_kept_schema(files: Sequence[SourceFile]) -> Sequence[SourceFile]:
    """The files, ready to be read. A misspelt second text field would pass for an empty one."""
    if not any(file.reading.keep_fields or file.reading.text_field[1:] for file in files):
        return files
    schema = kept_schema(files)
    return [file._replace(kept=schema) for file in files] if schema.names else files


def _require(field: str, looks: list[_Look], flag: str) -> None:
    if looks and not any(field in look.types for look in looks):
        raise TokmillError(f"{looks[0].path}: {no_such_field(field, looks[0].names, flag)}.")


def _samples(files: Sequence[SourceFile]) -> Iterator[list[SourceFile]]:
    """A few of the files that have records, for each way of reading."""
    groups: dict[str, dict[str, list[SourceFile]]] = {}
    for settings, alike in groupby(files, lambda file: file.reading):
        by_kind = groups.setdefault(settings.model_dump_json(), {})
        for file in alike:
            if file.kind != "text":
                by_kind.setdefault(file.kind, []).append(file)
    for by_kind in filter(None, groups.values()):
        yield [file for all_ in by_kind.values() for file in all_[:: -(-len(all_) // _MOST_FILES)]]


def _look(file: SourceFile) -> _Look | None:
    """None if the file shows no record. Damage is left for the reader, which knows its place."""
    with open_file(file) as opened:
        if file.kind in ("parquet", "arrow"):
            return _look_at_schema(opened, file)
        if file.kind == "xlsx":
            return _look_at_table(sheet_parsings(opened, file), file)
        stream = TextStream(opened, file)
        if file.kind in ("jsonl", "json"):
            return _look_at_json(stream, file)
        table = Table(file, stream.encoding)
        return _look_at_table(((table, parsing) for parsing in table.of_stream(stream)), file)


def _look_at_schema(opened: Any, file: SourceFile) -> _Look | None:
    try:
        record_type = stored_type(opened, file)
    except Damaged:
        return None
    types = dict.fromkeys(file.reading.text_fields, pa.null())
    for field in file.reading.kept_fields:
        if (kind := type_at(record_type, field.path)) is not None:
            types[field.path] = kept.plain_type(kind)
    return _Look(file.path, paths_in(record_type), types)


def _look_at_table(parsings: Iterator[tuple[Any, Parsing]], file: SourceFile) -> _Look | None:
    fields = file.reading.kept_fields
    for table, parsing in parsings:
        if table.header and (parsing.size or not fields):
            types = dict.fromkeys(table.header.places, pa.null())
            cells: Any = parsing.parse().kept if fields else None
            for field in fields:
                if field.path in types:
                    types[field.path] = kept.type_of_cells(cells[field.column].combine_chunks())
            return _Look(file.path, table.header.names, types)
    return None


def _look_at_json(stream: TextStream, file: SourceFile) -> _Look | None:
    settings = file.reading
    blocks = (split_lines(block.data) for block in stream.blocks("line", _MOST_BYTES))
    lines = next(json_values(stream) if file.kind == "json" else blocks, None)
    if not isinstance(lines, Lines):
        return None
    (field, *others), records = settings.text_fields, []
    for record in islice(first_records(lines, _MOST_BYTES), _MOST_RECORDS):
        if not (others or settings.keep_fields) and has_text(record, file):
            return _Look(file.path, [], {field: pa.null()})
        records.append(record)
    objects = [record for record in records if isinstance(record, dict)]
    names = paths_in(kept.type_of(objects[:20]))
    # Names that do not decode, or records that are no objects, have a better message later.
    if not objects or "\ufffd" in "".join(names):
        return None
    if settings.on_error == "stop" and not any(has_text(record, file) for record in records):
        for record in objects:
            if reason := why_no_text(record, file):
                raise TokmillError(f"{file.path}: {reason}.")
    types = {}
    for path in [*settings.text_fields, *(field.path for field in settings.kept_fields)]:
        if any(value != [] or "." not in path for one in objects for value in values_on(one, path)):
            types[path] = kept.type_of(value_at(one, path) for one in objects)
    return _Look(file.path, names, types)
