"""Finds the least of many changing values, the leftmost of equals, with one vector step a level.

It is a tree with LANES children to a node: those of node i start at (i + 1) x LANES. A key is a
value with its own lane in the low bits. Most words fit the top level alone.
"""

from tokenizer_core.kernels.arrays import Ints
from tokenizer_core.kernels.jit import inline
from tokenizer_core.kernels.machine import LANES, least_of_8, least_of_lanes

NEVER = 1 << 25  # Above every value.
_LANE = LANES - 1
_LANE_BITS = _LANE.bit_length()


@inline
def first_leaf(count: int) -> int:
    first, room = 0, LANES
    while room < count:
        first, room = first + room, room * LANES
    return first


@inline
def put(keys: Ints, node: int, value: int) -> None:
    keys[node] = value << _LANE_BITS | node & _LANE


@inline
def build(keys: Ints, first: int, count: int) -> None:
    """Fill the tree, given `count` leaves that were `put` from `first`."""
    for lane in range(LANES):
        keys[first + count + lane] = NEVER << _LANE_BITS
    while first:
        parents, blocks = (first >> _LANE_BITS) - 1, (count >> _LANE_BITS) + 1
        for i in range(blocks + _LANE & ~_LANE):
            least = least_of_lanes(keys, first + i * LANES) >> _LANE_BITS if i < blocks else NEVER
            put(keys, parents + i, least)
        first, count = parents, blocks - 1


@inline
def update(keys: Ints, node: int, value: int) -> None:
    put(keys, node, value)
    while node >= LANES:
        value = least_of_lanes(keys, node & ~_LANE) >> _LANE_BITS
        node = (node >> _LANE_BITS) - 1
        put(keys, node, value)


@inline
def winner(keys: Ints, first: int, count: int) -> tuple[int, int]:
    """The least value and, unless that is NEVER, which leaf has it."""
    top = min(least_of_8(keys, 0), least_of_8(keys, 8)) if count <= 16 else least_of_lanes(keys, 0)
    node = top & _LANE
    while node < first and top >> _LANE_BITS != NEVER:
        children = node + 1 << _LANE_BITS
        node = children + (least_of_lanes(keys, children) & _LANE)
    return top >> _LANE_BITS, node - first
