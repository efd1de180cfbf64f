"""Parquet: one column, streamed page by page."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tokenizer_core.errors import TokmillError
from tokenizer_core.reading.records.batch import (
    TOO_LARGE,
    Fault,
    Parsing,
    Records,
    checked,
    lost,
    no_such_field,
    offsets_of,
)
from tokenizer_core.settings.reading import MAX_DOCUMENT_BYTES, ReadingSettings

_BATCH_BYTES = 2**22
_MOST_ROWS = 2**13
_TEXT_TYPES = (pa.large_string(), pa.string(), pa.string_view(), pa.large_binary(), pa.null())


def parquet_parsings(path: str, settings: ReadingSettings) -> Iterator[Parsing]:
    try:
        for column in _columns(path, settings.text_field):
            texts = column.cast(pa.large_binary()).view(pa.large_string())
            yield Parsing(partial(_records, texts, settings), texts.nbytes)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None) or isinstance(error, MemoryError):
            raise
        cause = str(error).strip()
        yield lost(Fault(1, f"the Parquet file is cut off or damaged from here ({cause})"))


def _records(texts: pa.LargeStringArray, settings: ReadingSettings) -> Records:
    rows = np.arange(1, len(texts) + 1)
    nulls = rows[np.asarray(texts.is_null())].tolist() if texts.null_count else []
    faults = [Fault(row, f"the field {settings.text_field!r} is null, not text") for row in nulls]
    too_large = rows[np.diff(offsets_of(texts)) > MAX_DOCUMENT_BYTES].tolist()
    faults += [TOO_LARGE._replace(row=row) for row in too_large]
    return checked(Records(texts, rows, len(texts), faults), "utf-8", settings)


def _columns(path: str, field: str) -> Iterator[Any]:
    options = {"buffer_size": 2**20, "pre_buffer": False, "page_checksum_verification": True}
    with pa.OSFile(os.fsencode(path)) as source:
        file = pq.ParquetFile(source, binary_type=pa.large_binary(), **options)
        _require_text(file.schema_arrow, field, path)
        metadata = file.metadata
        coded = pq.ParquetFile(source, metadata=metadata, read_dictionary=[field], **options)
        leaf = [file.schema.column(i).path for i in range(metadata.num_columns)].index(field)
        for number in range(metadata.num_row_groups):
            stored = metadata.row_group(number).column(leaf)
            row_bytes = stored.total_uncompressed_size // max(stored.num_values, 1) + 1
            rows = min(_BATCH_BYTES // row_bytes + 1, _MOST_ROWS)
            reader = coded if _is_all_codes(stored) else file
            for batch in reader.iter_batches(rows, [number], [field], use_threads=False):
                yield from _bounded(batch.column(0))


def _is_all_codes(stored: pq.ColumnChunkMetaData) -> bool:
    """Whether the rows only point into a dictionary, so that their stored size says nothing."""
    if not stored.has_dictionary_page:
        return False
    dictionary = stored.data_page_offset - stored.dictionary_page_offset
    return bool(stored.total_compressed_size - dictionary < 4 * stored.num_values + 2**14)


def _bounded(column: Any) -> Iterator[Any]:
    """Slices that are small once decoded, however often a long text is repeated."""
    step = len(column)
    if pa.types.is_dictionary(column.type):
        longest = np.diff(offsets_of(column.dictionary.cast(pa.large_binary()))).max(initial=1)
        step = 16 * _BATCH_BYTES // int(longest) + 1
    return (column[start : start + step] for start in range(0, len(column), step or 1))


def _require_text(schema: pa.Schema, field: str, path: str) -> None:
    if schema.names.count(field) > 1:
        raise TokmillError(f"{path}: more than one column is named {field!r}. Rename one.")
    if field not in schema.names:
        raise TokmillError(f"{path}: {no_such_field(field, schema.names)}.")
    kind = schema.field(field).type
    values = kind.value_type if pa.types.is_dictionary(kind) else kind
    if values not in (*_TEXT_TYPES, pa.binary(), pa.binary_view()):
        raise TokmillError(
            f"{path}: the field {field!r} holds {kind}, not text. Choose another with --text-field."
        )
