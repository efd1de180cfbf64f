"""The BPE encoder: builds the tables that its kernel reads."""

from itertools import chain

import numpy as np

from tokenizer_core.algorithms.bpe.characters import character_tables
from tokenizer_core.algorithms.bpe.kernel import BOUNDARY_BITS, BpeTables, Pairs, boundary_hash
from tokenizer_core.algorithms.bpe.tournament import NEVER
from tokenizer_core.algorithms.encoding.encoder import Encoder
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.kernels.arrays import Array, Ints, running_total
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import NONE, ROOT, build_nodes, build_trie
from tokenizer_core.kernels.utf8 import bytes_at


@kernel
def _mark_boundaries(texts: Strings, merges: Ints, merged_boundaries: Array) -> None:
    data, offsets = texts
    for at in range(0, len(merges), 3):
        left, right = merges[at], merges[at + 1]
        last = max(offsets[left + 1] - 2, offsets[left])
        before = bytes_at(data, last, offsets[left + 1] - last)
        after = bytes_at(data, offsets[right], min(offsets[right + 1] - offsets[right], 2))
        merged_boundaries[boundary_hash(before, after)] = True


def _decoded(text: bytes) -> str:
    """The text, or nothing if it holds part of a character."""
    decoded = text.decode("utf-8", "ignore")
    return decoded if len(decoded.encode()) == len(text) else ""


def _single_characters(spelling: Spelling) -> list[int]:
    data, offsets = spelling.column
    starts = np.diff(running_total(data & 0xC0 != 0x80)[offsets])
    others, texts = spelling.unspellable | spelling.ending_words, spelling.texts
    candidates = np.flatnonzero(starts == 1).tolist()
    return [i for i in candidates if i not in others and _decoded(texts[i])]


def _pairs(left: Ints, right: Ints, size: int) -> Pairs:
    keys = np.stack([left + 1, right + 1], axis=1).ravel()
    nodes = build_nodes(keys, np.arange(0, len(keys) + 1, 2), np.lexsort((right, left)), size + 1)
    slots = (nodes["parent"].astype(np.int64) - 1) << 32 | nodes["key"]
    # The first level's nodes have no key, and may lie among the second's.
    slots[nodes["key"] == NONE] = NEVER
    bases = np.where(nodes["parent"][: size + 1] == ROOT, nodes["base"][: size + 1], 0)
    return Pairs(bases, slots)


def _tables(spelling: Spelling) -> BpeTables:
    model, texts = spelling.model, spelling.texts
    merges = np.fromiter(chain.from_iterable(model.merges), np.int32, 3 * len(model.merges))
    left, right, merged = merges.reshape(-1, 3).T
    pairs = _pairs(left, right, len(texts))
    merged_boundaries = np.zeros(BOUNDARY_BITS, np.bool_)
    _mark_boundaries(spelling.column, merges, merged_boundaries)
    single = _single_characters(spelling)
    whole = enumerate(texts if model.whole_words_first else [])
    return BpeTables(
        pairs,
        merged.copy(),
        *character_tables(spelling.column, merges, pairs, single, model.byte_level),
        np.array(spelling.byte_ids, np.int32),
        merged_boundaries,
        build_trie(["" if i in spelling.unspellable else _decoded(text) for i, text in whole]),
        model.byte_level,
        model.whole_words_first,
        model.unk_id or 0,
        -1 if model.word_end_id is None else model.word_end_id,
    )


class BpeEncoder(Encoder):
    def _build_tables(self) -> BpeTables:
        return _tables(self.spelling)
