"""A user's word/count table: Parquet, or text in any form that a dictionary may have."""

from pathlib import Path

import polars as pl

from tokenizer_core.counting.counts import checked_counts
from tokenizer_core.errors import TokmillError
from tokenizer_core.text.splitting import Splitter
from tokenizer_core.text.word_lists import COUNT_TABLE, read_entries


def read_counts(
    path: Path,
    encoding: str = "utf-8",
    splitter: Splitter | None = None,
    skipped: list[str] | None = None,
) -> pl.DataFrame:
    """Given `skipped`, a stray line is named there and left out."""
    if path.suffix.lower() in (".parquet", ".pq"):
        try:
            table = pl.read_parquet(path, glob=False)
        except (OSError, pl.exceptions.PolarsError) as error:
            raise TokmillError(f"{path}: cannot be read as Parquet: {error}") from None
    else:
        entries = read_entries(path, encoding, COUNT_TABLE, skipped)
        columns = {"word": [word for word, _ in entries], "count": [n for _, n in entries]}
        table = pl.DataFrame(columns, {"word": pl.String, "count": pl.UInt64})
    return checked_counts(table, splitter, str(path))
