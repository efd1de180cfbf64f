"""The door for ids from Python: lists of them, in whatever holds them, as two flat arrays."""

from array import array
from collections.abc import Iterable
from reprlib import repr as brief
from typing import Any

import numpy as np
import pyarrow as pa

from tokenizer_core.algorithms.encoding.encoded import Encoded
from tokenizer_core.errors import TokmillError
from tokenizer_core.kernels.arrays import Array
from tokenizer_core.kernels.columns import is_table


def not_ids(ids: Any) -> TokmillError:
    return TokmillError(
        f"expected one list of ids, not {brief(ids)}. Several lists go to decode_batch."
    )


def one_list(ids: Any) -> list[Any]:
    if not isinstance(listed := list(ids) if isinstance(ids, str) else _plain(ids), list):
        raise not_ids(ids)
    return listed


def flat_ids(lists: Any) -> tuple[Array, Array]:
    """List i is ids[offsets[i]:offsets[i + 1]]. The ids are whole numbers of any size."""
    if isinstance(lists, Encoded):
        return lists
    if is_table(lists):
        raise TokmillError(f"decode_batch takes lists of ids, not a {type(lists).__name__}.")
    if isinstance(lists, np.ndarray) and lists.ndim == 2 and lists.dtype.kind in "iu":
        return lists.ravel(), np.arange(len(lists) + 1) * lists.shape[1]
    lists = lists.to_arrow() if hasattr(lists, "to_arrow") else lists
    if not isinstance(lists, pa.Array | pa.ChunkedArray):
        return _from_python(lists)
    lists = lists.combine_chunks() if isinstance(lists, pa.ChunkedArray) else lists
    if pa.types.is_fixed_size_list(lists.type):
        lists = lists.cast(pa.large_list(lists.type.value_type))
    if isinstance(lists, pa.ListArray | pa.LargeListArray) and len(lists) and not lists.null_count:
        offsets = lists.offsets.to_numpy()
        values = lists.values[offsets[0] : offsets[-1]]
        if pa.types.is_integer(values.type) and not values.null_count:
            return values.to_numpy(), offsets - offsets[0]
    return _from_python(lists.to_pylist())  # Its rows are all empty, or one is at fault.


def _from_python(lists: Any) -> tuple[Array, Array]:
    rows = _plain(lists)
    if not isinstance(rows, list):
        raise TokmillError(f"decode_batch takes lists of ids, not {brief(lists)}.")
    ids, offsets = array("q"), [0]  # Arrow and numpy would take 1.5 for 1.
    try:
        for row in rows:
            ids.fromlist(row if type(row) is list else _plain(row))
            offsets.append(len(ids))
    except TypeError, OverflowError:
        raise TokmillError(
            f"row {len(offsets) - 1} of the ids, counting from 0, is {brief(row)}. decode_batch "
            "takes lists of whole numbers, with none missing; one list goes to decode."
        ) from None
    return np.frombuffer(ids, np.int64), np.array(offsets)


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):  # An array, a tensor or a pandas column.
        return value.tolist()
    is_other = isinstance(value, Iterable) and not isinstance(value, list | str)
    return list(value) if is_other else value
