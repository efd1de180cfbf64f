"""A model's tables, and the ways from text or segmented words to its ids."""

import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array, Ids, Longs, Slab, scratch
from tokenizer_core.kernels.spans import first_spans, spans_between
from tokenizer_core.kernels.strings import BATCH_BYTES, Strings, Texts, batches, text_count
from tokenizer_core.kernels.threads import map_in_runs
from tokenizer_core.kernels.trie import build_trie
from tokenizer_core.models.bpe_tables import bpe_tables
from tokenizer_core.models.driver import Block, Fixed, encode_words, id_room
from tokenizer_core.models.encoded import NO_ID, Encoded, Sampling, frame
from tokenizer_core.models.model import Model
from tokenizer_core.models.nbest import sample_among_best
from tokenizer_core.models.spelling import Spelling
from tokenizer_core.models.unigram import unigram_tables
from tokenizer_core.models.whole_words import WordIds, gather, keep_chances
from tokenizer_core.models.word_cache import empty_cache, new_cache
from tokenizer_core.models.wordpiece import wordpiece_tables
from tokenizer_core.models.work import Work
from tokenizer_core.settings.tokenizing import WHOLE_WORD
from tokenizer_core.text.normalising import splice
from tokenizer_core.text.segmented import Segmented
from tokenizer_core.text.splitting import Words, matching_pass, splitter_for

NO_SEEDS = np.empty(0, np.int64)
_SUBWORD_TABLES: dict[str, Callable[[Spelling], Any]] = {
    "bpe": bpe_tables,
    "wordpiece": wordpiece_tables,
    "unigram": unigram_tables,
}


class Request(NamedTuple):
    """How to encode some documents. `seeds` has one for each, and is needed to sample."""

    begin_id: int = NO_ID
    end_id: int = NO_ID
    allow_special: bool = False
    sampling: Sampling | None = None
    seeds: Array = NO_SEEDS

    def from_row(self, first: int) -> "Request":
        return self._replace(seeds=self.seeds[first:])


def with_space_before(texts: Strings, wanted: Array) -> Strings:
    starts = texts.offsets[:-1][wanted]
    which = np.zeros(len(starts), np.int32)
    data, _ = splice(texts.data, starts << 32 | starts, Strings.from_bytes([b" "]), which)
    return Strings.of(data, texts.offsets + np.concatenate([[0], np.cumsum(wanted)]))


