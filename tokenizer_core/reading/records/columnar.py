"""Parquet and Arrow files: only the columns that are used, a bounded batch at a time."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from xxhash import xxh3_128_hexdigest

from tokenizer_core.errors import TokmillError
from tokenizer_core.files.digests import hash_json
from tokenizer_core.reading.opening import SourceFile
from tokenizer_core.reading.records.batch import (
    TOO_LARGE,
    Fault,
    Parsing,
    Records,
    checked,
    lost,
    no_rows,
    offsets_of,
)
from tokenizer_core.reading.records.kept import plain_type, typed
from tokenizer_core.reading.records.paths import (
    column_at,
    first_step,
    is_list,
    no_such_field,
    paths_in,
    texts_in,
    type_at,
)
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES

_BATCH_BYTES = 2**22
_MOST_ROWS = 2**13
_END_MARK = b"\xff\xff\xff\xff\0\0\0\0"
_AS_BYTES = {pa.string(): pa.binary(), pa.large_string(): pa.large_binary()}
_TEXT_TYPES = (*_AS_BYTES, *_AS_BYTES.values(), pa.null())
_PARQUET_OPTIONS = {"buffer_size": 2**20, "pre_buffer": False, "page_checksum_verification": True}


class Damaged(Exception):
    """The argument says how."""


@contextmanager
def _naming_damage(file: SourceFile) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        name, cause = file.kind.title(), str(error).strip()
        raise Damaged(f"the {name} file is cut off or damaged from here ({cause})") from None


class RowGroups(NamedTuple):
    """Some of a Parquet file's. Their records depend on `layout` and the bytes in `extents`."""

    numbers: range
    rows: int
    size: int
    extents: list[tuple[int, int]]
    layout: str


def row_groups_of(opened: Any, file: SourceFile, most_bytes: int) -> list[RowGroups]:
    """Runs that fill a chunk each. There are none if a group is too large or the footer damaged."""
    runs: list[RowGroups] = []
    before = 0  # The bytes of all runs but the last.
    with suppress(Damaged), _naming_damage(file):
        names = _used_columns(opened, file)
        stored = pq.ParquetFile(opened, **_PARQUET_OPTIONS)
        leaves, schema = _leaves(stored, names), stored.schema_arrow.remove_metadata().serialize()
        for number in range(stored.num_row_groups):
            group = _row_group(stored, number, leaves)
            columns = [group.column(leaf) for leaf in leaves]
            if (size := sum(map(_decoded_size, columns))) > most_bytes:
                return []
            if not runs or runs[-1].size + size > file.reading.chunk_size_at(before):
                before += runs[-1].size if runs else 0
                runs.append(RowGroups(range(number, number), 0, 0, [], xxh3_128_hexdigest(schema)))
            run, codecs = runs[-1], [column.compression for column in columns]
            runs[-1] = RowGroups(
                range(run.numbers.start, number + 1),
                run.rows + group.num_rows,
                run.size + size,
                [*run.extents, *map(_extent, columns)],
                hash_json(run.layout, group.num_rows, codecs),
            )
        return runs
    return []


def _decoded_size(stored: pq.ColumnChunkMetaData) -> int:
    """Where rows only point into a dictionary, the width of their codes tells how many differ."""
    if stored.physical_type != "BYTE_ARRAY" or not _is_all_codes(stored):
        return int(stored.total_uncompressed_size)
    rows = max(stored.num_values, 1)
    distinct = min(2 ** min(max(8 * _bytes_of_codes(stored) / rows, 0), 32), rows)
    return int(stored.total_uncompressed_size * rows / distinct)


def _extent(stored: pq.ColumnChunkMetaData) -> tuple[int, int]:
    starts = stored.data_page_offset, stored.dictionary_page_offset
    return min((start for start in starts if start), default=0), stored.total_compressed_size


def _used_columns(opened: Any, file: SourceFile) -> list[str]:
    names = stored_type(opened, file).names
    fields = [*file.reading.text_fields, *(field.path for field in file.reading.kept_fields)]
    tops = {first_step(field, names)[0] for field in fields}
    return [name for name in names if name in tops]


def columnar_parsings(
    opened: Any, file: SourceFile, groups: range | None = None
) -> Iterator[Parsing]:
    yield no_rows()
    try:
        names, is_arrow = _used_columns(opened, file), file.kind == "arrow"
        with _naming_damage(file):
            read = _arrow_batches if is_arrow else partial(_parquet_batches, groups=groups)
            for batch in read(opened, names):
                for part in _bounded(batch):
                    yield Parsing(partial(_records, part, file), part.nbytes)
    except Damaged as damage:
        yield lost(Fault(1, str(damage)))


def stored_type(opened: Any, file: SourceFile) -> pa.StructType:
    """The type of the file's records, which must have text where the settings say."""
    with _naming_damage(file):
        is_parquet = file.kind == "parquet"
        schema = pq.ParquetFile(opened).schema_arrow if is_parquet else _arrow(opened).schema
        record_type = pa.struct(schema)
        names, paths = record_type.names, paths_in(record_type)
    for field in file.reading.text_fields:
        if names.count(first_step(field, names)[0]) > 1:
            raise TokmillError(f"{file.path}: more than one column is named {field!r}. Rename one.")
        if (kind := type_at(record_type, field)) is None:
            raise TokmillError(f"{file.path}: {no_such_field(field, paths)}.")
        values = kind
        while is_list(values):
            values = values.value_type
        if plain_type(values) not in _TEXT_TYPES:
            raise TokmillError(
                f"{file.path}: the field {field!r} holds {kind}, not text. Choose another with "
                f"--text-field among: {', '.join(map(repr, paths[:30]))}."
            )
    return record_type


