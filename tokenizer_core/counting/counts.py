"""The frequency table: each word with its exact count."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl
import pyarrow as pa

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings, Texts, batches
from tokenizer_core.kernels.tallying import count_parts
from tokenizer_core.text.segmented import count_frame
from tokenizer_core.text.splitting import Splitter

_MERGE_BYTES = 1 << 24
_TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)


def add_counts(lexicon: Lexicon, words: Texts, counts: Array) -> None:
    for first, batch in batches(words, _MERGE_BYTES):
        strings = Strings.from_texts(batch)
        lexicon.add(strings, counts[first : first + strings.size])


def merge_counts(frame: pl.DataFrame) -> pl.DataFrame:
    """Sum the counts of each word, in order of first appearance."""
    lexicon = Lexicon()
    add_counts(lexicon, frame["word"], frame["count"].to_numpy())
    return count_frame(lexicon.words, lexicon.counts)


def rank(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.sort("count", descending=True, maintain_order=True)


def count_texts(parts: Iterable[Texts], splitter: Splitter, workers: int | None) -> pl.DataFrame:
    """The ranked frequency table of a corpus whose words need not be kept."""

    def count(texts: Texts, lexicon: Lexicon) -> None:
        for _, batch in batches(texts):
            lexicon.add_spans(*splitter.split(Strings.from_texts(batch))[:2])

    return count_frame(*count_parts(count, parts, workers))


def _columns(table: Any, name: str) -> tuple[pl.Series, pl.Series]:
    if isinstance(table, Mapping):
        words: Any = list(table)
        counts: Any = list(table.values())
    else:
        table = table.collect() if isinstance(table, pl.LazyFrame) else table
        names = list(getattr(table, "column_names", table.columns))
        if not {"word", "count"} <= set(names):
            raise TokmillError(
                f"{name}: needs the columns word and count, and has {names}. "
                "For texts, give their column alone."
            )
        words, counts = table["word"], table["count"]
    if isinstance(words, pl.Series):
        return words, counts
    words = pl.Series(Strings.from_texts(words).to_arrow())
    try:
        return words, pl.Series(counts)
    except (TypeError, OverflowError, pa.ArrowException):
        raise TokmillError(f"{name}: each count must be a whole number below 2**63.") from None


def checked_counts(table: Any, splitter: Splitter | None = None, name: str = "") -> pl.DataFrame:
    """A user's word/count table, normalised as the segmenter would, with twins summed."""
    name = name or "the count table"
    words, counts = _columns(table, name)
    if len(words) and not (counts.dtype.is_integer() and words.dtype.base_type() in _TEXT_TYPES):
        raise TokmillError(
            f"{name}: word must be text and count a whole number, not {words.dtype} and "
            f"{counts.dtype}."
        )
    words, counts = words.cast(pl.String), counts.cast(pl.Int128)
    faulty = (words.is_null() | counts.is_null() | (counts < 0)).arg_true()
    if len(faulty):
        raise TokmillError(f"{name}: row {faulty[0] + 1} lacks a word, or a count of 0 or more.")
    if counts.sum() >= 2**63:
        raise TokmillError(f"{name}: the counts add up to more than 2**63.")
    table = pl.DataFrame({"word": words, "count": counts.cast(pl.UInt64)})
    if splitter:
        normal = splitter.normalised(Strings.from_texts(words)).to_arrow()
        table = table.with_columns(word=pl.Series(normal)).filter(pl.col("word") != "")
    return merge_counts(table.filter(pl.col("count") > 0))
