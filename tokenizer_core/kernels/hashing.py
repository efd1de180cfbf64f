"""Hashes and random draws. Stored files depend on them, so their values never change."""

import numpy as np

from tokenizer_core.kernels.arrays import Array, Bytes, Hashes, Longs
from tokenizer_core.kernels.jit import inline, kernel
from tokenizer_core.kernels.machine import folded_product, shift_right
from tokenizer_core.kernels.strings import Strings, Texts
from tokenizer_core.kernels.utf8 import bytes_at

# Odd numbers with mixed bits. No valid UTF-8 spells the first, which would zero a product.
_A, _B, _C = 0x6DFF_1B87_C0F8_35A9, 0x5851_F42D_FE95_7F2D, 0x2545_F491_4F6C_DD1D


@inline
def mix(a: int, b: int) -> int:
    return folded_product(a ^ _A, b ^ _B)


@inline
def hash_bytes(data: Bytes, start: int, end: int) -> int:
    state = folded_product(end - start + 1, _C)
    while start < end:
        second = bytes_at(data, start + 8, end - start - 8)
        state = mix(bytes_at(data, start, end - start), second ^ state) ^ state
        start += 16
    return folded_product(state, _C)


@inline
def uniform(seed: int, draw: int) -> float:
    """The seed's draw-th number in [0, 1)."""
    return shift_right(mix(mix(seed, draw), seed), 11) * 2.0**-53


@kernel
def _hash_each(strings: Strings, hashes: Longs) -> None:
    for i in range(len(hashes)):
        hashes[i] = hash_bytes(strings.data, strings.offsets[i], strings.offsets[i + 1])


@kernel
def _mix_each(seed: int, hashes: Longs, ordinals: Longs) -> None:
    for i in range(len(hashes)):
        hashes[i] = mix(mix(hashes[i], seed), ordinals[i])


def hash_texts(texts: Texts) -> Hashes:
    strings = Strings.from_texts(texts)
    hashes = np.empty(strings.size, np.int64)
    _hash_each(strings, hashes)
    return hashes.view(np.uint64)


def document_seeds(seed: int, hashes: Array, ordinals: Array) -> Hashes:
    """One seed per document, so that neither chunks nor workers change its draws."""
    seeds = np.array(hashes, np.uint64)
    numbers = np.array(np.broadcast_to(ordinals, seeds.shape), np.int64)
    _mix_each(seed % 2**63, seeds.view(np.int64), numbers)
    return seeds
