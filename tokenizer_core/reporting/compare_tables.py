"""A comparison's columns, and its scores as the cells that the page and the terminal show."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal, NamedTuple

Row = dict[str, Any]


class Column(NamedTuple):
    heading: str
    format: str
    better: Literal["lower", "higher", "neither"]
    meaning: str

    def text(self, value: float | None) -> str:
        return "-" if value is None else format(value, self.format)


COLUMNS = {
    "vocab_size": Column(
        "Size", ",", "neither", "Entries in the vocabulary, special tokens included."
    ),
    "bits_per_byte": Column(
        "Bits /byte",
        ".3f",
        "lower",
        "What the exact text costs under a Kneser-Ney bigram model of the ids, lost bits included.",
    ),
    "lost_bits_per_byte": Column(
        "Lost bits",
        ".3f",
        "lower",
        "The bits per byte that pay for what the ids lose: spaces, case, unknown or dropped words.",
    ),
    "bytes_per_token": Column(
        "Bytes /token", ".3f", "higher", "Bytes of UTF-8 over tokens. Losing text flatters it."
    ),
    "tokens_per_word": Column(
        "Tokens /word", ".3f", "lower", "Tokens over the words that the words segmenter finds."
    ),
    "boundary_precision": Column(
        "Boundary precision", ".3f", "higher", "The share of token ends that are word ends."
    ),
    "boundary_recall": Column(
        "Boundary recall", ".3f", "higher", "The share of word ends that are token ends."
    ),
    "unknown_rate": Column(
        "Unknown", ".2%", "lower", "The share of tokens that are the unknown token."
    ),
    "byte_fallback_rate": Column(
        "Byte fallback",
        ".2%",
        "lower",
        "The share of tokens that are fallback bytes, or hold part of a character.",
    ),
    "renyi_efficiency": Column(
        "Rényi efficiency",
        ".3f",
        "higher",
        "How evenly tokens are used: entropy of order 2.5 over the logarithm of the size.",
    ),
    "unused_tokens": Column(
        "Unused", ",", "lower", "Entries that this text never gives, special tokens aside."
    ),
    "unreachable_tokens": Column(
        "Unreachable",
        ",",
        "lower",
        "Entries whose own text, as one word, encodes to something else.",
    ),
}
BOUNDARIES = ("boundary_precision", "boundary_recall")
# Only what the recommendation goes by is marked. In so many columns, each would be best at one.
_MARKED = {"bits_per_byte": min, "bytes_per_token": max}


class Cell(NamedTuple):
    text: str
    is_best: bool


class Line(NamedTuple):
    name: str
    cells: list[Cell]


class Table(NamedTuple):
    columns: list[Column]
    rows: list[Line]


def table_of(rows: Iterable[Row], rivals: Collection[str]) -> Table:
    """The scores that the rows have. Only `rivals` can be best, and none is if all are equal."""
    rows = [row | dict.fromkeys(BOUNDARIES) if row.get("own_words") else row for row in rows]
    columns = {key: column for key, column in COLUMNS.items() if key in rows[0]}
    best = {}
    for key, pick in _MARKED.items():
        values = {row[key] for row in rows if row["name"] in rivals} - {None}
        best[key] = pick(values) if len(values) > 1 else None

    def cell(row: Mapping[str, Any], key: str) -> Cell:
        is_best = row["name"] in rivals and row[key] is not None and row[key] == best.get(key)
        return Cell(columns[key].text(row[key]), is_best)

    lines = [Line(row["name"], [cell(row, key) for key in columns]) for row in rows]
    return Table(list(columns.values()), lines)
