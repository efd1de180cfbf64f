"""WordPiece encoding: the longest token first, and the unknown token for a word that gets stuck.

Words are at most `max_word_length` characters long, so the time is linear in the text.
"""

from typing import NamedTuple

from tokenizer_core.algorithms.encoding.encoder import Encoder
from tokenizer_core.algorithms.encoding.workspace import Workspace, encodes_each_word_for
from tokenizer_core.kernels.arrays import Bytes, Ids
from tokenizer_core.kernels.jit import inline
from tokenizer_core.kernels.trie import NONE, ROOT, Trie, build_trie, child, longest_key

_HASH = ord("#")


class WordPieceTables(NamedTuple):
    trie: Trie
    unk_id: int
    max_word_length: int


class WordPieceEncoder(Encoder):
    def _build_tables(self) -> WordPieceTables:
        model, special = self.model, set(self.model.special_ids)
        keys = ["" if i in special else token for i, token in enumerate(model.tokens)]
        return WordPieceTables(build_trie(keys), model.unk_id or 0, model.max_word_length)


@inline
def _too_long(data: Bytes, start: int, end: int, limit: int) -> bool:
    characters = 0
    for at in range(start, end if end - start > limit else start):
        characters += data[at] & 0xC0 != 0x80
    return characters > limit


@encodes_each_word_for(WordPieceTables)
@inline
def _append(
    model: WordPieceTables, data: Bytes, at: int, end: int, _work: Workspace, ids: Ids, first: int
) -> int:
    nodes, mark = model.trie.nodes, model.trie.letters[_HASH]
    continuing = child(nodes, ROOT, mark)
    continuing = child(nodes, continuing, mark) if continuing != NONE else NONE
    node = NONE if _too_long(data, at, end, model.max_word_length) else ROOT
    n = first
    while node != NONE:
        token, at = longest_key(model.trie, node, data, at, end)
        if token == NONE:
            break
        ids[n], n, node = token, n + 1, continuing
        if at == end:
            return n
    ids[first] = model.unk_id
    return first + 1
