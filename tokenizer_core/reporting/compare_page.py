"""A comparison as a Parquet table and as one offline page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from tokenizer_core.files.atomic import atomic_path
from tokenizer_core.settings.algorithms import TRAITS

FORMAT_VERSION = 1
TABLE, PAGE = "comparison.parquet", "comparison.html"
_SUBWORD = [name for name, traits in TRAITS.items() if not traits.whole_words]

Row = dict[str, Any]  # `tokenizer`, `algorithm`, `trained`, each of `Scores`, and a `passage`.


class Column(NamedTuple):
    """`best` picks the best of several values, where one is better than another."""

    heading: str
    format: str
    best: Callable[..., Any] | None
    meaning: str

    def text(self, value: float | None) -> str:
        return "-" if value is None else format(value, self.format)


COLUMNS = {
    "vocab_size": Column("Size", ",", None, "Entries in the vocabulary, special tokens included."),
    "bytes_per_token": Column(
        "Bytes /token",
        ".3f",
        max,
        "Bytes of UTF-8 over tokens. Dropping spaces or giving unknown tokens flatters it, so a "
        "tokenizer with unknown tokens is not marked best here.",
    ),
    "tokens_per_word": Column(
        "Tokens /word", ".3f", min, "Tokens over the words that the words segmenter finds."
    ),
    "boundary_precision": Column(
        "Boundary precision", ".3f", max, "The share of token ends that are word ends."
    ),
    "boundary_recall": Column(
        "Boundary recall", ".3f", max, "The share of word ends that are token ends."
    ),
    "unknown_rate": Column(
        "Unknown", ".2%", None, "The share of tokens that are the unknown token."
    ),
    "byte_fallback_rate": Column(
        "Byte fallback",
        ".2%",
        None,
        "The share of tokens that are fallback bytes, or hold part of a character.",
    ),
    "renyi_efficiency": Column(
        "Rényi efficiency",
        ".3f",
        max,
        "How evenly tokens are used: entropy of order 2.5 over the logarithm of the size.",
    ),
    "unused_tokens": Column(
        "Unused", ",", None, "Entries that this text never gives, special tokens aside."
    ),
    "unreachable_tokens": Column(
        "Unreachable", ",", None, "Entries whose own text, as one word, encodes to something else."
    ),
}


class Comparison(NamedTuple):
    folder: Path
    rows: list[Row]
    scored_on: str
    notices: list[str]

    @property
    def scores(self) -> list[Row]:
        return [{key: row[key] for key in row if key != "passage"} for row in self.rows]

    def cells(self, row: Row) -> list[str]:
        return [column.text(row[name]) for name, column in COLUMNS.items()]

    @property
    def table(self) -> list[dict[str, str]]:
        """Each row's cells by their headings, for the dashboard."""
        headings = ["Tokenizer", *(column.heading for column in COLUMNS.values())]
        rows = ([row["tokenizer"], *self.cells(row)] for row in self.rows)
        return [dict(zip(headings, row, strict=True)) for row in rows]

    @property
    def summary(self) -> list[str]:
        lines = [
            f"{name}: {size} entries, {bytes_} bytes a token, {tokens} tokens a word"
            for name, size, bytes_, tokens, *_ in (row.values() for row in self.table)
        ]
        return [*lines, self.scored_on]


def write_comparison(comparison: Comparison) -> None:
    import polars as pl

    from tokenizer_core.reporting import plots
    from tokenizer_core.reporting.pages import write_page

    types = {name: pl.Int64 if c.format == "," else pl.Float64 for name, c in COLUMNS.items()}
    table = pl.DataFrame(comparison.scores, schema_overrides=types, infer_schema_length=None)
    about = f'{{"format_version": {FORMAT_VERSION}}}'
    with atomic_path(comparison.folder / TABLE) as draft:
        table.write_parquet(draft, metadata={"tokmill": about})

    grown = table.filter(
        "trained", pl.col("algorithm").is_in(_SUBWORD), pl.col("bytes_per_token").is_not_null()
    )
    grown = grown.filter(pl.col("vocab_size").n_unique().over("algorithm") > 1)
    lines = grown.partition_by("algorithm")
    write_page(
        comparison.folder / PAGE,
        "compare.html",
        comparison=comparison,
        columns=COLUMNS,
        best={name: _best(comparison.rows, name) for name in COLUMNS},
        charts=[
            plots.by_size(
                {line["algorithm"][0]: line.select("vocab_size", name).rows() for line in lines},
                name.replace("_", " "),
            )
            for name in (("bytes_per_token", "boundary_precision") if lines else ())
        ],
    )


def _best(rows: list[Row], name: str) -> list[int]:
    """The rows to mark: none if all are equal."""
    column, is_count = COLUMNS[name], name in ("bytes_per_token", "tokens_per_word")
    values = {
        i: row[name]
        for i, row in enumerate(rows)
        if row[name] is not None and not (is_count and row["unknown_rate"])
    }
    if column.best is None or len({row[name] for row in rows}) < 2:
        return []
    return [i for i, value in values.items() if value == column.best(values.values())]
