"""The BPE encoder: builds the tables that its kernel reads."""

import numpy as np

from tokenizer_core.algorithms.bpe.characters import character_tables
from tokenizer_core.algorithms.bpe.kernel import BOUNDARY_BITS, BpeTables, Pairs, boundary_hash
from tokenizer_core.algorithms.bpe.tournament import NEVER
from tokenizer_core.algorithms.encoding.encoder import Encoder
from tokenizer_core.algorithms.spelling import Spelling
from tokenizer_core.kernels.arrays import Array, Ints
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.kernels.trie import NONE, ROOT, build_nodes, build_trie
from tokenizer_core.kernels.utf8 import BYTES_OF_UTF8, bytes_at

_SIZE_BY_LEAD = np.repeat([1, 0, 2, 3, 4, 0], [0x80, 0x42, 0x1E, 0x10, 5, 11])
# By their first two bytes: too long a spelling, and what is past U+10FFFF.
_NOT_CHARACTERS = (0xE080, 0xE09F), (0xF080, 0xF08F), (0xF490, 0xF4BF)


@kernel
def _mark_boundaries(
    texts: Strings, merges: Ints, merged_boundaries: Array, byte_pairs: Ints
) -> None:
    data, offsets = texts
    for at in range(0, len(merges), 3):
        left, right = merges[at], merges[at + 1]
        last = max(offsets[left + 1] - 2, offsets[left])
        before = bytes_at(data, last, offsets[left + 1] - last)
        after = bytes_at(data, offsets[right], min(offsets[right + 1] - offsets[right], 2))
        merged_boundaries[boundary_hash(before, after)] = True
        if len(byte_pairs):
            pair = 2 * (data[offsets[left + 1] - 1] << 8 | data[offsets[right]])
            byte_pairs[pair + 1] = min(byte_pairs[pair + 1], at // 3)
            if offsets[left + 1] - offsets[left] == offsets[right + 1] - offsets[right] == 1:
                byte_pairs[pair] = at // 3


def _decoded(text: bytes) -> str:
    """The text, or nothing if it holds part of a character."""
    decoded = text.decode("utf-8", "ignore")
    return decoded if len(decoded.encode()) == len(text) else ""


def _single_characters(spelling: Spelling) -> list[int]:
    data, offsets = spelling.column
    sizes = np.diff(offsets)
    short = np.flatnonzero((sizes > 0) & (sizes <= 4))
    leads = data[offsets[short]]
    whole = sizes[short] == _SIZE_BY_LEAD[leads]
    for place in 1, 2, 3:
        inner = data.take(offsets[short] + place, mode="clip")
        whole &= (sizes[short] <= place) | (inner & 0xC0 == 0x80)
    seconds = (
        data.take(offsets[short] + 1, mode="clip").astype(np.int64) | leads.astype(np.int64) << 8
    )
    for first, last in _NOT_CHARACTERS:
        whole &= (seconds < first) | (seconds > last)
    others = spelling.unspellable | spelling.ending_words
    return [i for i in short[whole].tolist() if i not in others]


def _pairs(left: Ints, right: Ints, size: int) -> Pairs:
    keys = np.stack([left + 1, right + 1], axis=1).ravel()
    pairs = left.astype(np.int64) << 32 | right
    order = np.argsort(pairs)
    if not np.diff(pairs[order]).all():  # The slower sort keeps twins in order.
        order = np.argsort(pairs, kind="stable")
    nodes = build_nodes(keys, np.arange(0, len(keys) + 1, 2), order, size + 1)
    slots = (nodes["parent"].astype(np.int64) - 1) << 32 | nodes["key"]
    # The first level's nodes have no key, and may lie among the second's.
    slots[nodes["key"] == NONE] = NEVER
    bases = np.where(nodes["parent"][: size + 1] == ROOT, nodes["base"][: size + 1], 0)
    return Pairs(bases, slots)


def _tables(spelling: Spelling) -> BpeTables:
    model, column, merges = spelling.model, spelling.column, spelling.merges
    left, right, merged = merges.reshape(-1, 3).T
    pairs = _pairs(left, right, column.size)
    characters, rival_bytes = character_tables(
        column, merges, pairs, _single_characters(spelling), model.byte_level
    )
    merged_boundaries = np.zeros(BOUNDARY_BITS, np.bool_)
    dropped = [
        byte for byte, i in enumerate(spelling.ids_by_byte) if i == NONE and byte in BYTES_OF_UTF8
    ]
    has_pairs = model.byte_level and len(merges) and not dropped
    byte_pairs = np.full(2 << 16 if has_pairs else 0, NEVER, np.int32)
    _mark_boundaries(column, merges, merged_boundaries, byte_pairs)
    for byte in dropped:  # Any two others may then become neighbours.
        merged_boundaries[:] = True
        rival_bytes[rival_bytes != 0] |= np.int64(1) << (byte & 63)
    whole = enumerate(spelling.texts if model.whole_words_first else [])
    return BpeTables(
        pairs,
        np.stack([merged, pairs.bases[merged + 1]], axis=1).ravel(),
        characters,
        rival_bytes,
        np.array(spelling.ids_by_byte, np.int32),
        merged_boundaries,
        byte_pairs,
        build_trie(["" if i in spelling.unspellable else _decoded(text) for i, text in whole]),
        model.byte_level,
        model.whole_words_first,
        model.unk_id or 0,
        -1 if model.word_end_id is None else model.word_end_id,
    )


class BpeEncoder(Encoder):
    def _build_tables(self) -> BpeTables:
        return _tables(self.spelling)
