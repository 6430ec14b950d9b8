"""Helpers for writing Numba intrinsics.

An intrinsic is called at compile time with the types of its arguments. It returns its signature and an `emit`
function, which is given the arguments as LLVM values and writes the instructions.
"""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from llvmlite import ir
from numba import types
from numba.core import base, cgutils, typing

Typing: TypeAlias = typing.Context
Context: TypeAlias = base.BaseContext
Builder: TypeAlias = ir.IRBuilder
Signature: TypeAlias = typing.Signature
Arguments: TypeAlias = Sequence[ir.Value]
Definition: TypeAlias = tuple[Signature, Callable[[Context, Builder, Signature, Arguments], ir.Value | None]]

INT32 = ir.IntType(32)
INT64 = ir.IntType(64)


def call_llvm(builder: Builder, name: str, returns: ir.Type, *args: ir.Value) -> ir.Value:
    """Call one of LLVM's own intrinsic functions."""
    function_type = ir.FunctionType(returns, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, function_type, name), args)


def shuffle(builder: Builder, first: ir.Value, second: ir.Value, picks: Sequence[int]) -> ir.Value:
    """The picked lanes of two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(INT32, len(picks)), list(picks)))


def broadcast(builder: Builder, scalar: ir.Value, width: int) -> ir.Value:
    single = builder.insert_element(ir.VectorType(scalar.type, 1)(ir.Undefined), scalar, INT32(0))
    return shuffle(builder, single, single, [0] * width)


def address(context: Context, builder: Builder, kinds: Sequence[types.Type], args: Arguments) -> ir.Value:
    """Point at `array[row, column]`, given those three as the first arguments, and their types."""
    array = context.make_array(kinds[0])(context, builder, args[0])
    position = [context.cast(builder, args[i], kinds[i], types.intp) for i in (1, 2)]
    return cgutils.get_item_pointer(context, builder, kinds[0], array, position)


def column_count(context: Context, builder: Builder, kind: types.Array, array: ir.Value) -> ir.Value:
    """`array.shape[1]`."""
    return builder.extract_value(context.make_array(kind)(context, builder, array).shape, 1)


def emit_prefetch(builder: Builder, pointer: ir.Value) -> None:
    for_reading = INT32(0)
    into_second_level = INT32(2)
    as_data = INT32(1)
    pointer = builder.bitcast(pointer, cgutils.voidptr_t)
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, for_reading, into_second_level, as_data)
