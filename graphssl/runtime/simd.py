"""A short vector type for Numba kernels, which LLVM keeps in the processor's vector registers.

A width is passed as a tuple of that length (see `lanes`): its length is part of its type, so kernels
specialise on it and still cache. Arithmetic takes two vectors, or a vector and then a scalar.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes = tuple[int, ...]
INT32 = ir.IntType(32)
CACHE_LINE = 64


def lanes(width: int) -> Lanes:
    return (0,) * width


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.width))


def call_llvm(builder: Any, name: str, returns: Any, *args: Any) -> Any:
    function_type = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(picks)), list(picks)))


def broadcast(builder: Any, scalar: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT32(0))
    return shuffle(builder, single, single, [0] * width)


def address(context: Any, builder: Any, kinds: Any, args: Any) -> Any:
    """Point at `array[row, column]`, given those three as the first arguments."""
    array = context.make_array(kinds[0])(context, builder, args[0])
    position = [context.cast(builder, args[i], kinds[i], types.intp) for i in (1, 2)]
    return cgutils.get_item_pointer(context, builder, kinds[0], array, position)


def _convert(context: Any, builder: Any, value: Any, source: Any, target: Vector) -> Any:
    """Make a vector of the target's type from a scalar or another vector."""
    if not isinstance(source, Vector):
        return broadcast(builder, context.cast(builder, value, source, target.dtype), target.width)
    if source.dtype == target.dtype:
        return value
    llvm_type = context.get_value_type(target)
    if isinstance(source.dtype, types.Integer):
        return builder.sitofp(value, llvm_type)
    if isinstance(target.dtype, types.Integer):
        return builder.trunc(builder.fptosi(value, ir.VectorType(INT32, source.width)), llvm_type)
    widen = source.dtype.bitwidth < target.dtype.bitwidth
    return (builder.fpext if widen else builder.fptrunc)(value, llvm_type)


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any, width: Any) -> Any:
    """Read `array[row, column:column + len(width)]`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        pointer = builder.bitcast(address(context, builder, signature.args, args), vector.as_pointer())
        return builder.load(pointer, align=1)

    return Vector(array.dtype, len(width))(array, row, column, width), emit


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """Write the vector from `array[row, column]` on, cast to the array's type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        value = _convert(context, builder, args[3], vector, Vector(array.dtype, vector.width))
        pointer = address(context, builder, signature.args, args)
        builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)

    return types.void(array, row, column, vector), emit


def emit_prefetch(builder: Any, pointer: Any) -> None:
    pointer = builder.bitcast(pointer, cgutils.voidptr_t)
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, INT32(0), INT32(2), INT32(1))


@intrinsic
def prefetch(typing: Any, array: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        emit_prefetch(builder, address(context, builder, signature.args, args))

    return types.void(array, row, column), emit


@intrinsic
def zeros(typing: Any, array: Any, width: Any) -> Any:
    """A vector of zeros with the array's element type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return Vector(array.dtype, len(width))(array, width), emit


def _larger_magnitude(builder: Any, first: Any, second: Any) -> Any:
    # Non-negative floats order like their bits, and the integer maximum is the quicker instruction.
    bits = ir.VectorType(INT32, first.type.count)
    left = builder.bitcast(first, bits)
    right = builder.and_(builder.bitcast(second, bits), bits([2**31 - 1] * bits.count))
    return builder.bitcast(builder.select(builder.icmp_signed(">", left, right), left, right), first.type)


@intrinsic
def peak(typing: Any, so_far: Any, vector: Any) -> Any:
    """Lane by lane, the larger of `so_far` and `abs(vector)`, in float32."""
    return so_far(so_far, vector), lambda context, builder, signature, args: _larger_magnitude(builder, *args)


def _choice(comparison: str) -> Any:
    @intrinsic
    def choose(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *args), *args)

        return left(left, right), emit

    return choose


minimum, maximum = _choice("<"), _choice(">")


def _reduction(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def reduce(typing: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while (width := value.type.count) > 1:
                halves = range(width // 2), range(width // 2, width)
                value = combine(builder, *(shuffle(builder, value, value, half) for half in halves))
            return builder.extract_element(value, INT32(0))

        return vector.dtype(vector), emit

    return reduce


total = _reduction(ir.IRBuilder.fadd)
largest = _reduction(_larger_magnitude)


@intrinsic
def not_above(typing: Any, vector: Any, limit: Any) -> Any:
    """A bit for each lane that is at most `limit`, the first lane in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        below = builder.fcmp_ordered("<=", args[0], _convert(context, builder, args[1], limit, vector))
        return builder.zext(builder.bitcast(below, ir.IntType(vector.width)), cgutils.intp_t)

    return types.intp(vector, limit), emit


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return bits(bits), emit


def _define_arithmetic(function: Any, instruction: str) -> None:
    @type_callable(function)
    def result_type(context: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) else None

    @lower_builtin(function, Vector, Vector)
    @lower_builtin(function, Vector, types.Number)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        right = _convert(context, builder, args[1], signature.args[1], signature.return_type)
        return getattr(builder, instruction)(args[0], right)


for _name in ("add", "sub", "mul"):
    _define_arithmetic(getattr(operator, _name), f"f{_name}")
    _define_arithmetic(getattr(operator, f"i{_name}"), f"f{_name}")
