"""A corpus as word or character ids, in one call."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from tokenizer_core.corpus.counting import rank
from tokenizer_core.corpus.texts import TextSource, source_settings
from tokenizer_core.corpus.vocab import Vocab, stop_words_of, vocab_table
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Ids
from tokenizer_core.kernels.hashing import document_seeds, hash_texts
from tokenizer_core.kernels.lexicon import Lexicon
from tokenizer_core.kernels.strings import Strings, to_series
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.models.encoded import Encoded
from tokenizer_core.models.encoder import NO_ID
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


def id_corpus(source: Any, *, workers: int | None = None, **options: Any) -> IdCorpus:
    """Segment, count and encode Paths or texts. The ids are those of a run's shards."""
    settings = source_settings({"algorithm": "word", **options})
    if settings.algorithm not in WHOLE_WORD:
        raise TokmillError("id_corpus is for word and char. For subwords, use Tokenizer.train.")
    segmenter = Segmenter.from_rules(rules_of(settings))

    def segment(part: tuple[Any, Any]) -> tuple[Segmented, Any, Any]:
        texts, seeds = Strings.from_texts(part[0]), None
        if settings.subsample:
            seeds = document_seeds(settings.seed, hash_texts(texts), part[1]).view(np.int64)
        segmented = segmenter.segment(texts, workers=1)
        return segmented, segmented.tally()[0], seeds

    parts, lexicon = [], Lexicon()
    for segmented, counts, seeds in ordered_map(
        segment, TextSource(source, settings, workers, PART_BYTES // 2).numbered(), workers
    ):
        parts.append((segmented, lexicon.add(segmented.lexicon, counts), seeds))
    frequencies = rank(count_frame(lexicon.words, lexicon.counts))
    table = vocab_table(frequencies, settings)
    stop_words, total = Strings.from_texts(stop_words_of(settings)), int(lexicon.counts.sum())
    word_ids = WordIds(Strings.from_texts(table["word"]), stop_words, Vocab.unk).look_up(
        lexicon.words
    )
    keep = keep_chances(table["count"].to_numpy(), total, settings.subsample)
    eos = settings.chosen_eos
    end_id = settings.reserved_tokens.index(eos) if eos else NO_ID

    def encode(part: tuple[Segmented, Any, Any]) -> Encoded:
        return gather(part[0], word_ids[part[1]], end_id, keep, part[2])

    encoded = list(ordered_map(encode, parts, workers))
    ids = to_series(
        "ids", [part.to_arrow() for part in encoded] or [pl.Series([], dtype=pl.List(pl.UInt32))]
    )
    kept = sum(len(part.ids) for part in encoded) - (len(ids) if eos else 0)
    unknown = sum(len(part.ids) - int(np.count_nonzero(part.ids)) for part in encoded)
    return IdCorpus(frequencies, table, ids, unknown / max(kept, 1), (total - kept) / max(total, 1))
