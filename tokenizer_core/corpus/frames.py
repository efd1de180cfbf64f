"""A frame of polars, pandas or Arrow as a corpus: a document a row, with the fields it keeps."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa
lazy import polars as pl

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.columns import is_series, is_table, missing_as_empty
from tokenizer_core.kernels.strings import Strings, Texts
from tokenizer_core.settings.reading import ReadingSettings


def is_count_table(source: Any, settings: ReadingSettings) -> bool:
    """Whether it holds words with their counts. Any other frame holds documents."""
    if isinstance(source, Mapping) or not is_table(source):
        return isinstance(source, Mapping)
    names = _names(source).keys()
    return not settings.text_field and ({"word", "count"} <= names or "text" not in names)


def _names(frame: Any) -> dict[str, Any]:
    """pandas may have numbers for names, and a setting has only text."""
    if hasattr(type(frame), "collect_schema"):
        return {name: name for name in frame.collect_schema().names()}
    return {str(name): name for name in getattr(frame, "column_names", frame.columns)}


def read_frame(frame: Any, settings: ReadingSettings) -> tuple[Texts, dict[str, pa.Array]]:
    """Its texts, and the kept columns by their names in the outputs."""
    names = _names(frame)
    for name in *settings.text_fields, *(field.path for field in settings.kept_fields):
        if name not in names:
            way_out = " Name its column of texts: text_field=." * (name in settings.text_fields)
            raise TokmillError(f"the frame has no column {name!r}, only {[*names]}.{way_out}")
    frame = frame.collect() if hasattr(type(frame), "collect") else frame
    texts = [missing_as_empty(frame[names[name]]) for name in settings.text_fields]
    kept = {
        field.column: _kept(frame[names[field.path]], field.path, field.is_text)
        for field in settings.kept_fields
    }
    return texts[0] if len(texts) == 1 else _joined(texts), kept


def _joined(columns: list[Texts]) -> Texts:
    """As for a file: the fields that are not empty, with a newline between them."""
    fields = {str(n): Strings.from_texts(column).to_arrow() for n, column in enumerate(columns)}
    joined = pl.concat_str(pl.all().replace("", None), separator="\n", ignore_nulls=True)
    return pl.DataFrame(fields).select(joined).to_series()


def _kept(column: Any, name: str, as_text: bool) -> pa.Array:
    try:
        if hasattr(column, "isna"):
            column = pa.array(column.astype("string") if as_text else column)
        column = column.to_arrow() if is_series(column) else column
        return column.cast(pa.string()) if as_text else column
    except (pa.ArrowException, OverflowError) as error:
        way_out = f" Keep it as text: keep_fields=['{name}:text']." * (not as_text)
        raise TokmillError(f"the column {name!r} cannot be kept: {error}.{way_out}") from None
