"""Keys of 15 bytes of a word and one of its size, hashed eight at a time in vector registers."""

from typing import Any

from llvmlite import ir

from tokenizer_core.kernels.arrays import Bytes, Longs
from tokenizer_core.kernels.jit import routine
from tokenizer_core.kernels.machine import I8, I32, I64, operation, pointer

LONG = 16 << 56  # The second half of the key of any longer word, and of a WHOLE one.
KEYS_AT_ONCE = 512
HASHES = 2 * KEYS_AT_ONCE  # Word i's key is at 2i, and its hash at HASHES + i.
_GOLDEN = 0x9E37_79B9_7F4A_7C15
_LANES = 8


def _all(value: int, kind: Any) -> Any:
    return kind([value] * kind.count)


def _picked(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(list(lanes)))


def _sizes(builder: Any, spans: Any, at: Any, count: int) -> Any:
    """Each word's size, at most 16, in each of 16 bytes. The WHOLE bit makes a word look long."""
    longs = ir.VectorType(I64, count)
    packed = builder.load(pointer(builder, spans, at, longs), align=8)
    ends = builder.and_(packed, _all(2**32 - 1, longs))
    sizes, most = builder.sub(ends, builder.lshr(packed, _all(32, longs))), _all(16, longs)
    sizes = builder.select(builder.icmp_signed("<", sizes, most), sizes, most)
    sizes = builder.bitcast(sizes, ir.VectorType(I8, 8 * count))
    return _picked(builder, sizes, sizes, [place // 16 * 8 for place in range(16 * count)])


def _texts(builder: Any, data: Any, spans: Any, at: Any, count: int) -> Any:
    """The 16 bytes from each word's start."""
    parts, text = [], ir.VectorType(I8, 16)
    for word in range(count):
        half = builder.gep(pointer(builder, spans, at, I32), [I64(2 * word + 1)])
        # Atomic, or LLVM would pick it out of the vector of spans, which is slower.
        start = builder.zext(builder.load_atomic(half, "monotonic", 4), I64)
        parts.append(builder.load(pointer(builder, data, start, text), align=1))
    while len(parts) > 1:
        first, second, *parts = parts
        parts.append(_picked(builder, first, second, range(2 * first.type.count)))
    return parts[0]


def _maker_of(count: int) -> Any:
    longs, places = ir.VectorType(I64, count), range(16 * count)

    def make(builder: Any, data: Any, spans: Any, at: Any, keys: Any) -> None:
        sizes, texts = _sizes(builder, spans, at, count), _texts(builder, data, spans, at, count)
        kind = texts.type
        kept = builder.and_(sizes, _all(15, kind))  # None of a long word.
        inside = builder.icmp_unsigned("<", kind([place % 16 for place in places]), kept)
        with_sizes = [place + len(places) * (place % 16 == 15) for place in places]
        made = _picked(builder, builder.select(inside, texts, kind(None)), sizes, with_sizes)
        builder.store(made, pointer(builder, keys, builder.add(at, at), kind), align=8)

        halves = builder.bitcast(made, ir.VectorType(I64, 2 * count))
        heads, tails = (_picked(builder, halves, halves, range(i, 2 * count, 2)) for i in (0, 1))
        hashes = builder.mul(builder.xor(heads, tails), _all(_GOLDEN, longs))
        builder.store(hashes, pointer(builder, keys, builder.add(at, I64(HASHES)), longs), align=8)

    return operation(make)


_make_one, _make_many = _maker_of(1), _maker_of(_LANES)


@routine
def make_keys(data: Bytes, spans: Longs, keys: Longs) -> None:
    """For up to KEYS_AT_ONCE words in order. Only a hash's high bits are mixed.

    A word that starts in the last 15 bytes of the data is taken for a long one.
    """
    done, last_start = 0, len(data) - 16
    while done + _LANES <= len(spans) and spans[done + _LANES - 1] >> 32 <= last_start:
        _make_many(data, spans, done, keys)
        done += _LANES
    for word in range(done, len(spans)):
        if spans[word] >> 32 <= last_start:
            _make_one(data, spans, word, keys)
        else:
            keys[2 * word], keys[2 * word + 1], keys[HASHES + word] = 0, LONG, 0
