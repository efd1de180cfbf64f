"""Finds the least of many changing values, the leftmost of equals, with one vector step a level.

The values lie side by side. Each level after them holds the least of every LANES entries of the
level before, until one has at most LANES. Most words need no such level.
"""

from tokenizer_core.kernels.arrays import Ints
from tokenizer_core.kernels.jit import inline
from tokenizer_core.kernels.machine import LANE_BITS, LANES, least_lane

NEVER = (1 << 32 - LANE_BITS) - 1  # Above every value.
_LANE = LANES - 1


@inline
def _level_size(count: int, shift: int) -> int:
    return (count - 1 >> shift) + 1


@inline
def room_for_levels(count: int) -> int:
    room = 0
    while count > LANES:
        count = _level_size(count, LANE_BITS)
        room += count
    return room


@inline
def build(keys: Ints, first: int, count: int) -> None:
    """Add the levels after keys[first:first + count]."""
    while count > LANES:
        for block in range(0, count, LANES):
            least = least_lane(keys, first + block, count - block)
            keys[first + count + (block >> LANE_BITS)] = least >> LANE_BITS
        first, count = first + count, _level_size(count, LANE_BITS)


@inline
def refresh(keys: Ints, first: int, count: int, at: int) -> None:
    """Bring the levels up to date with a change to keys[at]."""
    entry = at - first
    while count > LANES:
        block = entry & ~_LANE
        least = least_lane(keys, first + block, count - block)
        first, count, entry = first + count, _level_size(count, LANE_BITS), entry >> LANE_BITS
        keys[first + entry] = least >> LANE_BITS


@inline
def winner(keys: Ints, first: int, count: int) -> tuple[int, int]:
    """The least value, and its place in `keys`."""
    shift = 0
    while _level_size(count, shift) > LANES:
        first, shift = first + _level_size(count, shift), shift + LANE_BITS
    top = least_lane(keys, first, _level_size(count, shift))
    entry = top & _LANE
    while shift:
        shift, block = shift - LANE_BITS, entry << LANE_BITS
        first -= _level_size(count, shift)
        entry = block + (least_lane(keys, first + block, _level_size(count, shift) - block) & _LANE)
    return top >> LANE_BITS, first + entry
