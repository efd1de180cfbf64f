"""A corpus of the Python calls without its duplicates. A run finds the same ones."""

from collections.abc import Iterable, Iterator

import numpy as np

from tokenizer_core.counting.duplicates import matches, sharing_keys
from tokenizer_core.counting.minhash import BANDS, Signatures, signatures
from tokenizer_core.kernels.arrays import Array, Hashes
from tokenizer_core.kernels.hashing import hash_texts
from tokenizer_core.kernels.strings import Strings, Texts
from tokenizer_core.kernels.threads import ordered_map
from tokenizer_core.text.segmented import segment
from tokenizer_core.text.splitting import Splitter


class Distinct:
    """Reads the parts once to find duplicates: near ones too, if there is a splitter for words."""

    def __init__(
        self, parts: Iterable[Texts], splitter: Splitter | None, workers: int | None
    ) -> None:
        def sign(part: Texts) -> tuple[Hashes, Signatures | None]:
            hashes = hash_texts(texts := Strings.from_texts(part))
            return hashes, signatures(segment(splitter, texts, 1), hashes) if splitter else None

        self._parts, signed = parts, list(ordered_map(sign, parts, workers))
        hashes = np.concatenate([np.zeros(0, np.uint64), *(own for own, _ in signed)])
        ranks = np.arange(len(hashes))
        pairs = sharing_keys(hashes, ranks)
        if near := [own for _, own in signed if own]:
            keys, sketches = map(np.concatenate, zip(*near, strict=True))
            candidates = sharing_keys(keys.ravel(), ranks.repeat(BANDS))
            pairs, _ = matches(pairs, candidates, sketches.__getitem__)
        self.stays: Array = np.ones(len(ranks), bool)
        self.stays[pairs.later] = False

    def __iter__(self) -> Iterator[Strings]:
        done = 0
        for texts in map(Strings.from_texts, self._parts):
            stays, done = self.stays[done : done + texts.size], done + texts.size
            yield texts.take(np.flatnonzero(stays).astype(np.int32))
