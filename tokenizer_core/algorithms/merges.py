"""A model's merges as one array. Half a million tuples would take most of the time of loading."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

Merge = tuple[int, int, int]  # The left, right and merged ids.
NO_SUCH_ID = "it names an id that it does not have"
_AFTER_TOKEN = 0xD800  # Half a surrogate pair, which no text holds.


class Merges(Sequence[Merge]):
    """It reads, and compares, as a list of tuples."""

    def __init__(self, rows: NDArray[Any]) -> None:
        if rows.size and not 0 <= rows.min() <= rows.max() < 2**31:
            raise ValueError(NO_SUCH_ID)
        self.rows = rows.astype(np.int32).reshape(-1, 3)

    @staticmethod
    def of(merges: Any) -> Merges:
        if isinstance(merges, Merges):
            return merges
        try:
            ids = list(chain.from_iterable(merges))
            if set(map(len, merges)) <= {3} and set(map(type, ids)) <= {int}:
                return Merges(np.array(ids, np.int64))
        except OverflowError:
            raise ValueError(NO_SUCH_ID) from None
        except TypeError:
            pass
        raise ValueError("a merge is not three ids")

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Any) -> Any:
        rows = self.rows[index]
        return Merges(rows) if isinstance(index, slice) else tuple(rows.tolist())

    def __iter__(self) -> Iterator[Merge]:
        return zip(*self.rows.T.tolist(), strict=True)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Merges):
            return np.array_equal(self.rows, other.rows)
        return list(self) == other

    def __repr__(self) -> str:
        return repr(list(self))

    def check_spelling(self, letters: NDArray[Any], offsets: NDArray[Any]) -> None:
        """Raises ValueError unless each pair spells its token. It takes what `letters_of` gives."""
        rows, sizes = self.rows, np.diff(offsets)
        if len(rows) and rows.max() >= len(sizes):
            raise ValueError(NO_SUCH_ID)

        def spelt(ids: NDArray[Any]) -> NDArray[Any]:
            ends = np.cumsum(sizes[ids])
            shifts = np.repeat(offsets[ids + 1] - ends, sizes[ids])
            return letters[shifts + np.arange(len(shifts))]

        fits = np.array_equal(sizes[rows[:, 0]] + sizes[rows[:, 1]], sizes[rows[:, 2]])
        if not (fits and np.array_equal(spelt(rows[:, :2].ravel()), spelt(rows[:, 2]))):
            raise ValueError("a merge does not spell its token")


def letters_of(tokens: Sequence[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The tokens' code points end to end, and where each token starts among them."""
    codes = np.array([chr(_AFTER_TOKEN).join([*tokens, ""])]).view(np.int32)
    is_end = codes == _AFTER_TOKEN
    ends = np.flatnonzero(is_end)
    return codes[~is_end], np.concatenate([[0], ends - np.arange(len(ends))])
