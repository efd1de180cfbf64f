"""A bounded, repeatable sample of documents."""

from collections import Counter
from collections.abc import Iterable, Iterator

import polars as pl

from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.hashing import document_seeds
from tokenizer_core.kernels.strings import Texts

_SCHEMA = {"draw": pl.UInt64, "text": pl.String, "dataset": pl.String}
_EVEN_SHARE = 0.25  # Of a sample, divided evenly, so that a small dataset has enough to score on.
_BYTES = pl.col("text").str.len_bytes().cast(pl.Int64)


def with_draws(texts: Texts, hashes: Array, ordinals: Array, seed: int) -> pl.DataFrame:
    draws = document_seeds(seed, hashes, ordinals)
    return pl.DataFrame({"draw": draws, "text": pl.Series(texts)}).with_columns(dataset=pl.lit(""))


def sample(frames: Iterable[pl.DataFrame], size: int, of_each: int = 0) -> pl.DataFrame:
    """The documents with the lowest draws, until they fill `size` bytes and `of_each` a dataset.

    A sample of samples equals a sample of all, so chunks may be sampled apart.
    """
    kept, before = pl.DataFrame(schema=_SCHEMA), _BYTES.cum_sum() - _BYTES
    for frame in frames:
        kept = pl.concat([kept, frame]).sort("draw", maintain_order=True)
        kept = kept.filter((before < size) | (before.over("dataset") < of_each))
    return kept


def sample_of_datasets(frames: Iterable[pl.DataFrame], size: int, datasets: int) -> pl.DataFrame:
    """At most `size` bytes. Each dataset has its even part, and the rest goes by their sizes."""
    totals, even = Counter[str](), max(int(size * _EVEN_SHARE / datasets), 1)

    def measured() -> Iterator[pl.DataFrame]:
        for frame in frames:
            totals.update(dict(frame.group_by("dataset").agg(_BYTES.sum()).rows()))
            yield frame

    # Twice as much is drawn, so that chance leaves no dataset short of its part.
    drawn = sample(measured(), 2 * size, 2 * even)
    assured = sum(min(total, even) for total in totals.values())
    parts = [pl.DataFrame(schema=_SCHEMA)]
    for name, total in sorted(totals.items()):
        rest = max(total - even, 0) * (size - assured) // max(totals.total() - assured, 1)
        own = sample([drawn.filter(dataset=name)], even + rest)
        parts.append(own.with_columns(cut_to(own["text"], even + rest)).filter(_BYTES > 0))
    return pl.concat(parts)


def cut_to(texts: pl.Series, size: int) -> pl.Series:
    """A sample's texts, with the last one shortened so that they hold at most `size` bytes."""
    room = size - int(texts[:-1].str.len_bytes().sum())
    last = [text.encode()[:room].decode(errors="ignore") for text in texts[-1:]]
    return pl.concat([texts[:-1], pl.Series(texts.name, last, pl.String)])
