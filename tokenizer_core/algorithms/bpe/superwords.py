"""Encodes with a superword model, whose pieces are too long to be found in the word cache.

BPE makes the earliest merge first, and no early merge joins a word to the space after it. So the
pieces are cut into words where no early merge can span, and the cache gives each word's ids under
those merges alone: " of", " the". That is where BPE on the whole piece would stand by then, and it
goes on from there: " of the".
"""

from functools import cached_property

import numpy as np

from tokenizer_core.algorithms.bpe.encoder import BpeEncoder
from tokenizer_core.algorithms.bpe.kernel import (
    CELLS,
    GAP,
    STRETCH_CELLS,
    BpeTables,
    close_stretch,
    may_span,
    merge_stretches,
)
from tokenizer_core.algorithms.encoding.driver import id_room
from tokenizer_core.algorithms.encoding.encoder import Request
from tokenizer_core.algorithms.encoding.workspace import GROUP, Workspace
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.kernels.arrays import Array, Bytes, Ids, Longs, scratch
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import choose, trailing_zeros
from tokenizer_core.kernels.spans import WHOLE, bounds, span
from tokenizer_core.kernels.trie import NONE, exact_key
from tokenizer_core.text.dialects import SUPERWORD_DIALECTS
from tokenizer_core.text.splitting import Words
from tokenizer_core.text.windows import WINDOW, below, between, padded, without_lowest_bit


@inline
def _word_ends(data: Bytes, base: int) -> int:
    """Where a cut is worth a try: at ASCII that is no letter, and at Chinese punctuation."""
    letters = between(data, base, 0x41, 0x5A) | between(data, base, 0x61, 0x7A)
    wide = between(data, base, 0xE2, 0xE3) | between(data, base, 0xEF, 0xEF)
    return between(data, base, 0, 0x7F) & ~letters | wide


@kernel
def _cut_into_words(apart: Array, data: Bytes, pieces: Longs, words: Longs, offsets: Longs) -> None:
    """`apart` says of each pair of bytes whether the early merges leave them in two tokens."""
    n = offsets[0] = 0
    for i in range(len(pieces)):
        start, end = bounds(pieces[i])
        for base in range(end if pieces[i] & WHOLE else start + 1, end, WINDOW):
            places = _word_ends(data, base) & below(min(end - base, WINDOW))
            while places:
                at, places = base + trailing_zeros(places), without_lowest_bit(places)
                is_cut, words[n] = apart[data[at - 1] << 8 | data[at]], span(start, at)
                n, start = n + is_cut, choose(is_cut, at, start)
        words[n] = span(start, end) | pieces[i] & WHOLE
        n = offsets[i + 1] = n + 1


@kernel
def _merge_further(
    bpe: BpeTables,
    sizes: Longs,
    data: Bytes,
    pieces: Longs,
    early: Ids,
    work: Workspace,
    ids: Ids,
    ends: Longs,
) -> int:
    """Piece i's `early` ids end at ends[i], and afterwards its `ids` do.

    A long piece is taken in stretches, as BPE takes a long word. `sizes` are the tokens' bytes.
    """
    symbols = work.symbols
    n = piece = read = done = 0
    while piece < len(pieces):
        first_piece, cell, count = piece, 0, 0
        while piece < len(pieces) and count < GROUP and cell < CELLS:
            (start, end), last = bounds(pieces[piece]), ends[piece]
            first, symbols[cell], cell = cell, GAP, cell + 1
            if bpe.whole_words_first and done == 0 and last - read > 1:
                token = symbols[cell] = exact_key(bpe.whole_words, data, start, end)
                if token != NONE:
                    read, cell = last, cell + 1
            while read < last:
                at = start + done
                if cell > first + STRETCH_CELLS and at < end - 2 and not may_span(bpe, data, at):
                    break
                token = symbols[cell] = early[read]
                read, cell, done = read + 1, cell + 1, done + sizes[token]
            cell, count = close_stretch(work, count, piece - first_piece, first, cell), count + 1
            if read == last:
                piece, done = piece + 1, 0
        n = merge_stretches(bpe, work, cell, count, ids, n)
        for i in range(first_piece, piece):
            ends[i] = work.keys[work.last_cells[i - first_piece]]
    return n


class _SuperwordEncoder(BpeEncoder):
    """Dropout, and a call on one short text, merge whole pieces as any BPE encoder does."""

    @cached_property
    def _early(self) -> tuple[BpeEncoder, Array]:
        """The early merges' encoder, and the pairs of bytes that none of them joins."""
        model, first_ranks = self.model, self.tables.byte_pairs[1::2]
        before_blank = first_ranks.reshape(256, 256)[ord("!") :, ord(" ")]
        count = min(int(before_blank.min()), len(model.merges))
        update = {"merges": model.merges[:count], "whole_words_first": False}
        return BpeEncoder(Spelling(model.model_copy(update=update))), first_ranks >= count

    def _write_ids(self, words: Words, request: Request, ids: Ids, offsets: Longs) -> int:
        if request.sampling or not len(self.tables.byte_pairs):
            return super()._write_ids(words, request, ids, offsets)
        (encoder, apart), (data, spans, piece_offsets, _) = self._early, words
        pieces = spans[piece_offsets[0] : piece_offsets[-1]]
        cut = scratch("words of pieces", len(data) + len(pieces), np.int64)
        word_offsets, id_offsets = np.empty((2, len(pieces) + 1), np.int64)
        _cut_into_words(apart, padded(data), pieces, cut, word_offsets)
        early = scratch("early ids", id_room(len(data), len(pieces)), np.uint32)
        encoder._write_ids(Words(data, cut, word_offsets), Request(), early, id_offsets)
        work, sizes = Workspace.of(len(data)), self.spelling.sizes
        size = _merge_further(self.tables, sizes, data, pieces, early, work, ids, id_offsets[1:])
        offsets[:] = id_offsets[piece_offsets - piece_offsets[0]]
        return size


def bpe_encoder(spelling: Spelling) -> BpeEncoder:
    has_long_pieces = spelling.model.rules.dialect in SUPERWORD_DIALECTS
    return (_SuperwordEncoder if has_long_pieces else BpeEncoder)(spelling)
