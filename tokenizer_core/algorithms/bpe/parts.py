"""The two tokens that BPE really builds each token from.

A file may list several merges for a token, as a b + c and a + b c. But wherever abc comes about,
its letters meet the same merges as they do alone, so only the last merge of that run ever makes it.
"""

from itertools import chain, repeat

import numpy as np

from tokenizer_core.algorithms.interface import Structure
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.kernels.arrays import Longs, running_total

_NONE = -1


def _letters(spelling: Spelling) -> tuple[Longs, Longs]:
    """The ids of each token's letters, end to end, and how many each has."""
    model, ids = spelling.model, spelling.ids
    spelt: list[list[str] | str] = list(model.tokens)
    for i in spelling.ending_words:
        symbol = model.tokens[model.word_end_id or 0]
        spelt[i] = [*model.tokens[i].removesuffix(symbol), symbol]
    letters = map(ids.get, chain.from_iterable(spelt), repeat(_NONE))
    return np.fromiter(letters, np.int64), np.fromiter(map(len, spelt), np.int64)


def structure_of(spelling: Spelling) -> Structure:
    """All tokens are merged in step, one merge each a round, and each one's last is noted."""
    model = spelling.model
    merges = spelling.merges.astype(np.int64).reshape(-1, 3)
    never = len(merges)
    keys, ranks = np.unique(merges[:, 0] << 32 | merges[:, 1], return_index=True)
    keys, ranks = np.append(keys, 2**63 - 1), np.append(ranks, never)

    symbols, lengths = _letters(spelling)
    is_alphabet, owners = lengths == 1, np.arange(len(lengths))
    is_alphabet[spelling.byte_ids] = True
    parts = np.full((len(lengths), 2), _NONE)
    while len(owners):
        offsets = running_total(lengths)
        pairs = symbols << 32 | np.append(symbols[1:], _NONE)
        pairs[offsets[1:] - 1] = _NONE
        found = np.searchsorted(keys, pairs)
        places = np.where(keys[found] == pairs, ranks[found], never) << 32 | np.arange(len(pairs))
        best = np.minimum.reduceat(places, offsets[:-1])  # The lowest rank, and the leftmost.
        rank, at, merges_on = best >> 32, best & 0xFFFFFFFF, best >> 32 != never
        is_last = merges_on & (lengths == 2)
        parts[owners[is_last]] = merges[rank[is_last], :2]
        goes_on = merges_on & ~is_last
        stays = goes_on.repeat(lengths)
        symbols[at[goes_on]], stays[at[goes_on] + 1] = merges[rank[goes_on], 2], False
        symbols, lengths, owners = symbols[stays], lengths[goes_on] - 1, owners[goes_on]

    is_reachable = is_alphabet | (parts[:, 0] != _NONE)
    for i in np.flatnonzero(~is_reachable) if model.whole_words_first else ():
        is_reachable[i] = spelling.texts[i].decode(errors="ignore").encode() == spelling.texts[i]
    return Structure(parts, is_alphabet, is_reachable)
