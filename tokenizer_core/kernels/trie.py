"""A double-array trie: a node's child by a letter is at the node's base + the letter."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Ints, Longs, running_total
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import choose, shift_right, trailing_zeros
from tokenizer_core.kernels.utf8 import CODE_POINTS, entry_at

NODE = np.dtype([("base", np.int32), ("parent", np.int32), ("key", np.int32)], align=True)
ROOT = 0
NONE = -1
STUCK = -2  # In place of a node, once a walk has left the trie. It is no slot's parent.
_EMPTY_NODE = np.array([0, NONE, NONE], np.int32).tobytes()


class Trie(NamedTuple):
    """`letters` numbers the keys' characters from 1, commonest first; any other is 0."""

    nodes: Array
    letters: Ints


@inline
def child(nodes: Array, node: int, letter: int) -> int:
    slot = nodes[node]["base"] + letter
    return slot if nodes[slot]["parent"] == node else NONE


@inline
def slot_after(nodes: Array, node: int, letter: int) -> int:
    """Where the child would be. A walk that is STUCK may go on, and stays so."""
    return nodes[choose(node == STUCK, ROOT, node)]["base"] + letter


@inline
def arrive(nodes: Array, node: int, slot: int) -> tuple[int, int]:
    """The node's child in that slot and its key, or STUCK and NONE. It takes no branch."""
    is_child = nodes[slot]["parent"] == node
    return choose(is_child, slot, STUCK), choose(is_child, nodes[slot]["key"], NONE)


@inline
def longest_key(trie: Trie, node: int, data: Bytes, at: int, end: int) -> tuple[int, int]:
    """The longest key below the node that data[at:end] starts with, or NONE; and its end."""
    key, key_end = NONE, at
    while at < end:
        letter, at = entry_at(trie.letters, data, at)
        node = child(trie.nodes, node, letter)
        if node == NONE:
            break
        if trie.nodes[node]["key"] != NONE:
            key, key_end = trie.nodes[node]["key"], at
    return key, key_end


@inline
def exact_key(trie: Trie, data: Bytes, start: int, end: int) -> int:
    key, key_end = longest_key(trie, ROOT, data, start, end)
    return key if key_end == end else NONE


@inline
def _free_base(taken: Longs, letters: Ints, count: int, block: int) -> int:
    """The first base from 64 x block that has room for the letters, trying 64 at once."""
    while True:
        clashes = 0
        for i in range(count):
            word, bit = block + (letters[i] >> 6), letters[i] & 63
            clashes |= shift_right(taken[word], bit) | taken[word + 1] << 1 << 63 - bit
            if clashes == -1:
                break
        if clashes != -1:
            return 64 * block + trailing_zeros(~clashes)
        block += 1


@kernel
def _place(
    keys: Ints,
    offsets: Longs,
    order: Longs,
    width: int,
    nodes: Array,
    taken: Longs,
    queue: Ints,
    letters: Ints,
    resume: Longs,
) -> int:
    """Lay nodes out breadth first. Returns how many slots a search may touch, or 0 if out of room.

    A node in the queue is (slot, first, last, depth): its keys are order[first:last].
    """
    taken[0], queue[2] = 1, len(order)
    head, tail, size = 0, 4, width
    while head < tail:
        node, first, last, depth = queue[head], queue[head + 1], queue[head + 2], queue[head + 3]
        head += 4
        count = 0
        for at in range(first, last):
            position = offsets[order[at]] + depth
            if position == offsets[order[at] + 1]:
                nodes[node]["key"] = order[at]
                continue
            if count == 0 or keys[position] != letters[count - 1]:
                letters[count] = keys[position]
                queue[tail + 1], queue[tail + 3] = at, depth + 1
                count, tail = count + 1, tail + 4
            queue[tail - 2] = at + 1
        if count == 0:
            continue
        if size + 2 * width + 256 > len(nodes):
            return 0
        # Where a node did not fit, the next with as many children seldom will: never look back.
        family = min(count, len(resume) - 1)
        base = nodes[node]["base"] = _free_base(taken, letters, count, resume[family])
        resume[family], size = base >> 6, max(size, base + width)
        for i in range(count):
            slot = queue[tail - 4 * (count - i)] = base + letters[i]
            nodes[slot]["parent"] = node
            taken[slot >> 6] |= 1 << (slot & 63)
    return size


def build_nodes(keys: Ints, offsets: Longs, order: Longs, width: int) -> Array:
    """Nodes for keys of letters from 1 to width - 1. `order` sorts the keys; of twins, the last
    one counts. The root's base is 0, so its child by a letter is that letter.
    """
    room = len(keys) + 4 * width + 1024
    while True:
        nodes = np.frombuffer(bytearray(_EMPTY_NODE) * room, NODE)
        taken, queue = np.zeros(room // 64 + 2, np.int64), np.zeros(4 * len(keys) + 4, np.int32)
        letters, resume = np.empty(width, np.int32), np.zeros(32, np.int64)
        if size := _place(keys, offsets, order, width, nodes, taken, queue, letters, resume):
            return nodes[:size].view(np.int32).copy().view(NODE)
        room *= 2


def code_points(text: str) -> Ints:
    return np.frombuffer(text.encode("utf-32-le"), np.int32)


def letter_table(alphabet: Array) -> Ints:
    letters = np.zeros(CODE_POINTS, np.int32)
    letters[alphabet] = np.arange(1, len(alphabet) + 1)
    return letters


def build_trie(keys: Sequence[str], nearly_sorted: Sequence[int] = ()) -> Trie:
    """A node's `key` is an index into `keys`. An empty key never matches.

    `nearly_sorted` may list every key's index, which saves time the nearer they are to key order.
    """
    codes = code_points("".join(keys))
    uses = np.bincount(codes)
    alphabet = np.flatnonzero(uses)
    letters = letter_table(alphabet[np.argsort(-uses[alphabet], kind="stable")])
    offsets = running_total(np.fromiter(map(len, keys), np.int64, len(keys)))
    order = np.array(sorted(nearly_sorted or range(len(keys)), key=keys.__getitem__), np.int64)
    return Trie(build_nodes(letters[codes], offsets, order, len(alphabet) + 1), letters)
