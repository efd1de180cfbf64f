"""A model's tables, and the ways from text or segmented words to its ids."""

import threading
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tokenizer_core.algorithms.encoding.driver import Fixed, Lookups, encode_words, id_room
from tokenizer_core.algorithms.encoding.encoded import (
    ID_SLACK,
    NO_ID,
    Encoded,
    Sampling,
    any_marked,
    frame,
    from_known_words,
)
from tokenizer_core.algorithms.encoding.word_cache import empty_cache, new_cache
from tokenizer_core.algorithms.encoding.workspace import Workspace
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array, Floats, Ids, Longs, Slab, read_only, scratch
from tokenizer_core.kernels.pinning import pinned
from tokenizer_core.kernels.spans import find_word_offsets, spans_between
from tokenizer_core.kernels.strings import BATCH_BYTES, Strings, Texts, batches, text_count
from tokenizer_core.kernels.threads import map_in_runs
from tokenizer_core.kernels.trie import build_trie
from tokenizer_core.text.matching import LSTRIP, RSTRIP, SINGLE_WORD
from tokenizer_core.text.passes import Pass
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.segmented import Segmented
from tokenizer_core.text.splitting import (
    ShortSplitter,
    Splitter,
    Words,
    matching_pass,
    spaces_at,
    splitter_for,
)

NO_SEEDS = np.empty(0, np.int64)
_LEAST_HAN_BYTE = 0xE3  # That a Han character can start with.
_MOSTLY_HAN = 0.01  # With this share of the lexicon, hardly a batch is without any.
_FLAG_BITS = {"lstrip": LSTRIP, "rstrip": RSTRIP, "single_word": SINGLE_WORD}


class _Match(NamedTuple):
    """How an added or special token is found."""

    text: str
    flags: int
    is_late: bool  # In the normalised text.


class Request(NamedTuple):
    """How to encode some documents. `seeds` has one for each, and is needed to sample."""

    begin_id: int = NO_ID
    end_id: int = NO_ID
    allow_special: bool = False
    sampling: Sampling | None = None
    seeds: Array = NO_SEEDS

    def seeds_for(self, words: Words) -> Longs:
        return np.array(self.seeds[: len(words.word_offsets)]).view(np.int64)

    def from_row(self, first: int) -> Request:
        return self._replace(seeds=self.seeds[first:])


def with_space_before(texts: Strings, wanted: Array) -> Strings:
    data, _ = spaces_at(texts.data, texts.offsets[:-1][wanted])
    return Strings.of(data, texts.offsets + np.concatenate([[0], np.cumsum(wanted)]))


