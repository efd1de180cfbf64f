"""Ids back to text: one at a time, in columns, or as they arrive."""

import codecs
from collections.abc import Hashable, Iterable
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
import pyarrow as pa

from tokenizer_core.algorithms.encoding.id_lists import flat_ids, not_ids, one_list
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.errors import UnknownIdError
from tokenizer_core.kernels.strings import BATCH_BYTES, Strings, batch_ranges
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.settings.algorithms import LOSSLESS

_BEYOND = 2**29  # No vocabulary is as large.


class Decoder:
    """Joins each token's surface, and trims the space that a first or last token brings.

    Bytes that are not UTF-8, which only a cut or invented sequence gives, become U+FFFD.
    """

    def __init__(self, spelling: Spelling, skip_special: bool) -> None:
        model = spelling.model
        surfaces = list(spelling.texts)
        spaced = model.traits.decodes_with_spaces and model.rules.name not in LOSSLESS
        if spaced:  # But for a token whose text lacks its ## mark.
            joins = bool(model.traits.continuation)
            surfaces = [
                text if joins and len(text) < len(token.encode()) else b" " + text
                for token, text in zip(model.tokens, surfaces, strict=True)
            ]
        if model.word_end_id is not None:
            for i in spelling.ending_words | ({*model.fixed_ids} - {model.unk_id}):
                surfaces[i] += b" "
        if skip_special:
            for i in model.special_ids:
                surfaces[i] = b""
        adds_space = model.rules.name == "raw" and model.rules.space_before != "nothing"
        self.lead = b" " if spaced or adds_space else b""
        self.trail = b"" if model.word_end_id is None else b" "
        self._surfaces = surfaces

    def joined(self, ids: Any) -> bytes:
        if type(ids) is not list:
            ids = one_list(ids)
        surfaces = self._surfaces
        try:
            # Python would count a negative id from the end. This makes it fail as a large one does.
            return b"".join([surfaces[i if i >= 0 else _BEYOND] for i in ids])
        except IndexError, TypeError, ValueError:
            size = len(surfaces)
        bad = next(i for i in ids if not (isinstance(i, Integral) and 0 <= int(i) < size))
        raise UnknownIdError.among(repr(bad), size) if isinstance(bad, Hashable) else not_ids(ids)

    def decode(self, ids: Iterable[int]) -> str:
        text = self.joined(ids).removeprefix(self.lead).removesuffix(self.trail)
        return text.decode("utf-8", "replace")

    @cached_property
    def _column(self) -> Strings:
        """Each surface; then, if there is a space to trim, each without it."""
        plain = list(self._surfaces)
        if self.lead or self.trail:
            plain += [text.removeprefix(self.lead).removesuffix(self.trail) for text in plain]
        return Strings.from_bytes(plain)

    def decode_column(self, lists: Any, workers: int | None) -> Iterable[pa.Array]:
        ids, offsets = flat_ids(lists)

        def decode(rows: tuple[int, int]) -> pa.Array:
            some = offsets[rows[0] : rows[1] + 1].astype(np.int64)
            return self._decode_rows(ids[some[0] : some[-1]], some - some[0])

        return ordered_map(decode, batch_ranges(offsets, BATCH_BYTES // 2), workers)

    def _decode_rows(self, ids: Any, offsets: Any) -> pa.Array:
        size = len(self._surfaces)
        for extreme in (ids.min(), ids.max()) if len(ids) else ():
            if not 0 <= extreme < size:
                raise UnknownIdError.among(extreme, size)
        ids = ids.astype(np.int32)
        if self.lead or self.trail:
            # The token to trim is the first, or the last, that has any text.
            shown = np.flatnonzero(np.diff(self._column.offsets)[ids])
            edges = np.searchsorted(shown, offsets)
            edges = (edges[:-1] if self.lead else edges[1:] - 1)[np.diff(edges) > 0]
            ids[shown[edges]] += size
        strings = self._column.take(ids, offsets)
        try:
            strings.to_arrow().validate(full=True)
        except pa.ArrowInvalid:
            texts = [text.decode("utf-8", "replace") for text in strings.to_bytes()]
            return pa.array(texts, pa.large_string())
        return strings.to_arrow()


class DecodeStream:
    """The pieces that `step` and `flush` return add up to the decoding of all the ids."""

    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self._utf8 = codecs.getincrementaldecoder("utf-8")("replace")
        self._lead, self._held = decoder.lead, b""

    def step(self, ids: int | Iterable[int]) -> str:
        """The text that is certain now. Part of a character is held until the rest arrives."""
        text = self._held + self._decoder.joined(np.atleast_1d(np.asarray(ids)))
        if text:
            text, self._lead = text.removeprefix(self._lead), b""
        certain = text.removesuffix(self._decoder.trail)
        self._held = text[len(certain) :]
        return self._utf8.decode(certain)

    def flush(self) -> str:
        """What was still held. The stream then starts afresh."""
        self._lead, self._held = self._decoder.lead, b""
        return self._utf8.decode(b"", final=True)
