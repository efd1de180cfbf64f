"""MinHash over word 5-grams: short signatures that show which documents are alike.

Each of 128 lanes orders all 5-grams in its own way, and keeps a document's first. Two documents
agree in a lane as often as their sets of 5-grams overlap (their Jaccard similarity). A band is 8
lanes hashed to a key, and documents that share a key are worth comparing. The sketch, 4 bits of
each lane, then tells how alike they are, so pages that only share a template both stay.
"""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from llvmlite import ir

from tokenizer_core.counting.selection import shuffle_keys
from tokenizer_core.kernels.arrays import Array, Bytes, Floats, Hashes, Ints, Longs, read_only
from tokenizer_core.kernels.hashing import hash_texts, mix
from tokenizer_core.kernels.jit import kernel
from tokenizer_core.kernels.machine import I32, I64, operation, pointer, spread
from tokenizer_core.kernels.strings import Strings
from tokenizer_core.text.segmented import Segmented

BANDS = 12  # A pair at 0.9 shares a key 999 times in 1,000, and one at 0.8 nine times in ten.
SKETCH_BYTES = 64
LEAST_SIMILARITY = 0.75  # Five standard errors of a sketch from both 0.5 and 0.9.
_LANES, _GRAM = 2 * SKETCH_BYTES, 5
_MULTIPLIERS = shuffle_keys(0, 0, _LANES).astype(np.uint32) | np.uint32(1)
_IS_DIGIT, _IS_WORD = 1, 2  # The last bits of a word's hash. A blank word's hash is 0.


class Signatures(NamedTuple):
    keys: Hashes  # A row of BANDS for each document.
    sketches: Bytes  # A row of SKETCH_BYTES.


@operation
def _lower_lanes(builder: Any, lanes: Any, multipliers: Any, gram: Any) -> None:
    """Lanes take the hash's halves in turn, so documents of one 5-gram differ by all 64 bits."""
    vector = ir.VectorType(I32, _LANES)
    halves = builder.bitcast(spread(builder, gram, ir.VectorType(I64, _LANES // 2)), vector)
    place, factors = (pointer(builder, array, I64(0), vector) for array in (lanes, multipliers))
    old, new = builder.load(place, align=4), builder.mul(halves, builder.load(factors, align=4))
    builder.store(builder.select(builder.icmp_unsigned("<", new, old), new, old), place, align=4)


class _Lanes(NamedTuple):
    multipliers: Array
    least: Array
    pairs: Longs  # The same memory as `least`.


@kernel
def _sign(
    words: Longs,
    references: Ints,
    word_offsets: Longs,
    hashes: Longs,
    lanes: _Lanes,
    keys: Longs,
    sketches: Bytes,
) -> None:
    multipliers, least, pairs = lanes
    for document in range(len(hashes)):
        for pair in range(len(pairs)):
            pairs[pair] = -1
        at, end = word_offsets[document], word_offsets[document + 1]
        waiting = held = count = last_1 = last_2 = last_3 = last_4 = gram = 0
        while at <= end:
            word, waiting = waiting, 0
            if not word:
                if at < end:
                    word, waiting = words[2 * references[at]], words[2 * references[at] + 1]
                at += 1
            # A number is one word. Long tables share all 100,000 5-grams of single digits.
            if word & held & _IS_DIGIT:
                held = mix(held, word) | _IS_DIGIT
                continue
            if held:
                gram, last_4 = mix(last_4, held), mix(last_3, held)
                last_3, last_2, last_1 = mix(last_2, held), mix(last_1, held), held
                count += 1
                if count >= _GRAM:
                    _lower_lanes(least, multipliers, gram)
            held = word
        if count < _GRAM:  # All its words together, or its text if it has none.
            _lower_lanes(least, multipliers, gram if count else hashes[document])
        for band in range(BANDS):
            first = 4 * band
            left, right = (
                mix(pairs[first], pairs[first + 1]),
                mix(pairs[first + 2], pairs[first + 3]),
            )
            keys[document * BANDS + band] = mix(left ^ band, right)
        for lane in range(SKETCH_BYTES):
            low = np.uint32(least[lane] * multipliers[0]) >> 28
            high = np.uint32(least[lane + SKETCH_BYTES] * multipliers[0]) >> 28
            sketches[document * SKETCH_BYTES + lane] = low | high << 4


def _halves(words: pa.Array) -> tuple[pa.Array, pa.Array]:
    """A leading mark and the rest, or the word and nothing: "：Java" and "： Java" then agree."""
    first, rest = pc.utf8_slice_codeunits(words, 0, 1), pc.utf8_slice_codeunits(words, 1)
    is_whole, nothing = pc.utf8_is_alnum(first), pa.scalar("", words.type)
    return pc.if_else(is_whole, words, first), pc.if_else(is_whole, nothing, rest)


def _marked_hashes(words: pa.Array) -> Longs:
    strings = Strings.trusted(words)
    sizes = np.diff(strings.offsets)
    is_digit = (sizes == 1) & pc.ascii_is_decimal(words).to_numpy(zero_copy_only=False)
    return (hash_texts(strings).view(np.int64) & ~_IS_DIGIT | _IS_WORD | is_digit) * (sizes > 0)


def signatures(segmented: Segmented, hashes: Hashes) -> Signatures:
    """Whitespace does not count, so a copy that is wrapped or indented anew has the same."""
    halves = _halves(pc.utf8_trim_whitespace(segmented.lexicon.to_arrow()))
    least = np.empty(_LANES, np.uint32)
    keys = np.empty((len(hashes), BANDS), np.int64)
    sketches = np.empty((len(hashes), SKETCH_BYTES), np.uint8)
    _sign(
        np.stack(list(map(_marked_hashes, halves)), axis=1).ravel(),
        read_only(segmented.references),
        read_only(segmented.word_offsets),
        read_only(hashes.view(np.int64)),
        _Lanes(_MULTIPLIERS, least, least.view(np.int64)),
        keys.ravel(),
        sketches.ravel(),
    )
    return Signatures(keys.view(np.uint64), sketches)


def similarity(sketches: Bytes, others: Bytes) -> Floats:
    """Row by row. One lane in 16 agrees by chance."""
    differing = sketches ^ others
    agreeing = np.count_nonzero(differing < 16, axis=1) + np.count_nonzero(
        differing << 4 == 0, axis=1
    )
    return (16 * agreeing / _LANES - 1) / 15
