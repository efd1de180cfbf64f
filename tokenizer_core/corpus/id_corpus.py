"""A corpus as word or character ids, in one call."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tokenizer_core.corpus.counting import rank
from tokenizer_core.corpus.texts import TextSource, source_settings
from tokenizer_core.corpus.vocab import Vocab, stop_words_of, vocab_table
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array, Ids, Longs
from tokenizer_core.kernels.hashing import document_seeds, hash_texts
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings, Texts, to_series
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.models.encoded import NO_ID, Encoded
from tokenizer_core.models.whole_words import WordIds, gather, keep_chances
from tokenizer_core.settings.tokenizing import WHOLE_WORD
from tokenizer_core.text.dictionary import rules_of
from tokenizer_core.text.segmented import Segmented, count_frame
from tokenizer_core.text.segmenter import PART_BYTES, Segmenter


@dataclass
class IdCorpus:
    frequencies: pl.DataFrame
    table: pl.DataFrame  # The vocabulary: id, word, count.
    ids: pl.Series  # A list for each document.
    unknown_share: float  # Of the ids, those that are <unk>.
    dropped_share: float  # Of the words, those that stop lists and subsampling removed.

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


def id_corpus(source: Any, *, workers: int | None = None, **options: Any) -> IdCorpus:
    """Segment, count and encode Paths or texts. The ids are those of a run's shards."""
    settings = source_settings({"algorithm": "word", **options})
    if settings.algorithm not in WHOLE_WORD:
        raise TokmillError("id_corpus is for word and char. For subwords, use Tokenizer.train.")
    segmenter = Segmenter.from_rules(rules_of(settings))

    def segment(numbered: tuple[Texts, Longs]) -> tuple[Segmented, Array, Longs | None]:
        part, ordinals = numbered
        texts, seeds = Strings.from_texts(part), None
        if settings.subsample:
            seeds = document_seeds(settings.seed, hash_texts(texts), ordinals).view(np.int64)
        segmented = segmenter.segment(texts, workers=1)
        return segmented, segmented.tally()[0], seeds

    parts, lexicon = [], Lexicon()
    texts = TextSource(source, settings, workers, PART_BYTES // 2)
    for segmented, counts, seeds in ordered_map(segment, texts.numbered(), workers):
        parts.append(_Part(segmented, lexicon.add(segmented.lexicon, counts), seeds))
    frequencies = rank(count_frame(lexicon.words, lexicon.counts))
    table = vocab_table(frequencies, settings)
    stop_words, total = Strings.from_texts(stop_words_of(settings)), int(lexicon.counts.sum())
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
    return IdCorpus(frequencies, table, ids, unknown / max(kept, 1), (total - kept) / max(total, 1))
