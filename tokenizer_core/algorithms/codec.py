"""`Codec`: every way to encode and decode with one model."""

from __future__ import annotations  # Or spelling out the signatures would load polars.

import secrets
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, NamedTuple, TypedDict, Unpack

import numpy as np
lazy import polars as pl

from tokenizer_core.algorithms.encoding.decoder import Decoder, DecodeStream
from tokenizer_core.algorithms.encoding.encoded import NO_ID, Encoded, Sampling
from tokenizer_core.algorithms.encoding.encoder import Encoder, Request, ShortEncoder
from tokenizer_core.algorithms.encoding.offsets import ShortLocator, Unit, encode_with_offsets
from tokenizer_core.algorithms.encoding.padding import Padded, Padding, Side, pad_id_in
from tokenizer_core.algorithms.model import Model
from tokenizer_core.algorithms.registry import ALGORITHMS
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.errors import TokmillError, UnknownIdError
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.columns import NOT_TEXT, check_text, missing_as_empty
from tokenizer_core.kernels.hashing import document_seeds, hash_texts
from tokenizer_core.kernels.strings import Texts, held, one_text, to_series
from tokenizer_core.settings.calls import refuse_others
from tokenizer_core.settings.keywords import shows_keywords
from tokenizer_core.text.rules import Rules
from tokenizer_core.text.segmented import Segmented
from tokenizer_core.text.splitting import SHORT_TEXT


class Segmentation(NamedTuple):
    """`probability` is its share among all the segmentations of the text."""

    tokens: list[str]
    ids: list[int]
    probability: float


class EncodeKeywords(TypedDict, total=False):
    bos: bool  # Start with the model's first token,
    eos: bool  # and end with its end token.
    allow_special: bool  # Text may spell a special token.
    enable_sampling: bool  # Draw a segmentation, as SentencePiece does with the next three.
    alpha: float
    nbest_size: int
    seed: int | None


class _StageKeywords(EncodeKeywords, total=False):
    """The pipeline also chooses the end id, and a seed for each document."""

    end_id: int | None
    sampling: Sampling | None
    seeds: Array | None


_NO_DRAWS = (*Sampling(), None)
_shows_encode_keywords = shows_keywords(
    EncodeKeywords, bos=False, eos=False, allow_special=False, seed=None
)


class PadsBatches(ABC):
    """What a tokenizer gets from `encode_texts`, whether our kernels run it or a library."""

    encode_texts: Callable[..., Encoded]

    @property
    @abstractmethod
    def pad_id(self) -> int:
        """The pad token's id. A model that has none pads with its end or unknown token, or 0."""

    @_shows_encode_keywords
    def encode_padded(
        self,
        texts: Texts,
        max_length: int | None = None,
        *,
        pad_id: int | None = None,
        padding_side: Side = "right",
        workers: int | None = None,
        **options: Unpack[EncodeKeywords],
    ) -> Padded:
        """int64 `ids` and a `mask`, with a row for each text. A column's missing text is empty.

        Rows are cut or padded to `max_length`, or to the longest. With `eos`, one that is cut
        still ends with that token.
        """
        refuse_others("encode_padded", options, EncodeKeywords)
        frame = bool(options.get("bos")), bool(options.get("eos"))
        pad_id = self.pad_id if pad_id is None else pad_id
        padding = Padding(max_length, pad_id, padding_side, *frame)
        return padding([self.encode_texts(missing_as_empty(texts), workers=workers, **options)])


