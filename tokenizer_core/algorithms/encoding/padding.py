"""Lists of ids as one rectangle, which is what a network takes."""

from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tokenizer_core.algorithms.companions import CONFIG, TOKEN_MAP, Companions, token_named
from tokenizer_core.algorithms.encoding.encoded import Encoded
from tokenizer_core.algorithms.roles import usual_roles
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Longs, running_total

Side = Literal["right", "left"]


class Padded(NamedTuple):
    """A row for each text. `mask` is true where `ids` holds a token, and false on the padding."""

    ids: Longs
    mask: NDArray[np.bool_]


class Padding:
    """`opens` and `closes` say that every list starts or ends with a special token."""

    def __init__(
        self, max_length: Any, pad_id: Any, side: Side, opens: bool = False, closes: bool = False
    ) -> None:
        least = max(opens + closes, 1)
        if max_length is not None and not (_is_whole(max_length) and max_length >= least):
            room = ", to hold the first and the last token" * (least > 1)
            raise TokmillError(
                f"max_length is a whole number of {least} or more{room}, not {max_length!r}."
            )
        if not (_is_whole(pad_id) and -(2**63) <= pad_id < 2**63):
            raise TokmillError(f"pad_id is a whole number, not {pad_id!r}.")
        if side not in ("right", "left"):
            raise TokmillError(f"padding_side is 'right' or 'left', not {side!r}.")
        self._max_length, self._pad_id, self._side, self._closes = max_length, pad_id, side, closes

    def __call__(self, parts: Iterable[Encoded]) -> Padded:
        nothing = Encoded(np.empty(0, np.uint32), np.zeros(1, np.int64))
        ids, offsets = Encoded.concatenate([*map(self._truncated, parts)] or [nothing])
        lengths = np.diff(offsets)
        places = np.arange(self._max_length or lengths.max(initial=0))
        mask = (places if self._side == "right" else places[::-1]) < lengths[:, None]
        rows = np.full(mask.shape, self._pad_id, np.int64)
        rows[mask] = ids
        return Padded(rows, mask)

    def _truncated(self, part: Encoded) -> Encoded:
        lengths = np.diff(part.offsets)
        if self._max_length is None or not (is_long := lengths > self._max_length).any():
            return part
        lengths[is_long] = self._max_length
        offsets = running_total(lengths)
        places = np.arange(offsets[-1]) + np.repeat(part.offsets[:-1] - offsets[:-1], lengths)
        if self._closes:
            places[offsets[1:] - 1] = part.offsets[1:] - 1
        return Encoded(part.ids[places], offsets)


def _is_whole(number: Any) -> bool:
    return isinstance(number, Integral) and not isinstance(number, bool)


def pad_id_in(
    companions: Companions,
    special: Iterable[str],
    token_to_id: Callable[[str], int | None],
    *stand_ins: int | None,
) -> int:
    """The pad token that a model's files name, or the usual one; else the first stand-in, or 0."""
    section = companions.sections.get("padding") or {}
    named = [config.get("pad_token") for config in map(companions.parsed, (CONFIG, TOKEN_MAP))]
    named += [section.get("pad_token"), usual_roles(special).get("pad")]
    ids = [token_to_id(token) for token in map(token_named, named) if token]
    return next(i for i in (*ids, *stand_ins, 0) if i is not None)
