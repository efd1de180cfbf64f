"""Works out when a character's bytes are sure to become its token, so that it can start as that."""

from typing import NamedTuple

import numpy as np

from tokenizer_core.algorithms.bpe.kernel import Pairs, pair_rank
from tokenizer_core.algorithms.bpe.tournament import NEVER
from tokenizer_core.kernels.arrays import Array, Ints, Longs
from tokenizer_core.kernels.jit import kernel, routine
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.utf8 import CODE_POINTS, char_at

_LONGEST_CHARACTER = 4


class _Merges(NamedTuple):
    """Where an entry is a rank, NEVER stands for none."""

    parts: Ints  # By rank: the left, right and merged ids.
    pairs: Pairs
    maker: Ints  # By token: the rank that makes it,
    makers: Ints  # and how many do.
    first_uses: Ints  # By token and side: the first rank that has it there,
    next_uses: Ints  # and by rank and side, the next that has the same token there.
    is_sound: Array  # By token: its bytes, alone, reach it by one route whose ranks rise.


@routine
def _has_rival(merges: _Merges, rank: int) -> bool:
    """Whether tokens at the inner edges of this merge's two parts would merge before it."""
    left, left_ends = merges.parts[3 * rank], rank
    while left_ends != NEVER:
        right, right_ends = merges.parts[3 * rank + 1], rank
        while right_ends != NEVER:
            if pair_rank(merges.pairs, left, right) < min(left_ends, right_ends + 1):
                return True
            right_ends = merges.maker[right]
            right = merges.parts[3 * right_ends] if right_ends != NEVER else right
        left_ends = merges.maker[left]
        left = merges.parts[3 * left_ends + 1] if left_ends != NEVER else left
    return False


@routine
def _rival_bytes(merges: _Merges, texts: Strings, token: int, side: int) -> int:
    """A bit for each byte that a neighbour may show, if it would take a part from that side."""
    bits, other = 0, 1 - side
    while merges.maker[token] != NEVER:
        ends = merges.maker[token]
        token = merges.parts[3 * ends + side]
        rank = merges.first_uses[2 * token + other]
        while rank <= ends:
            neighbour = merges.parts[3 * rank + side]
            bits |= 1 << (texts.data[texts.offsets[neighbour + other] - other] & 63)
            rank = merges.next_uses[2 * rank + other]
    return bits


@routine
def _judge(merges: _Merges, texts: Strings) -> None:
    parts, ranks = merges.parts, len(merges.parts) // 3
    for rank in range(ranks - 1, -1, -1):
        merges.maker[parts[3 * rank + 2]] = rank
        merges.makers[parts[3 * rank + 2]] += 1
        for side in range(2):
            use = 2 * parts[3 * rank + side] + side
            merges.next_uses[2 * rank + side], merges.first_uses[use] = merges.first_uses[use], rank
    for rank in range(ranks):
        left, right, token = parts[3 * rank], parts[3 * rank + 1], parts[3 * rank + 2]
        if texts.offsets[token + 1] - texts.offsets[token] <= _LONGEST_CHARACTER:
            merges.is_sound[token] = (
                merges.makers[token] == 1
                and merges.is_sound[left] & merges.is_sound[right]
                and pair_rank(merges.pairs, left, right) == rank
                and not _has_rival(merges, rank)
            )


@kernel
def _fill(
    merges: _Merges,
    texts: Strings,
    single: Longs,
    byte_level: bool,
    characters: Ints,
    rival_bytes: Longs,
) -> None:
    if byte_level:
        _judge(merges, texts)
    for token in single:
        made = merges.maker[token]
        if made != NEVER:
            used = min(merges.first_uses[2 * token], merges.first_uses[2 * token + 1])
            if used <= made or not merges.is_sound[token]:
                continue
            for side in range(2):
                rival_bytes[2 * token + side] = _rival_bytes(merges, texts, token, side)
        elif byte_level and not merges.is_sound[token]:
            continue
        characters[char_at(texts.data, texts.offsets[token])[0]] = token + 1


def character_tables(
    texts: Strings, parts: Ints, pairs: Pairs, single: list[int], byte_level: bool
) -> tuple[Ints, Longs]:
    """`characters` and `rival_bytes` of `BpeTables`, given the tokens that are one character."""
    size = texts.size
    maker, first_uses = np.full(size, NEVER, np.int32), np.full(2 * size, NEVER, np.int32)
    makers, next_uses = np.zeros(size, np.int32), np.empty(len(parts), np.int32)
    merges = _Merges(
        parts, pairs, maker, makers, first_uses, next_uses, np.diff(texts.offsets) == 1
    )
    characters, rival_bytes = np.zeros(CODE_POINTS, np.int32), np.zeros(2 * size, np.int64)
    _fill(merges, texts, np.array(single, np.int64), byte_level, characters, rival_bytes)
    return characters, rival_bytes
