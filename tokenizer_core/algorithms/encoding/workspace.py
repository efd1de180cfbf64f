"""What a model works with while it encodes, and how the driver finds its function."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from tokenizer_core.kernels.arrays import Array, Bytes, Floats, Ids, Ints, Longs, scratch
from tokenizer_core.kernels.hashing import uniform
from tokenizer_core.kernels.jit import OPTIONS, inline, routine
from tokenizer_core.kernels.spans import bounds

GROUP = 256  # The most words that a model is given at once.
WALKS_ROOM = 1 << 17  # For the part of a Unigram lattice that is listed at once.
# BPE's record of a word: its cells, and the merge that it is about to make.
_FIELDS = "first", "count", "rank", "left", "at", "right", "left slot", "right slot"
_MERGING = np.dtype([(name, np.int32) for name in _FIELDS], align=True)
_ENCODERS: dict[type, Any] = {}


class Workspace(NamedTuple):
    """Room for a model to encode words of up to `size` bytes in all."""

    symbols: Ints
    links: Ints
    keys: Ints
    scores: Floats
    walks: Ints
    edges: Ints
    merging: Array
    last_cells: Ints
    random: Longs  # The document's seed, and how many numbers it has drawn.
    sampling: bool
    alpha: float

    @staticmethod
    def of(size: int, alpha: float | None = None) -> Workspace:
        cells = size + size // 16 + 8 * GROUP
        return Workspace(
            scratch("symbols", cells, np.int32),
            scratch("links", cells, np.int32),
            scratch("keys", cells, np.int32),
            scratch("scores", cells, np.float64),
            scratch("walks", WALKS_ROOM, np.int32),
            scratch("edges", WALKS_ROOM, np.int32),
            scratch("merging", GROUP, _MERGING),
            scratch("last cells", GROUP, np.int32),
            np.zeros(2, np.int64),
            alpha is not None,
            float(alpha or 0),
        )


@inline
def draw(work: Workspace) -> float:
    work.random[1] += 1
    return uniform(work.random[0], work.random[1])


def encodes_words_for[F](tables: type) -> Callable[[F], F]:
    """Register f(tables, data, spans, work, ids, offsets).

    It puts word i in ids[offsets[i]:offsets[i + 1]]. Words are in order; offsets[0] is 0.
    """

    def register(function: F) -> F:
        _ENCODERS[tables] = function
        return function

    return register


def encodes_each_word_for(tables: type) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Register f(tables, data, start, end, work, ids, n), which appends at n and returns n."""

    def register(append: Callable[..., int]) -> Callable[..., int]:
        @encodes_words_for(tables)
        @routine
        def encode(
            model: Any, data: Bytes, spans: Longs, work: Workspace, ids: Ids, offsets: Longs
        ) -> None:
            for i in range(len(spans)):
                start, end = bounds(spans[i])
                offsets[i + 1] = append(model, data, start, end, work, ids, offsets[i])

        return append

    return register


def ask_model(*arguments: Any) -> None:
    raise NotImplementedError("chosen when a kernel is compiled, by the type of the tables")


@overload(ask_model, jit_options=OPTIONS | {"forceinline": True, "no_cpython_wrapper": True})
def _choose_encoder(*arguments: Any) -> Any:
    encode = _ENCODERS[arguments[0].instance_class]

    def call(*arguments: Any) -> None:
        encode(*arguments)

    return call
