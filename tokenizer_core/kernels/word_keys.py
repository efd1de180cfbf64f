"""Short words as 16-byte keys with their hashes, made eight at a time in vector registers."""

from typing import Any

import numpy as np
from llvmlite import ir

from tokenizer_core.kernels.arrays import Bytes, Longs
from tokenizer_core.kernels.jit import routine
from tokenizer_core.kernels.machine import I8, I32, I64, operation, pointer

KEY_BYTES = 15  # The 16th byte of a key is the word's length.
LENGTH_AT = 56
LONG = KEY_BYTES + 1 << LENGTH_AT  # The second half of any longer word's key, and a WHOLE one's.
KEYS_AT_ONCE = 512
HASHES = 2 * KEYS_AT_ONCE  # Word i's key is at 2i, and its hash at HASHES + i.
_GOLDEN = 0x9E37_79B9_7F4A_7C15
_LANES = 8


def _all(value: int, kind: Any) -> Any:
    return kind([value] * kind.count)


def _picked(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(I32, len(lanes))(list(lanes)))


def _maker_of(count: int) -> Any:
    longs, text = ir.VectorType(I64, count), ir.VectorType(I8, 16 * count)
    places = np.arange(16 * count)

    def make(builder: Any, data: Any, spans: Any, at: Any, keys: Any) -> None:
        packed = builder.load(pointer(builder, spans, at, longs), align=8)
        # The WHOLE bit makes a word look long.
        ends, starts = (
            builder.and_(packed, _all(2**32 - 1, longs)),
            builder.lshr(packed, _all(32, longs)),
        )
        sizes, most = builder.sub(ends, starts), _all(KEY_BYTES + 1, longs)
        sizes = builder.select(builder.icmp_signed("<", sizes, most), sizes, most)
        sizes = builder.bitcast(sizes, ir.VectorType(I8, 8 * count))
        sizes = _picked(builder, sizes, sizes, (places // 16 * 8).tolist())

        words = []
        for lane in range(count):
            start = builder.gep(pointer(builder, spans, at, I32), [I64(2 * lane + 1)])
            start = builder.zext(builder.load_atomic(start, "monotonic", 4), I64)
            words.append(
                builder.load(pointer(builder, data, start, ir.VectorType(I8, 16)), align=1)
            )
        while len(words) > 1:
            first, second, *words = words
            words.append(_picked(builder, first, second, range(2 * first.type.count)))
        kept = builder.and_(sizes, _all(KEY_BYTES, text))
        inside = builder.icmp_unsigned("<", text((places % 16).tolist()), kept)
        made = builder.select(inside, words[0], text(None))
        made = _picked(builder, made, sizes, (places + (places % 16 == 15) * len(places)).tolist())
        builder.store(made, pointer(builder, keys, builder.add(at, at), text), align=8)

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