class Codec(PadsBatches):
    """Immutable, safe on several threads, and picklable."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.vocab_size = len(model.tokens)
        self.unk_id, self.bos_id, self.eos_id = model.unk_id, model.bos_id, model.eos_id
        self.spelling = Spelling(model)
        self._thread = threading.local()
        space_before = model.rules.chosen_space_before
        self._adds_space = space_before in ("text", "parts")
        self._is_rewritten = bool(model.rules.steps) or self._adds_space
        is_plain = not model.verbatim_ids and (self._adds_space or space_before == "nothing")
        self._short_text = SHORT_TEXT if is_plain else -1

    @cached_property
    def encoder(self) -> Encoder:
        """Built on first use, so that training and saving do not pay for its tables."""
        return ALGORITHMS[self.model.algorithm].encoder(self.spelling)

    @cached_property
    def pad_id(self) -> int:
        model = self.model
        special = {model.tokens[i]: i for i in model.special_ids}

        def token_to_id(token: str) -> int | None:
            return special[token] if token in special else self.spelling.ids.get(token)

        return pad_id_in(model.companions, special, token_to_id, self.eos_id, self.unk_id)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.model.algorithm}, {self.vocab_size:,} tokens>"

    def id_to_token(self, token_id: int) -> str:
        try:
            if 0 <= token_id < self.vocab_size:
                return self.spelling.readable[token_id]
        except TypeError:
            pass
        raise UnknownIdError.among(token_id, self.vocab_size)

    def token_to_id(self, token: str) -> int | None:
        """The id of a token as `tokenize` spells it, or None."""
        return self._readable_ids.get(token)

    @cached_property
    def _readable_ids(self) -> dict[str, int]:
        tokens = self.spelling.readable
        ids = {token: i for i, token in enumerate(tokens)}
        return ids | {tokens[i]: i for i in self.model.fixed_ids}

    @_shows_encode_keywords
    def encode(self, text: str, **options: Unpack[_StageKeywords]) -> list[int]:
        """The ids of one text."""
        if not options and self._short_text > 0:
            try:
                normal = self._rewritten(text) if self._is_rewritten else text
                if len(normal) <= self._short_text:
                    try:
                        encoder = self._thread.encoder
                    except AttributeError:
                        encoder = self._thread.encoder = ShortEncoder(self.encoder)
                    return encoder.encode(normal)
            except NOT_TEXT:
                check_text(text)
                raise
        texts = one_text(text)
        (encoded,) = self.encoder.encode_texts(texts, self._request(texts, **options), 1)
        return encoded.ids.tolist()

    def _rewritten(self, text: str) -> str:
        if self._adds_space and text != "":
            text = " " + text
        return self.encoder.splitter.normaliser.text(text)

    @_shows_encode_keywords
    def tokenize(self, text: str, **options: Unpack[_StageKeywords]) -> list[str]:
        """The tokens of one text, as people read them."""
        return list(map(self.spelling.readable.__getitem__, self.encode(text, **options)))

    def encode_with_offsets(
        self, text: str, unit: Unit = "char", *, allow_special: bool = False
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """The ids, and each one's (start, end) in the text: in characters, or in UTF-8 bytes."""
        if unit not in ("char", "byte"):
            raise TokmillError(f"unit is 'char' or 'byte', not {unit!r}.")
        try:
            if allow_special or self._is_rewritten or len(text) > self._short_text:
                return encode_with_offsets(self.encoder, text, unit, allow_special)
            if not hasattr(self._thread, "locator"):
                self._thread.locator = ShortLocator(self.encoder)
            return self._thread.locator.locate(text, unit)
        except NOT_TEXT:
            check_text(text)
            raise

    def nbest(self, text: str, n: int) -> list[Segmentation]:
        """A Unigram model's n likeliest segmentations, best first."""
        encoded, shares = self.encoder.nbest(one_text(text), n)
        found = zip(encoded.to_arrow().to_pylist(), shares.tolist(), strict=True)
        return [Segmentation(list(map(self.id_to_token, ids)), ids, share) for ids, share in found]

    @_shows_encode_keywords
    def encode_batch(
        self, texts: Texts, *, workers: int | None = None, **options: Unpack[_StageKeywords]
    ) -> pl.Series:
        """A list of ids for each text."""
        texts = held(texts)
        parts = self.encoder.encode_texts(texts, self._request(texts, **options), workers)
        return to_series("ids", (part.to_arrow() for part in parts))

    @_shows_encode_keywords
    def encode_texts(
        self, texts: Texts, *, workers: int | None = None, **options: Unpack[_StageKeywords]
    ) -> Encoded:
        """Like `encode_batch`, as one flat array of ids with the documents' offsets."""
        texts = held(texts)
        request = self._request(texts, **options)
        return Encoded.concatenate(self.encoder.encode_texts(texts, request, workers))

    def encode_segmented(
        self,
        segmented: Segmented,
        *,
        rules: Rules | None = None,
        workers: int | None = None,
        **options: Unpack[_StageKeywords],
    ) -> Encoded:
        """Encode what the segment stage stored. Given `seeds`, a word model subsamples.

        Naming the `rules` that cut it can only save time.
        """
        if options.get("allow_special"):
            raise TokmillError("allow_special needs the text: these words are cut already.")
        return self.encoder.encode_segmented(
            segmented, rules, self._request(None, **options), workers
        )

    def _request(
        self,
        texts: Texts,
        *,
        bos: bool = False,
        eos: bool = False,
        allow_special: bool = False,
        enable_sampling: bool = False,
        alpha: float = 0.1,
        nbest_size: int = -1,
        seed: int | None = None,
        end_id: int | None = None,
        sampling: Sampling | None = None,
        seeds: Array | None = None,
        **others: Any,
    ) -> Request:
        if others:
            refuse_others("this call", others, EncodeKeywords)
        for wanted, token_id, name in (bos, self.bos_id, "bos"), (eos, self.eos_id, "eos"):
            if wanted and token_id is None:
                raise TokmillError(f"this model has no {name} token. Train it with --{name}-token.")
        if enable_sampling:
            sampling = Sampling.checked(alpha, nbest_size, seed)
        elif (alpha, nbest_size, seed) != _NO_DRAWS:
            raise TokmillError("alpha, nbest_size and seed need enable_sampling=True.")
        if sampling and seeds is None and texts is not None:
            hashes = hash_texts(texts)
            seed = secrets.randbits(63) if seed is None else seed
            seeds = document_seeds(int(seed), hashes, np.arange(len(hashes)))
        begin_id, end_id = self.bos_id if bos else None, self.eos_id if eos else end_id
        frame = [NO_ID if token_id is None else int(token_id) for token_id in (begin_id, end_id)]
        request = Request(frame[0], frame[1], bool(allow_special), sampling)
        return request if seeds is None else request._replace(seeds=seeds)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.spelling, skip_special=False)

    @cached_property
    def _plain_decoder(self) -> Decoder:
        return Decoder(self.spelling, skip_special=True)

    def decode(self, ids: Iterable[int], *, skip_special: bool = False) -> str:
        return (self._plain_decoder if skip_special else self._decoder).decode(ids)

    def decode_batch(
        self, ids: Any, *, skip_special: bool = False, workers: int | None = None
    ) -> pl.Series:
        """A text for each list of ids."""
        decoder = self._plain_decoder if skip_special else self._decoder
        return to_series("text", decoder.decode_column(ids, workers))

    def decode_stream(self, *, skip_special: bool = False) -> DecodeStream:
        return DecodeStream(self._plain_decoder if skip_special else self._decoder)