class Encoder(ABC):
    """Safe to use from several threads. Each algorithm has a subclass that builds its tables."""

    def __init__(self, spelling: Spelling) -> None:
        model = self.model = spelling.model
        self.spelling = spelling
        self.is_raw = model.rules.chosen_space_before == "text"  # The splitter does not add that.
        self.splitter, self._before = self._splitting([])
        normal = self.splitter.normaliser.text
        texts = [
            normal(text) if is_late else text
            for text, _, is_late in map(self._match, model.fixed_ids)
        ]
        self.fixed = Fixed(build_trie(texts), np.array(model.fixed_ids, np.int32))
        self.tables = self._build_tables()
        self._thread = threading.local()

    @cached_property
    def _added(self) -> set[int]:
        return set(self.model.added_ids)

    def _match(self, token_id: int) -> _Match:
        token = self.model.tokens[token_id]
        flags = self.model.matching.get(token, ())
        bits = sum(bit for flag, bit in _FLAG_BITS.items() if flag in flags) if flags else 0
        is_late = token_id in self._added or "normalized" in flags
        return _Match(" " + token if "spaced" in flags else token, bits, is_late)

    def _splitting(self, special_ids: list[int]) -> tuple[Splitter, list[Pass]]:
        """The splitter, and the passes over the original text that come before it."""
        model = self.model
        matches = list(map(self._match, (*model.added_ids, *model.verbatim_ids, *special_ids)))
        late = [match for match in matches if match.is_late]
        early = [match for match in matches if not match.is_late]
        rules = model.rules.model_copy(update={"whole": tuple(match.text for match in late)})
        return (
            splitter_for(rules, tuple(match.flags for match in late)),
            matching_pass([match.text for match in early], [match.flags for match in early]),
        )

    @cached_property
    def _splitting_special(self) -> tuple[Splitter, list[Pass]]:
        return self._splitting(self.model.special_ids)

    @abstractmethod
    def _build_tables(self) -> Any:
        """A named tuple, for whose class a function is registered with `encodes_words_for`."""

    def nbest(self, text: Strings, n: int) -> tuple[Encoded, Floats]:
        """One text's best segmentations, and each one's share of the likelihood of all."""
        raise TokmillError(f"nbest is for unigram, and this model is {self.model.algorithm}.")

    @property
    def cache(self) -> Longs:
        """This thread's word cache."""
        if not hasattr(self._thread, "cache"):
            self._thread.cache = new_cache()
        return self._thread.cache

    def split(self, texts: Strings, allow_special: bool = False) -> Words:
        if self.is_raw:
            texts = with_space_before(texts, np.diff(texts.offsets) > 0)
        splitter, before = (
            self._splitting_special if allow_special else (self.splitter, self._before)
        )
        return splitter.split(texts, before)

    def encode_words(self, words: Words, request: Request, slab: Slab | None = None) -> Encoded:
        room = id_room(len(words.data), len(words.spans)) + 2 * len(words.word_offsets)
        offsets = np.zeros(len(words.word_offsets), np.int64)
        ids = slab.room(room) if slab else scratch("ids", room, np.uint32)
        if request.begin_id == request.end_id == NO_ID:
            size = self._write_ids(words, request, ids, offsets)
        else:
            bare = scratch("bare ids", room, np.uint32)
            self._write_ids(words, request, bare, offsets)
            size = frame(bare, offsets, request.begin_id, request.end_id, ids)
        return Encoded(slab.take(size) if slab else ids[:size].copy(), offsets)

    def _write_ids(self, words: Words, request: Request, ids: Ids, offsets: Longs) -> int:
        data, spans, word_offsets, _ = words
        sampling, seeds = request.sampling, request.seeds_for(words)
        work = Workspace.of(len(data), sampling and sampling.alpha)
        room = empty_cache() if sampling else self.cache, Lookups.of(len(data)), work
        return encode_words(
            self.tables, self.fixed, *room, data, spans, word_offsets, seeds, ids, offsets
        )

    def encode_texts(self, texts: Texts, request: Request, workers: int | None) -> list[Encoded]:
        def encode(batch: tuple[int, Texts]) -> Encoded:
            words = self.split(Strings.from_texts(batch[1]), request.allow_special)
            return self.encode_words(words, request.from_row(batch[0]), slab)

        self._check(request, text_count(texts))
        work = batches(texts, BATCH_BYTES if workers == 1 else None)
        slab = Slab.for_batches(len(work), np.uint32)
        return map_in_runs(encode, work, workers)

    def encode_segmented(
        self, corpus: Segmented, rules: Rules | None, request: Request, workers: int | None
    ) -> Encoded:
        """The ids of non-empty documents, which the model's own training `rules` segmented.

        Where those cut as encoding does, each distinct word is encoded once.
        """
        self._check(request, len(corpus))
        lexicon, by_word = corpus.lexicon, None
        maybe_han = lexicon.data[lexicon.offsets[:-1]] >= _LEAST_HAN_BYTE
        has_little_han = np.count_nonzero(maybe_han) < _MOSTLY_HAN * lexicon.size
        if has_little_han and not request.sampling and self._cuts_as(rules):
            ids, offsets = self.encode_words(self.as_words(lexicon), Request())
            by_word = Encoded(np.pad(ids, (0, ID_SLACK)), offsets)

        def encode(batch: tuple[int, Segmented]) -> Encoded:
            first, part = batch
            if by_word and not any_marked(maybe_han, read_only(part.references)):
                return from_known_words(by_word, part.references, part.word_offsets, *request[:2])
            return self.encode_words(self._words_of(part), request.from_row(first))

        return Encoded.concatenate(map_in_runs(encode, corpus.batches(BATCH_BYTES // 4), workers))

    def _cuts_as(self, rules: Rules | None) -> bool:
        """Whether these rules give this model's own pieces, in text with no Han."""
        model = self.model
        added = {model.tokens[i] for i in model.added_ids}
        return bool(
            rules
            and (model.rules.name, model.rules.dialect) == ("pattern", rules.dialect)
            and rules.name in ("pattern", "mixed")
            and {*rules.whole} == added
            and not model.matching
            and model.rules.chosen_space_before == "nothing"
        )

    def _words_of(self, corpus: Segmented) -> Words:
        if self.model.rules.name in ("pattern", "raw"):
            texts = corpus.joined()  # Training may have cut it finer than encoding does.
            if self.is_raw:
                texts = with_space_before(texts, np.ones(texts.size, np.bool_))
            return self.splitter.split(texts, normal=True)
        words = self.as_words(corpus.lexicon.take(corpus.references))
        return words._replace(word_offsets=words.word_offsets[corpus.word_offsets])

    def as_words(self, words: Strings) -> Words:
        """Strings that are already words, each as a document of its own."""
        spans = spans_between(words.offsets)
        if not self.splitter.whole_passes:
            return Words(words.data, spans, np.arange(len(words.offsets)))
        spans = self.splitter.whole_passes[0](words.data, spans)
        return Words(words.data, spans, find_word_offsets(spans, words.offsets))

    def _check(self, request: Request, documents: int) -> None:
        algorithm = self.model.algorithm
        if (request.sampling or len(request.seeds)) and len(request.seeds) < documents:
            raise TokmillError("sampling needs a seed for each document.")
        most = self.model.traits.most_alpha
        if request.sampling and not most:
            raise TokmillError(f"sampling is for bpe and unigram, and this model is {algorithm}.")
        if request.sampling and not 0 <= request.sampling.alpha <= most:
            raise TokmillError(f"alpha must be between 0 and {most:,.0f} for {algorithm}.")
        ranks = "nbest_size" in self.model.traits.own_settings
        if request.sampling and request.sampling.nbest_size != -1 and not ranks:
            raise TokmillError(f"nbest_size is for unigram, and this model is {algorithm}.")


class ShortEncoder(ShortSplitter):
    """One thread's way to encode one short text, with nothing allocated or dispatched."""

    def __init__(self, encoder: Encoder) -> None:
        super().__init__(encoder.splitter)
        self.ids = np.empty(id_room(self.room, self.room), np.uint32)
        room = encoder.cache, Lookups.of(self.room), Workspace.of(self.room)
        self.arguments = encoder.tables, encoder.fixed, *room, self.data, self.spans
        word_offsets, offsets = np.zeros((2, 2), np.int64)
        self._encode = pinned(
            encode_words, *self.arguments, word_offsets, NO_SEEDS, self.ids, offsets
        )
        self._first_view, self._id_view = word_offsets.data, self.ids.data

    def encode(self, normal_text: str) -> list[int]:
        self._first_view[1] = self.split(normal_text)
        return self._id_view[: self._encode(0)].tolist()
