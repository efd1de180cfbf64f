"""What the pair engine needs to refuse a token that would hold a banned string.

It looks in a token's text, and not in its spelling: a ban on # says nothing of WordPiece's ##.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Longs, with_room
from tokenizer_core.kernels.jit import routine
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import NODE, NONE, ROOT, build_nodes, child
from tokenizer_core.kernels.utf8 import copy_bytes


class Bans(NamedTuple):
    nodes: Array  # A trie of the strings' bytes + 1. Empty if nothing is banned.
    texts: Bytes
    offsets: Longs  # Token t's text is from offsets[t] to offsets[t + 1].

    @staticmethod
    def of(banned: Sequence[str], texts: Strings, limit: int) -> Bans:
        """For up to `limit` tokens, of which the first have these texts."""
        nodes = np.empty(0, NODE)
        if banned:
            data, offsets = Strings.from_bytes(sorted(string.encode() for string in banned))
            letters, order = data.astype(np.int32) + 1, np.arange(len(banned))
            nodes = build_nodes(letters, offsets.copy(), order, 257)
        return Bans(nodes, texts.data.copy(), with_room(texts.offsets, texts.size + 1, limit + 2))

    def with_room(self, size: int) -> Bans:
        return self._replace(texts=with_room(self.texts, len(self.texts), size))


@routine
def is_banned(bans: Bans, left: int, right: int, new: int) -> bool:
    """Enter the new token's text, and search all of it: a part may be older than the ban."""
    texts, offsets = bans.texts, bans.offsets
    middle = copy_bytes(texts, offsets[left], offsets[left + 1], texts, offsets[new])
    end = offsets[new + 1] = copy_bytes(texts, offsets[right], offsets[right + 1], texts, middle)
    for start in range(offsets[new], end):
        node = ROOT
        for at in range(start, end):
            node = child(bans.nodes, node, texts[at] + 1)
            if node == NONE:
                break
            if bans.nodes[node]["key"] != NONE:
                return True
    return False