def _records(batch: pa.RecordBatch, file: SourceFile) -> Records:
    records, settings = batch.to_struct_array(), file.reading
    texts = texts_in(records, settings.text_fields)
    rows = np.arange(1, len(texts) + 1)
    nulls = rows[np.asarray(texts.is_null())].tolist() if texts.null_count else []
    is_null = f"the field {settings.text_fields[0]!r} is null, not text"
    too_large = rows[np.diff(offsets_of(texts)) > MAX_DOCUMENT_BYTES].tolist()
    faults = [Fault(row, is_null) for row in nulls]
    faults += [TOO_LARGE._replace(row=row) for row in too_large]
    kept = {
        field.column: column_at(records, field.path)
        for field in settings.kept_fields
        if type_at(records.type, field.path) is not None
    }
    table = pa.table(kept) if kept else None
    return typed(checked(Records(texts, rows, len(texts), faults, table), "utf-8", settings), file)


def _leaves(file: pq.ParquetFile, names: list[str]) -> list[int]:
    paths = (file.schema.column(i).path for i in range(file.metadata.num_columns))
    inside = tuple(f"{name}." for name in names)
    return [i for i, path in enumerate(paths) if path in names or path.startswith(inside)]


def _row_group(file: pq.ParquetFile, number: int, leaves: list[int]) -> pq.RowGroupMetaData:
    # Reading no rows raises if a column's metadata is damaged, where `column` would abort.
    next(file.reader.iter_batches(0, [number], leaves, False), None)
    return file.metadata.row_group(number)


def _parquet_batches(
    opened: Any, names: list[str], groups: range | None
) -> Iterator[pa.RecordBatch]:
    file = pq.ParquetFile(opened, binary_type=pa.large_binary(), **_PARQUET_OPTIONS)
    metadata, leaves = file.metadata, _leaves(file, names)
    columns = [file.schema.column(i) for i in range(metadata.num_columns)]
    flat = [i for i in leaves if columns[i].path in names]
    flat = [i for i in flat if columns[i].physical_type == "BYTE_ARRAY"]
    for number in groups or range(metadata.num_row_groups):
        group = _row_group(file, number, leaves)
        size = sum(group.column(leaf).total_uncompressed_size for leaf in leaves)
        rows = min(_BATCH_BYTES // (size // max(group.num_rows, 1) + 1) + 1, _MOST_ROWS)
        reader = file
        if coded := [columns[leaf].path for leaf in flat if _is_all_codes(group.column(leaf))]:
            reader = pq.ParquetFile(
                opened, metadata=metadata, read_dictionary=coded, **_PARQUET_OPTIONS
            )
        for batch in reader.iter_batches(rows, [number], names, use_threads=False):
            for column in batch.columns:
                if pa.types.is_dictionary(column.type):
                    _validate(column)
            yield batch


def _is_all_codes(stored: pq.ColumnChunkMetaData) -> bool:
    """Whether the rows only point into a dictionary, so that their stored size says nothing."""
    return stored.has_dictionary_page and _bytes_of_codes(stored) < 4 * stored.num_values + 2**14


def _bytes_of_codes(stored: pq.ColumnChunkMetaData) -> int:
    dictionary = stored.data_page_offset - stored.dictionary_page_offset
    return int(stored.total_compressed_size - dictionary)


def _arrow(opened: Any) -> Any:
    """Arrow has two forms: a file with an index, and the stream that `save_to_disk` writes."""
    opened.seek(0)
    has_index = opened.read(6) == b"ARROW1"
    opened.seek(0)
    return pa.ipc.open_file(opened) if has_index else pa.ipc.open_stream(opened)


def _arrow_batches(opened: Any, names: list[str]) -> Iterator[pa.RecordBatch]:
    reader = _arrow(opened)
    is_stream = isinstance(reader, pa.RecordBatchReader)
    for whole in reader if is_stream else map(reader.get_batch, range(reader.num_record_batches)):
        batch = whole.select([i for i, name in enumerate(whole.schema.names) if name in names])
        for column in batch.columns:
            _validate(column)
        yield batch
    if is_stream:
        # Arrow takes a stream that is cut between two batches for a whole one, and stops at
        # the first end mark.
        opened.seek(-len(_END_MARK), io.SEEK_CUR)
        if opened.read(len(_END_MARK) + 1) != _END_MARK:
            raise pa.ArrowInvalid("it does not end with its end mark")


def _validate(column: Any) -> None:
    """Offsets and codes are used as they are stored. Text is checked later, by row."""
    if pa.types.is_dictionary(column.type):
        _validate(column.dictionary)
        pa.DictionaryArray.from_arrays(column.indices, column.dictionary, safe=True)
        return
    if pa.types.is_struct(column.type):
        column.validate()
        for index in range(column.type.num_fields):
            _validate(column.field(index))
        return
    try:
        column.view(_AS_BYTES.get(column.type, column.type)).validate(full=True)
    except pa.ArrowInvalid as error:
        if "Invalid UTF8" not in str(error):
            raise


def _bounded(batch: pa.RecordBatch) -> Iterator[pa.RecordBatch]:
    """Slices that are small once decoded, however often a long text is repeated."""
    row_bytes = batch.nbytes // (len(batch) or 1) // 2 + 1
    for column in batch.columns:
        if pa.types.is_dictionary(column.type) and plain_type(column.type) in _TEXT_TYPES:
            sizes = np.diff(offsets_of(column.dictionary.cast(pa.large_binary())))
            row_bytes += int(sizes.max(initial=0)) // 16
    step = _BATCH_BYTES // row_bytes + 1
    return (batch[start : start + step] for start in range(0, len(batch), step))
