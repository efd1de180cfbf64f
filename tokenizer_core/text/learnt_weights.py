"""A learnt segmenter's weights as text, which `Rules` and JSON files can hold.

They are little-endian int16 of shape (rows, 4, 4), deflated, in base64. `tagging.py` says what they
mean. Whatever passes the check here is safe to hand to its kernels.
"""

import base64
import zlib

import numpy as np

from tokenizer_core.kernels.arrays import Array

LEAST_BITS, MOST_BITS = 12, 19  # There are 2**bits rows for features,
OTHER_ROWS = 2  # and then these.
MOST_WEIGHT = 960  # So that the 33 which make a score fit in 16 bits.
_ROW_BYTES = 32
_SIZES = [_ROW_BYTES * (2**bits + OTHER_ROWS) for bits in range(LEAST_BITS, MOST_BITS + 1)]


def weights_as_text(weights: Array) -> str:
    return base64.b64encode(zlib.compress(weights.astype("<i2").tobytes())).decode()


def weights_in(text: str) -> Array:
    inflater = zlib.decompressobj()
    try:
        data = inflater.decompress(base64.b64decode(text, validate=True), max(_SIZES) + 1)
    except ValueError, zlib.error:
        raise ValueError("the learnt weights cannot be decoded") from None
    if not inflater.eof or inflater.unused_data or len(data) not in _SIZES:
        raise ValueError("the learnt weights have the wrong size")
    weights = np.frombuffer(data, "<i2").reshape(-1, 4, 4)
    if not -MOST_WEIGHT <= weights.min() <= weights.max() <= MOST_WEIGHT:
        raise ValueError("a learnt weight is out of range")
    return weights


def checked_weights(text: str) -> str:
    weights_in(text)
    return text
