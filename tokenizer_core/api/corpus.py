"""The stages in memory, for the Python calls. The flow runs the same `Recipe` on files."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Unpack

import numpy as np
import polars as pl
import pyarrow as pa

from tokenizer_core.algorithms.encoding.encoded import NO_ID, Encoded
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.recipe import Recipe, Trained
from tokenizer_core.algorithms.words.encoder import WordIds, gather, keep_chances
from tokenizer_core.api.segmenter import Segmenter
from tokenizer_core.api.vocab import Vocab
from tokenizer_core.corpus.reading import Part, Source, TextSource, places_of
from tokenizer_core.counting.counts import checked_counts, count_texts, rank
from tokenizer_core.errors import TokmillError, TokmillNotice
from tokenizer_core.formats.exporting import refuse_lost_export
from tokenizer_core.kernels.arrays import Array, Ids, Longs
from tokenizer_core.kernels.columns import is_table
from tokenizer_core.kernels.forking import refuse_if_forked
from tokenizer_core.kernels.hashing import document_seeds, hash_texts
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings, to_series
from tokenizer_core.kernels.threads import ordered_map, thread_count
from tokenizer_core.reading.documents import Documents
from tokenizer_core.settings.algorithms import SegmenterName
from tokenizer_core.settings.calls import refuse_changed, refuse_others, refuse_unread
from tokenizer_core.settings.keywords import (
    CountingKeywords,
    TrainingKeywords,
    VocabKeywords,
    shows_keywords,
)
from tokenizer_core.settings.reading import ReadingKeywords
from tokenizer_core.settings.run import SourceSettings
from tokenizer_core.text.segmented import PART_BYTES, Segmented, count_frame, segment
from tokenizer_core.text.splitting import Splitter, splitter_for


@dataclass
class IdCorpus:
    frequencies: pl.DataFrame
    table: pl.DataFrame  # The vocabulary: id, word, count.
    ids: pl.Series  # A list for each document.
    unknown_share: float  # Of the ids, those that are <unk>.
    dropped_share: float  # Of the words, those that stop lists and subsampling removed.
    _origins: list[Documents] = field(default_factory=list, repr=False)

    @cached_property
    def documents(self) -> pl.DataFrame:
        """For each list of ids: `dataset`, `source`, `row` from 1, and the kept fields."""
        refuse_if_forked()
        return pl.DataFrame(places_of(self._origins, len(self.ids)))

    @cached_property
    def vocab(self) -> Vocab:
        return Vocab.with_ids(self.table["word"], self.frequencies)

    def to_lists(self) -> list[list[int]]:
        return self.ids.to_list()

    def to_flat(self) -> Ids:
        return self.ids.explode(empty_as_null=False).to_numpy()


class _Part(NamedTuple):
    segmented: Segmented
    places: Array  # Of its distinct words, in the lexicon of the whole corpus.
    seeds: Longs | None  # For each document, if words are subsampled.


def _recipe(options: dict[str, Any], base: Model | None = None) -> Recipe[SourceSettings]:
    recipe = Recipe(SourceSettings.checked(**options), base)
    for notice in recipe.notices:
        warnings.warn(notice, TokmillNotice, stacklevel=3)
    return recipe


@shows_keywords(CountingKeywords)
def count_words(
    source: Source,
    segmenter: SegmenterName | Segmenter = "mixed",
    *,
    workers: int | None = None,
    **options: Unpack[CountingKeywords],
) -> pl.DataFrame:
    """`word` and `count`, by falling count and then by first appearance.

    The source is a list of Paths, or a column or list of texts.
    """
    refuse_others("count_words", options, CountingKeywords)
    if options.get("keep_fields"):
        raise TokmillError("keep_fields would do nothing: a frequency table keeps no documents.")
    if isinstance(segmenter, Segmenter):
        for name in options.keys() - ReadingKeywords.__annotations__.keys():
            raise TokmillError(f"{name} would do nothing here. Give it to the Segmenter.")
        return _count(source, SourceSettings.checked(**options), segmenter.splitter, workers)[0]
    recipe = _recipe({"segmenter": segmenter, **options})
    if is_table(source):
        cutting = "user_dict", "main_dict", "hmm", "added_tokens"
        refuse_changed(recipe.settings, cutting, "a count table's words are not cut again")
    return _count(source, recipe.settings, splitter_for(recipe.rules), workers)[0]


def _count(
    source: Source, settings: SourceSettings, splitter: Splitter, workers: int | None
) -> tuple[pl.DataFrame, Iterable[Strings] | None]:
    """The frequency table, and the normalised documents if there are any."""
    refuse_if_forked()
    if is_table(source):
        thread_count(workers)
        refuse_unread(settings, ReadingKeywords.__annotations__)
        return rank(checked_counts(source, splitter)), None
    texts = TextSource(source, settings, workers)
    corpus = (splitter.normalised(Strings.from_texts(part)) for part in texts)
    return count_texts(texts, splitter, workers), corpus


def train_in_memory(
    source: Source,
    options: dict[str, Any],
    base: Model | None,
    changes: list[str],
    workers: int | None,
) -> Trained:
    """`changes` says what is done to the base: extend, shrink or both."""
    refuse_others("Tokenizer.train", options, TrainingKeywords)
    if base:
        options = {"algorithm": base.algorithm, **options, **dict.fromkeys(changes, "given")}
    if isinstance(template := options.get("chat_template"), PathLike):
        options = options | {"chat_template": str(Path(template).absolute())}
    recipe = _recipe(options, base)
    recipe.check()
    refuse_lost_export(recipe)
    refuse_changed(recipe.settings, ["seed"], "training draws nothing at random")
    refuse_changed(recipe.settings, ["keep_fields"], "a tokenizer keeps no documents")
    if is_table(source) and recipe.settings.phrase_share:
        raise TokmillError("phrase_share needs text to train on, and a count table has none.")
    frequencies, corpus = _count(source, recipe.settings, splitter_for(recipe.rules), workers)
    total = int(frequencies["count"].sum())
    vocab = [recipe.vocab(frequencies).lazy()]  # Handed over, so that training can free it.
    del frequencies
    pa.default_memory_pool().release_unused()
    return recipe.train(vocab.pop(), total, corpus, workers)


@shows_keywords(VocabKeywords, algorithm="word")
def id_corpus(
    source: Source, *, workers: int | None = None, **options: Unpack[VocabKeywords]
) -> IdCorpus:
    """Segment, count and encode Paths or texts. The ids are those of a run's shards.

    Each text of a list, and each record of a table, has a list of ids, even an empty one.
    """
    refuse_others("id_corpus", options, VocabKeywords)
    refuse_if_forked()
    recipe = _recipe({"algorithm": "word", **options})
    settings, splitter = recipe.settings, splitter_for(recipe.rules)
    if not settings.traits.whole_words:
        raise TokmillError("id_corpus is for word and char. For subwords, use Tokenizer.train.")
    if not settings.subsample:
        refuse_changed(settings, ["seed"], "only subsample draws at random")

    def segment_part(part: Part) -> tuple[Segmented, Array, Longs | None]:
        texts, seeds = Strings.from_texts(part.texts), None
        if settings.subsample:
            seeds = document_seeds(settings.seed, hash_texts(texts), part.ordinals).view(np.int64)
        segmented = segment(splitter, texts, workers=1)
        return segmented, segmented.tally()[0], seeds

    parts, lexicon = [], Lexicon()
    origins: list[Documents] = []
    texts = TextSource(source, settings, workers, PART_BYTES // 2)
    for segmented, counts, seeds in ordered_map(segment_part, texts.parts(origins), workers):
        parts.append(_Part(segmented, lexicon.add(segmented.lexicon, counts), seeds))
    frequencies = rank(count_frame(lexicon.words, lexicon.counts))
    table = recipe.vocab(frequencies)
    stop_words, total = Strings.from_texts(recipe.stop_words), int(lexicon.counts.sum())
    vocabulary = WordIds(Strings.from_texts(table["word"]), stop_words, Vocab.unk)
    word_ids = vocabulary.look_up(lexicon.words)
    keep = keep_chances(table["count"].to_numpy(), total, settings.subsample)
    eos = settings.chosen_eos
    end_id = settings.reserved_tokens.index(eos) if eos else NO_ID

    def encode(part: _Part) -> Encoded:
        return gather(part.segmented, word_ids[part.places], end_id, keep, part.seeds)

    encoded = list(ordered_map(encode, parts, workers))
    no_documents = pl.Series([], dtype=pl.List(pl.UInt32))
    ids = to_series("ids", [part.to_arrow() for part in encoded] or [no_documents])
    kept = sum(len(part.ids) for part in encoded) - (len(ids) if eos else 0)
    unknown = sum(len(part.ids) - int(np.count_nonzero(part.ids)) for part in encoded)
    shares = unknown / max(kept, 1), (total - kept) / max(total, 1)
    return IdCorpus(frequencies, table, ids, *shares, origins)
