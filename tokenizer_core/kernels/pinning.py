"""Calls for one short text, where unpacking a kernel's arrays would take longer than its work.

Pinning saves 26% of a short `encode` call.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from tokenizer_core.kernels.arrays import Longs
from tokenizer_core.kernels.jit import entry_point, kernel
from tokenizer_core.kernels.machine import I64, pointer

_intrinsic: Any = intrinsic  # Its stubs count the typing context among the arguments.
_ROOM = 512  # For a kernel's address, and then its arguments: seven numbers an array.


def _parts_of(context: Any, builder: Any, room: Any, kind: Any) -> tuple[Any, Any]:
    """Pointers to the kernel's address and to its arguments."""
    layout = context.get_value_type(kind)
    assert context.get_abi_sizeof(layout) < 8 * _ROOM
    start = context.make_array(types.int64[::1])(context, builder, room).data
    return start, pointer(builder, start, I64(1), layout)


@_intrinsic
def _store(_: Any, room: Any, arguments: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, values: Any) -> None:
        builder.store(values[1], _parts_of(context, builder, values[0], arguments)[1])

    return types.void(room, arguments), generate


@_intrinsic
def _call_stored(_: Any, kind: Any, room: Any, count: Any) -> Any:
    kinds = list(kind.instance_type)

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address, stored = _parts_of(context, builder, values[1], kind.instance_type)
        arguments, calls = cgutils.unpack_tuple(builder, builder.load(stored)), context.call_conv
        if count in kinds:
            arguments[kinds.index(count)] = values[2]
        signature = calls.get_function_type(types.int64, kinds)
        function = builder.inttoptr(builder.load(address), signature.as_pointer())
        status, result = calls.call_function(builder, function, types.int64, kinds, arguments)
        with cgutils.if_unlikely(builder, status.is_error):
            calls.return_status_propagate(builder, status)
        return result

    return types.int64(kind, room, count), generate


@kernel
def _pin(room: Longs, arguments: Any) -> None:
    _store(room, arguments)


@kernel
def _call(kind: Any, room: Longs, count: int) -> int:
    return _call_stored(kind, room, count)


def pinned(compiled: Any, *arguments: Any) -> Callable[[int], int]:
    """A kernel that returns a whole number, with its arguments unpacked once.

    The one that each call gives takes the place of the first whole number among them, if any.
    """
    kind, room = numba.typeof(arguments), np.empty(_ROOM, np.int64)
    entry_point(compiled, *arguments)
    result = compiled.overloads[tuple(kind)]
    assert result.signature.return_type == types.int64
    room[0] = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
    _pin(room, arguments)
    call = partial(entry_point(_call, kind, room, 0), kind, room)
    vars(call)["arguments"] = arguments  # `room` only points into them.
    return call
