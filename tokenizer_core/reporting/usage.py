"""How often a run uses each token, from a bounded sample of its shards or of its count table."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
lazy import polars as pl

from tokenizer_core.formats.shards.parquet import parquet_parts
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.runs.shards import Shards, parquet_files
lazy from tokenizer_core.formats.loading import AnyTokenizer

MOST_IDS = 2**21
MOST_WORDS = 50_000
_PLACES = 32
_PASSAGES = 5
_PASSAGE_TOKENS = 70


class TokenUses(NamedTuple):
    """`words` is how many of the most frequent were encoded, or 0 if ids came from the shards."""

    uses: Array
    passages: list[list[int]]
    words: int


def _spread[T](items: Sequence[T], count: int) -> list[T]:
    count = min(count, len(items))
    return [items[(2 * i + 1) * len(items) // (2 * count)] for i in range(count)]


def usage_in_shards(folder: Path, vocab_size: int) -> TokenUses:
    """Opening every shard would take longer as the corpus grows."""
    files = [path for split in parquet_files(folder).values() for path in split]
    found = parquet_parts(_spread(files, _PLACES))[1] if files else Shards(folder, "train").parts
    parts = [part for part in found if part.ids]
    chosen = _spread(parts, _PLACES)
    is_small = sum(part.ids for part in chosen) <= MOST_IDS
    counted: list[Array] = [np.zeros(0, np.int64)]
    passages = []
    for part in chosen:
        ids, ends = part.load()
        stretch = len(ids) if is_small else MOST_IDS // _PLACES
        starts = _spread(range(0, len(ids), stretch), _PLACES // len(chosen))
        counted += [ids[start : start + stretch] for start in starts]
        for document in _spread(range(len(ends)), _PASSAGES):
            start = ends[document - 1] if document else 0
            passages.append(ids[start : min(ends[document], start + _PASSAGE_TOKENS)].tolist())
    uses = np.bincount(np.concatenate(counted), minlength=vocab_size)
    passages = _spread([passage for passage in passages if passage], _PASSAGES)
    return TokenUses(uses, passages, words=0)


def usage_in_counts(frequencies: Path, tokenizer: AnyTokenizer) -> TokenUses:
    """For a run that has no shards: its most frequent words, each encoded alone."""
    table = pl.read_parquet(frequencies, n_rows=MOST_WORDS, glob=False)
    ids, offsets = tokenizer.encode_texts(table["word"])
    weights = np.repeat(table["count"].to_numpy().astype(np.float64), np.diff(offsets))
    uses = np.bincount(ids, weights, tokenizer.vocab_size)
    shown = _spread(range(len(table)), _PASSAGE_TOKENS // 2)
    passage = [i for word in shown for i in ids[offsets[word] : offsets[word + 1]][:8].tolist()]
    return TokenUses(uses, [passage], len(table))
