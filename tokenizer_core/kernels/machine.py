"""Single machine operations that numba has no name for, in portable LLVM IR.

None checks bounds: each caller proves that the bytes it touches exist.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

I1, I8, I32, I64, I128 = map(ir.IntType, (1, 8, 32, 64, 128))
LANE_BITS = 5
LANES = 1 << LANE_BITS


def operation(emit: Callable[..., Any]) -> Any:
    """Make `emit(builder, ...)` callable in kernels. An array arrives as its data pointer."""

    def signature_and_code(*kinds: Any) -> Any:
        kinds = tuple(k if isinstance(k, types.Array) else types.int64 for k in kinds)

        def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
            operands = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(kinds, values, strict=True)
            ]
            return emit(builder, *operands) or I64(0)

        return types.int64(*kinds), generate

    by_arity = {
        1: lambda _, a: signature_and_code(a),
        2: lambda _, a, b: signature_and_code(a, b),
        3: lambda _, a, b, c: signature_and_code(a, b, c),
        4: lambda _, a, b, c, d: signature_and_code(a, b, c, d),
    }
    return intrinsic(by_arity[emit.__code__.co_argcount - 1])


def pointer(builder: Any, array: Any, at: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(array, [at]), kind.as_pointer())


def _call(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


@operation
def load_8_bytes(builder: Any, array: Any, at: Any) -> Any:
    return builder.load(pointer(builder, array, at, I64), align=1)


@operation
def store_8_bytes(builder: Any, array: Any, at: Any, value: Any) -> None:
    builder.store(value, pointer(builder, array, at, I64), align=1)


@operation
def prefetch(builder: Any, array: Any, at: Any) -> None:
    """Harmless at any address."""
    address = pointer(builder, array, at, I8)
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@operation
def trailing_zeros(builder: Any, value: Any) -> Any:
    return builder.cttz(value, I1(0))


@operation
def shift_right(builder: Any, value: Any, bits: Any) -> Any:
    """Shifts zeros in, where >> would copy the sign."""
    return builder.lshr(value, bits)


@operation
def folded_product(builder: Any, a: Any, b: Any) -> Any:
    """The two halves of the 128-bit product, xored."""
    product = builder.mul(builder.zext(a, I128), builder.zext(b, I128))
    return builder.trunc(builder.xor(product, builder.lshr(product, I128(64))), I64)


@operation
def choose(builder: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """A conditional that LLVM may not turn into a branch."""
    choice = builder.select(builder.trunc(condition, I1), chosen, otherwise)
    choice.set_metadata("unpredictable", builder.module.add_metadata([]))
    return choice


@operation
def wrapping_sum(builder: Any, a: Any, b: Any) -> Any:
    """With +, numba lets LLVM assume that there is no overflow."""
    return builder.add(a, b)


@operation
def highest_bit(builder: Any, value: Any) -> Any:
    return builder.sub(I64(63), builder.ctlz(value, I1(0)))


@operation
def bit_count(builder: Any, value: Any) -> Any:
    return builder.ctpop(value)


def spread(builder: Any, value: Any, vector: Any) -> Any:
    one = builder.insert_element(vector(ir.Undefined), builder.trunc(value, vector.element), I32(0))
    return builder.shuffle_vector(one, one, ir.VectorType(I32, vector.count)(None))


@operation
def bytes_between(builder: Any, data: Any, at: Any, first: Any, last: Any) -> Any:
    """A bit for each of the 64 bytes from `at`: whether its value is from `first` to `last`."""
    vector = ir.VectorType(I8, 64)
    values = builder.load(pointer(builder, data, at, vector), align=1)
    shifted = builder.sub(values, spread(builder, first, vector))
    width = spread(builder, builder.sub(last, first), vector)
    return builder.bitcast(builder.icmp_unsigned("<=", shifted, width), I64)


@operation
def least_lane(builder: Any, ints: Any, at: Any, count: Any) -> Any:
    """The least value x LANES + lane among the first `count` of the LANES int32 from `at`."""
    vector = ir.VectorType(I32, LANES)
    lanes = vector(list(range(LANES)))
    values = builder.load(pointer(builder, ints, at, vector), align=4)
    keys = builder.or_(builder.shl(values, vector([LANE_BITS] * LANES)), lanes)
    counted = builder.icmp_signed("<", lanes, spread(builder, count, vector))
    keys = builder.select(counted, keys, vector([-1] * LANES))
    return builder.zext(_call(builder, f"llvm.vector.reduce.umin.v{LANES}i32", I32, keys), I64)


def _copy_of(size: int) -> Any:
    def copy(builder: Any, source: Any, start: Any, target: Any, at: Any) -> None:
        vector = ir.VectorType(I8, size)
        values = builder.load(pointer(builder, source, start, vector), align=1)
        builder.store(values, pointer(builder, target, at, vector), align=1)

    return operation(copy)


copy_16_bytes, copy_64_bytes = _copy_of(16), _copy_of(64)