class Encoder:
    """Safe to use from several threads."""

    def __init__(self, model: Model, spelling: Spelling | None = None) -> None:
        self.model, self.spelling = model, spelling or Spelling(model)
        self.is_raw = model.rules.name == "raw"
        added = tuple(model.tokens[i] for i in model.added_ids)
        self.splitter = splitter_for(model.rules.model_copy(update={"whole": added}))
        verbatim = [model.tokens[i] for i in model.verbatim_ids]
        special = [model.tokens[i] for i in model.special_ids]
        self._before = {False: matching_pass(verbatim), True: matching_pass(verbatim + special)}

        normal = map(self.splitter.normaliser.text, added)
        self.fixed = Fixed(
            build_trie([*special, *normal, *verbatim]), np.array(model.fixed_ids, np.int32)
        )
        self._word_ids = WordIds.of(model) if model.algorithm in WHOLE_WORD else None
        self.tables: Any
        if self._word_ids:
            self.tables = self._word_ids.tables
        else:
            self.tables = _SUBWORD_TABLES[model.algorithm](self.spelling)
        self._thread = threading.local()

    @property
    def cache(self) -> Longs:
        """This thread's word cache."""
        if not hasattr(self._thread, "cache"):
            self._thread.cache = new_cache()
        return self._thread.cache

    def split(self, texts: Strings, allow_special: bool = False) -> Words:
        if self.is_raw:
            texts = with_space_before(texts, np.diff(texts.offsets) > 0)
        return self.splitter.split(texts, self._before[allow_special])

    def encode_words(self, words: Words, request: Request, slab: Slab | None = None) -> Encoded:
        room = id_room(len(words.data), len(words.spans)) + 2 * len(words.firsts)
        offsets = np.zeros(len(words.firsts), np.int64)
        ids = slab.room(room) if slab else scratch("ids", room, np.uint32)
        if request.begin_id == request.end_id == NO_ID:
            size = self._write_ids(words, request, ids, offsets)
        else:
            bare = scratch("bare ids", room, np.uint32)
            self._write_ids(words, request, bare, offsets)
            size = frame(bare, offsets, request.begin_id, request.end_id, ids)
        return Encoded(slab.take(size) if slab else ids[:size].copy(), offsets)

    def _write_ids(self, words: Words, request: Request, ids: Ids, offsets: Longs) -> int:
        data, spans, firsts, _ = words
        sampling, seeds = request.sampling, np.array(request.seeds[: len(firsts)]).view(np.int64)
        if sampling and self.model.algorithm == "unigram" and sampling.nbest_size >= 0:
            if sampling.nbest_size > 1:
                tables = self.tables, self.fixed
                return sample_among_best(*tables, words, seeds, sampling, ids, offsets)
            sampling = None
        work = Work.of(len(data), sampling and sampling.alpha)
        room = empty_cache() if sampling else self.cache, Block.of(len(data)), work
        return encode_words(
            self.tables, self.fixed, *room, data, spans, firsts, seeds, ids, offsets
        )

    def encode_texts(self, texts: Texts, request: Request, workers: int | None) -> list[Encoded]:
        def encode(batch: tuple[int, Texts]) -> Encoded:
            words = self.split(Strings.from_texts(batch[1]), request.allow_special)
            return self.encode_words(words, request.from_row(batch[0]), slab)

        self._check(request, text_count(texts))
        work = batches(texts)
        slab = Slab.for_batches(len(work), np.uint32)
        return map_in_runs(encode, work, workers)

    def encode_segmented(self, corpus: Segmented, request: Request, workers: int | None) -> Encoded:
        """The ids of non-empty documents, which the model's own training rules segmented."""
        self._check(request, len(corpus))
        if self._word_ids:
            seeds = np.array(request.seeds).view(np.int64) if len(request.seeds) else None
            word_ids = self._word_ids.look_up(corpus.lexicon)
            return gather(corpus, word_ids, request.end_id, self._keep_chances, seeds)

        def encode(batch: tuple[int, Segmented]) -> Encoded:
            return self.encode_words(self._words_of(batch[1]), request.from_row(batch[0]))

        return Encoded.concatenate(map_in_runs(encode, corpus.batches(BATCH_BYTES // 4), workers))

    def _words_of(self, corpus: Segmented) -> Words:
        if self.model.rules.name in ("pattern", "raw"):
            texts = corpus.joined()  # Training may have cut it finer than encoding does.
            if self.is_raw:
                texts = with_space_before(texts, np.ones(texts.size, np.bool_))
            return self.splitter.split(texts, normal=True)
        words = self.as_words(corpus.lexicon.take(corpus.references))
        return words._replace(firsts=words.firsts[corpus.firsts])

    def as_words(self, words: Strings) -> Words:
        """Strings that are already words, each as a document of its own."""
        spans = spans_between(words.offsets)
        if not self.splitter.whole_passes:
            return Words(words.data, spans, np.arange(len(words.offsets)))
        spans = self.splitter.whole_passes[0](words.data, spans)
        return Words(words.data, spans, first_spans(spans, words.offsets))

    @cached_property
    def _keep_chances(self) -> Array:
        return keep_chances(self.model.counts, self.model.total_count, self.model.subsample)

    def _check(self, request: Request, documents: int) -> None:
        algorithm = self.model.algorithm
        if (request.sampling or len(request.seeds)) and len(request.seeds) < documents:
            raise TokmillError("sampling needs a seed for each document.")
        if request.sampling and algorithm not in ("bpe", "unigram"):
            raise TokmillError(f"sampling is for bpe and unigram, and this model is {algorithm}.")
        most = 1 if algorithm == "bpe" else 1e6
        if request.sampling and not 0 <= request.sampling.alpha <= most:
            raise TokmillError(f"alpha must be between 0 and {most:,.0f} for {algorithm}.")
