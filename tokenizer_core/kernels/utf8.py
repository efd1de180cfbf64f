"""Characters and short runs of bytes, read from valid UTF-8."""

import numpy as np
from numba import int64

from tokenizer_core.kernels.arrays import Array, Bytes, Longs, read_only
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import bytes_between, load_8_bytes, store_8_bytes

CODE_POINTS = 0x110000
BYTES_OF_UTF8 = frozenset([*range(0xC0), *range(0xC2, 0xF5)])
_MASKS = np.frombuffer(
    b"".join((b"\xff" * min(n, 15)).ljust(16, b"\0") for n in range(17)), np.int64
)


@inline
def char_at(data: Bytes, at: int) -> tuple[int, int]:
    """The code point that starts at `at`, and where the next one starts."""
    lead = int64(data[at])
    if lead < 0x80:
        return lead, at + 1
    second = data[at + 1] & 0x3F
    if lead & 0xF0 == 0xE0:
        return (lead & 0x0F) << 12 | second << 6 | data[at + 2] & 0x3F, at + 3
    if lead < 0xE0:
        return (lead & 0x1F) << 6 | second, at + 2
    rest = (data[at + 2] & 0x3F) << 6 | data[at + 3] & 0x3F
    return (lead & 0x07) << 18 | second << 12 | rest, at + 4


@inline
def entry_at(table: Array, data: Bytes, at: int) -> tuple[int, int]:
    """The character's entry in a table of all code points, and where the next one starts."""
    code, after = char_at(data, at)
    return int64(table[code]), after


@inline
def char_before(data: Bytes, at: int) -> int:
    """Where the character that ends at `at` starts."""
    at -= 1
    while data[at] & 0xC0 == 0x80:
        at -= 1
    return at


@inline
def bytes_at(data: Bytes, at: int, count: int) -> int:
    """Up to 8 bytes as a little-endian number. A count of 0 or less gives 0."""
    if at + 8 <= len(data):
        half = 4 * min(max(count, 0), 8)  # In two steps, since a shift by 64 is undefined.
        return load_8_bytes(data, at) & ~(-1 << half << half)
    value = 0
    for i in range(min(count, 8)):
        value |= int64(data[at + i]) << 8 * i
    return value


@inline
def short_text(data: Bytes, at: int, count: int) -> tuple[int, int]:
    """From 0 to 16 bytes, as two numbers. The 16th is left out: its place is for a length."""
    if at + 16 <= len(data):
        head, tail = load_8_bytes(data, at), load_8_bytes(data, at + 8)
        return head & _MASKS[2 * count], tail & _MASKS[2 * count + 1]
    return bytes_at(data, at, count), bytes_at(data, at + 8, min(count - 8, 7))


@inline
def copy_bytes(data: Bytes, start: int, end: int, out: Bytes, at: int) -> int:
    """Copy data[start:end] to out[at:], and return its end there. May spoil the next 16 bytes."""
    size = end - start
    if end + 16 <= len(data) and at + size + 16 <= len(out):
        store_8_bytes(out, at, load_8_bytes(data, start))
        store_8_bytes(out, at + 8, load_8_bytes(data, start + 8))
        done = 16
        while done < size:
            store_8_bytes(out, at + done, load_8_bytes(data, start + done))
            done += 8
    else:
        for i in range(size):
            out[at + i] = data[start + i]
    return at + size


def are_utf8(data: Bytes, offsets: Longs) -> bool:
    """Whether each data[offsets[i]:offsets[i + 1]] is valid. The offsets must start at 0."""
    whole = data if len(data) >= 64 else np.frombuffer(data.tobytes().ljust(64), np.uint8)
    return _are_utf8(read_only(whole), read_only(offsets))


@inline
def _faults_in(data: Bytes, at: int) -> int:
    """A bit for each of 64 bytes that cannot follow those before it among the 64."""
    expected = (
        bytes_between(data, at, 0xC0, 0xFF) << 1
        | bytes_between(data, at, 0xE0, 0xFF) << 2
        | bytes_between(data, at, 0xF0, 0xFF) << 3
    )
    following = bytes_between(data, at, 0x80, 0xBF)
    below_90, below_a0 = bytes_between(data, at, 0x80, 0x8F), bytes_between(data, at, 0x80, 0x9F)
    return (
        expected ^ following
        | bytes_between(data, at, 0xC0, 0xC1)  # These three spell a character in too many bytes,
        | bytes_between(data, at, 0xE0, 0xE0) << 1 & below_a0
        | bytes_between(data, at, 0xF0, 0xF0) << 1 & below_90
        | bytes_between(data, at, 0xED, 0xED) << 1 & ~below_a0  # this a surrogate,
        | bytes_between(data, at, 0xF4, 0xF4) << 1 & ~below_90  # and these what is past U+10FFFF.
        | bytes_between(data, at, 0xF5, 0xFF)
    )


@kernel
def _are_utf8(data: Bytes, offsets: Longs) -> bool:
    """Windows overlap by three bytes, which is as far as a character reaches back."""
    size, faults = len(data), _faults_in(data, 0)
    for at in range(61, size - 3, 61):
        if bytes_between(data, min(at, size - 64), 0x80, 0xFF):
            faults |= _faults_in(data, min(at, size - 64)) & ~7
    for i in range(1, len(offsets)):
        if not offsets[i - 1] <= offsets[i] <= size:
            return False
        faults |= offsets[i] < size and data[offsets[i]] & 0xC0 == 0x80
    return not (
        faults or data[size - 1] >= 0xC0 or data[size - 2] >= 0xE0 or data[size - 3] >= 0xF0
    )
