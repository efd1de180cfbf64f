"""Builds the tables that BPE encoding reads."""

from collections import Counter, defaultdict
from itertools import chain

import numpy as np

from tokenizer_core.kernels.arrays import Array, Ints, Longs
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import build_nodes, build_trie
from tokenizer_core.kernels.utf8 import CODE_POINTS, bytes_at
from tokenizer_core.models.bpe import SEAM_BITS, Bpe, seam
from tokenizer_core.models.spelling import Spelling

Merges = list[tuple[int, int, int]]


@kernel
def _mark_seams(texts: Strings, merges: Ints, seams: Array) -> None:
    data, offsets = texts
    for at in range(0, len(merges), 3):
        left, right = merges[at], merges[at + 1]
        last = max(offsets[left + 1] - 2, offsets[left])
        before = bytes_at(data, last, offsets[left + 1] - last)
        after = bytes_at(data, offsets[right], min(offsets[right + 1] - offsets[right], 2))
        seams[seam(before, after)] = True


def _decoded(text: bytes) -> str:
    """The text, or nothing if it holds part of a character."""
    decoded = text.decode("utf-8", "ignore")
    return decoded if len(decoded.encode()) == len(text) else ""


class _Risks:
    """Works out, for a byte-level model, when a character's bytes are sure to become its token."""

    def __init__(self, merges: Merges, texts: list[bytes]) -> None:
        self._texts, self._merges = texts, merges
        self._makers = Counter(merged for _, _, merged in merges)
        self._rank = {merged: rank for rank, (_, _, merged) in enumerate(merges)}
        self._first_use: dict[int, int] = {}
        self._pair_ranks = {merge[:2]: rank for rank, merge in enumerate(merges)}
        # By side, then by token: (rank, bits) for the merges that would take it from that side.
        self._takers: list[dict[int, list[tuple[int, int]]]] = [defaultdict(list) for _ in "LR"]
        for rank, (left, right, _) in enumerate(merges):
            for side, token, byte in (0, right, texts[left][-1]), (1, left, texts[right][0]):
                self._first_use.setdefault(token, rank)
                if len(texts[token]) < 4 and texts[token][0] > 127:
                    takers = self._takers[side][token]
                    bits = takers[-1][1] if takers else 0
                    if not bits >> (byte & 63) & 1:
                        takers.append((rank, bits | 1 << (byte & 63)))

    def _edge(self, token: int, side: int) -> list[tuple[int, int]]:
        """The ever smaller tokens at one edge of this one, each with the rank that ends it."""
        edge = []
        while token in self._rank:
            rank = self._rank[token]
            token = self._merges[rank][side]
            edge.append((token, rank))
        return edge

    def is_sure(self, token: int, before: int | None = None) -> bool:
        """Whether the token's bytes, alone, reach it: by one route, whose ranks rise."""
        if token not in self._rank:
            return len(self._texts[token]) == 1
        rank = self._rank[token]
        left, right, _ = self._merges[rank]
        before = self._first_use.get(token, rank + 1) if before is None else before
        if self._makers[token] > 1 or rank >= before or self._pair_ranks[left, right] != rank:
            return False
        rivals = (
            self._pair_ranks.get((a, b), rank) < min(a_ends, b_ends + 1, rank)
            for a, a_ends in [(left, rank), *self._edge(left, 1)]
            for b, b_ends in [(right, rank), *self._edge(right, 0)]
        )
        return not any(rivals) and self.is_sure(left, rank) and self.is_sure(right, rank)

    def bits(self, token: int, side: int) -> int:
        bits = 0
        for part, ends in self._edge(token, side):
            bits |= max((b for rank, b in self._takers[side][part] if rank <= ends), default=0)
        return bits


def _character_tables(spelling: Spelling) -> tuple[Ints, Longs]:
    model, texts = spelling.model, spelling.texts
    characters, risks = np.zeros(CODE_POINTS, np.int32), np.zeros(2 * len(texts), np.uint64)
    others = spelling.unspellable | spelling.ending_words
    short = (i for i, text in enumerate(texts) if len(text) <= 4 and i not in others)
    single = {i: char for i in short if len(char := _decoded(texts[i])) == 1}
    if model.byte_level:
        judge = _Risks(model.merges, texts)
        single = {i: char for i, char in single.items() if judge.is_sure(i)}
        for i in single:
            risks[2 * i], risks[2 * i + 1] = judge.bits(i, 0), judge.bits(i, 1)
    characters[list(map(ord, single.values()))] = [i + 1 for i in single]
    return characters, risks.view(np.int64)


def bpe_tables(spelling: Spelling) -> Bpe:
    model, texts = spelling.model, spelling.texts
    merges = np.fromiter(chain.from_iterable(model.merges), np.int32, 3 * len(model.merges))
    left, right, merged = merges.reshape(-1, 3).T
    keys = np.stack([left + 1, right + 1], axis=1).ravel()
    pairs = build_nodes(
        keys, np.arange(0, len(keys) + 1, 2), np.lexsort((right, left)), len(texts) + 1
    )
    seams = np.zeros(SEAM_BITS, np.bool_)
    _mark_seams(Strings.from_bytes(texts), merges, seams)
    whole = enumerate(texts if model.whole_words_first else [])
    return Bpe(
        pairs,
        np.stack([merged, pairs["base"][merged + 1]], axis=1).ravel(),
        *_character_tables(spelling),
        np.array(spelling.byte_ids, np.int32),
        seams,
        build_trie(["" if i in spelling.unspellable else _decoded(text) for i, text in whole]),
        model.byte_level,
        model.whole_words_first,
        model.unk_id or 0,
        -1 if model.word_end_id is None else model.word_end_id,
    )
