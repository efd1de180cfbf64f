"""The weighted words that training reads, cut to length and fitted to the memory budget."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import polars as pl

from tokenizer_core.algorithms.budget import cell_budget
from tokenizer_core.algorithms.encoding.encoder import with_space_before
from tokenizer_core.algorithms.interface import Training
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array, Longs, joined_offsets
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.spans import WHOLE
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.tallying import by_falling_count
from tokenizer_core.text.normalising import Normaliser
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.splitting import Splitter, splitter_for

LONGEST_WORD = 8192  # Bytes. A longer word is trained on in parts.
MAX_TOTAL = 2**62


class WeightedWords(NamedTuple):
    words: Strings
    counts: Longs

    @staticmethod
    def concatenate(parts: Iterable[WeightedWords]) -> WeightedWords:
        words, counts = zip(*parts, strict=True)
        data = np.concatenate([part.data for part in words])
        offsets = joined_offsets([part.offsets for part in words])
        return WeightedWords(Strings.of(data, offsets), np.concatenate(counts))

    @property
    def text_bytes(self) -> float:
        return float(np.diff(self.words.offsets) @ self.counts.astype(float))

    def by_count(self) -> WeightedWords:
        """The engine keeps one count for each run of equal ones, so it likes them sorted."""
        order = by_falling_count(self.counts)
        return WeightedWords(self.words.take(order), self.counts[order])

    def select(self, wanted: Array) -> WeightedWords:
        if wanted.all():
            return self
        return WeightedWords(
            self.words.take(np.flatnonzero(wanted).astype(np.int32)), self.counts[wanted]
        )

    def cut_to_length(self) -> WeightedWords:
        data, offsets = self.words
        long = np.flatnonzero(np.diff(offsets) > LONGEST_WORD)
        if not len(long):
            return self
        step = LONGEST_WORD - 3
        cuts = np.concatenate([np.arange(offsets[w] + step, offsets[w + 1], step) for w in long])
        for _ in range(3):
            cuts -= data[cuts] & 0xC0 == 0x80
        return self.cut_at(cuts)

    def cut_after_lines(self) -> WeightedWords:
        """Wherever anything else follows a line end."""
        data, offsets = self.words
        is_end = (data == ord("\n")) | (data == ord("\r"))
        cuts = np.flatnonzero(is_end[:-1] & ~is_end[1:]) + 1
        return self.cut_at(np.setdiff1d(cuts[cuts < offsets[-1]], offsets))

    def cut_at(self, cuts: Longs) -> WeightedWords:
        """Each part has its word's count. The cuts are places in the data, inside words."""
        data, offsets = self.words
        owners = np.searchsorted(offsets, cuts)
        words = Strings.of(data, np.insert(offsets, owners, cuts))
        return WeightedWords(words, np.insert(self.counts, owners, self.counts[owners - 1]))


def split_again(splitter: Splitter, words: WeightedWords) -> WeightedWords:
    """Each word's parts take its count. Added tokens are left out."""
    data, spans, word_offsets, _ = splitter.split(words.words)
    counts, ordinary = words.counts.repeat(np.diff(word_offsets)), spans & WHOLE == 0
    lexicon = Lexicon()
    lexicon.add_spans(data, spans[ordinary], counts[ordinary])
    return WeightedWords(lexicon.words, lexicon.counts).by_count().cut_to_length()


def _words_within(table: pl.LazyFrame, budget: int) -> tuple[WeightedWords, float]:
    """The commonest words that fit so many cells, and the share of the text that was left out.

    Of the words at the lowest count that still fits, an even sample is kept.
    """
    table = table.select("word", "count").filter(pl.col("count") > 0, pl.col("word") != "")
    sizes = pl.col("word").str.len_bytes().cast(pl.Int64)
    by_count = (
        table.group_by("count")
        .agg(cells=(sizes + 2).sum(), size=sizes.sum())
        .sort("count", descending=True)
        .collect(engine="streaming")
    )
    counts, cells, size = (column.to_numpy() for column in by_count)
    if counts.astype(float) @ cells >= MAX_TOTAL:
        raise TokmillError("the counts are too large: times the words' lengths, they pass 2**62.")
    fitting = int(np.searchsorted(np.cumsum(cells), budget, side="right"))
    if fitting == len(counts):
        return _from_frame(table.collect()), 0.0

    edge, share = int(counts[fitting]), (budget - cells[:fitting].sum()) / cells[fitting]
    parts, seen = [], 0
    for frame in table.filter(pl.col("count") >= edge).collect_batches():
        part = _from_frame(frame)
        at_edge = part.counts == edge
        ordinals = seen + np.cumsum(at_edge)
        seen += int(at_edge.sum())
        sampled = np.floor(ordinals * share) > np.floor((ordinals - 1) * share)
        parts.append(part.select(~at_edge | sampled))
    kept = WeightedWords.concatenate(parts)
    return kept, max(1 - kept.text_bytes / float(counts.astype(float) @ size), 1e-12)


def _from_frame(frame: pl.DataFrame) -> WeightedWords:
    counts = frame["count"].to_numpy().astype(np.int64)
    return WeightedWords(Strings.from_texts(frame["word"]), counts).cut_to_length()


def training_words(training: Training) -> WeightedWords:
    """The vocab table's words, as the model will meet them."""
    settings = training.settings
    words, dropped = _words_within(training.take_vocab(), cell_budget(settings.memory))
    if dropped:
        training.notices.append(
            f"To fit --memory {settings.memory}, training left out the rarest words: "
            f"{dropped:.2%} of the text."
        )
    if settings.added_tokens:
        added, normal = Lexicon(), Normaliser(training.rules.steps).text
        added.add(Strings.from_texts(list(map(normal, settings.added_tokens))))
        words = words.select(added.find(words.words) < 0)
    if training.rules.name == "raw":  # As encoding does to a text's first word.
        unspaced = words.words.data[words.words.offsets[:-1]] != ord(" ")
        words = words._replace(words=with_space_before(words.words, unspaced))
    if settings.single_digits or settings.space_runs:
        words = _finer(words, settings.single_digits)
    return words


def _finer(words: WeightedWords, single_digits: bool) -> WeightedWords:
    """As Llama was trained: a run of spaces leaves only its last one to the word after it."""
    data, offsets = words.words
    blank = data == ord(" ")
    cuts = np.flatnonzero(blank[:-2] & blank[1:-1] & ~blank[2:]) + 1
    rules = Rules(name="raw", joined_to_space=" ", single_digits=single_digits)
    return split_again(splitter_for(rules), words.cut_at(np.setdiff1d(cuts, offsets)))
