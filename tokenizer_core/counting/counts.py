"""The frequency table: each word with its exact count."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from tokenizer_core.counting.document_counts import DocumentCounts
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
    """Sum the counts of each word, in order of first appearance.

    One document may hold two rows' words, so a word that has several rows gets null `documents`.
    """
    lexicon = Lexicon()
    add_counts(lexicon, frame["word"], frame["count"].to_numpy())
    merged = count_frame(lexicon.words, lexicon.counts)
    if "documents" not in frame.columns:
        return merged
    known = pl.when(pl.col("word").is_unique()).then("documents")
    return merged.hstack(frame.select(known.filter(pl.col("word").is_first_distinct())))


def rank(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.sort("count", descending=True, maintain_order=True)


def count_texts(
    parts: Iterable[Texts], splitter: Splitter, workers: int | None, with_documents: bool = False
) -> pl.DataFrame:
    """The ranked frequency table of a corpus whose words need not be kept."""
    documents = defaultdict[Lexicon, DocumentCounts](DocumentCounts)  # A thread has one lexicon.

    def count(texts: Texts, lexicon: Lexicon) -> None:
        for _, batch in batches(texts):
            data, spans, word_offsets, _ = splitter.split(Strings.from_texts(batch))
            references = lexicon.add_spans(data, spans)
            if with_documents:
                documents[lexicon].add(references, word_offsets, lexicon.size)

    words, counts = count_parts(count, parts, workers)
    if not with_documents:
        return count_frame(words, counts)
    each = (some.of(lexicon.find(words)) for lexicon, some in documents.items())
    total = sum(each, np.zeros_like(counts))
    return count_frame(words, counts).with_columns(documents=total.astype(np.uint64))


def _column_names(table: Any) -> list[str]:
    return list(getattr(table, "column_names", table.columns))


def _columns(table: Any, name: str) -> tuple[pl.Series, pl.Series]:
    if isinstance(table, Mapping):
        words: Any = list(table)
        counts: Any = list(table.values())
    else:
        names = _column_names(table)
        if not {"word", "count"} <= set(names):
            raise TokmillError(
                f"{name}: needs the columns word and count, and has {names}. "
                "For texts, give their column alone, or name it with text_field."
            )
        words, counts = table["word"], table["count"]
    if isinstance(words, pl.Series):
        return words, counts
    words = pl.Series(Strings.from_texts(words).to_arrow())
    try:
        return words, pl.Series(counts)
    except TypeError, OverflowError, pa.ArrowException:
        raise TokmillError(f"{name}: each count must be a whole number below 2**63.") from None


def _documents_in(table: Any) -> pl.Series | None:
    """A column of that name that holds something else than whole numbers is the user's own."""
    if isinstance(table, Mapping) or "documents" not in _column_names(table):
        return None
    try:
        column = pl.Series("documents", table["documents"])
    except TypeError, ValueError, pa.ArrowException:
        return None
    return column.cast(pl.UInt64, strict=False) if column.dtype.is_integer() else None


def checked_counts(table: Any, splitter: Splitter | None = None, name: str = "") -> pl.DataFrame:
    """A user's word/count table, normalised as the segmenter would, with equal words summed.

    It keeps the column `documents`, if it has one.
    """
    name = name or "the count table"
    table = table.collect() if isinstance(table, pl.LazyFrame) else table
    documents = _documents_in(table)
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
    if documents is not None:
        table = table.with_columns(documents)
    if splitter:
        normal = splitter.normalised(Strings.from_texts(words)).to_arrow()
        table = table.with_columns(word=pl.Series(normal)).filter(pl.col("word") != "")
    return merge_counts(table.filter(pl.col("count") > 0))
