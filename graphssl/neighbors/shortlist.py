"""The best candidates per query, as rows of sorted 64-bit keys.

A key holds a non-negative float32 distance above a row index. Integer order is then distance order with
ties to the lowest index, and an insertion is a few vector instructions without a branch.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from graphssl.runtime.jit import subroutine
from graphssl.runtime.simd import (
    INT32,
    address,
    aligned_zeros,
    broadcast,
    call_llvm,
    lanes,
    load,
    shuffle,
    total,
    zeros,
)

KEYS_PER_VECTOR = 8
EMPTY = 0x7F800000_FFFFFFFF  # distance infinity, index -1
WIDTH = 16
LANES = lanes(WIDTH)
_INT64 = ir.IntType(64)


def empty_shortlists(queries: int, length: int) -> np.ndarray:
    lists = aligned_zeros((queries, -(-length // KEYS_PER_VECTOR) * KEYS_PER_VECTOR), np.int64)
    lists[:] = EMPTY
    return lists


def indices_of(lists: np.ndarray, length: int) -> np.ndarray:
    return lists.view(np.int32)[:, 0 : 2 * length : 2]


def distances_of(lists: np.ndarray, length: int) -> np.ndarray:
    return lists.view(np.float32)[:, 1 : 2 * length : 2]


def merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The best of two sets of shortlists that share no candidate, as long as the first."""
    return np.sort(np.hstack([first, second]))[:, : first.shape[1]]


def renamed(lists: np.ndarray, names: np.ndarray) -> np.ndarray:
    """Turn each index i into `names[i]`, in place. Ascending names keep the order of ties."""
    indices = indices_of(lists, lists.shape[1])
    np.copyto(indices, names[indices], casting="unsafe", where=indices >= 0)
    return lists


@intrinsic
def key_distance(typing: Any, key: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.trunc(builder.lshr(args[0], _INT64(32)), INT32), ir.FloatType())

    return types.float32(types.int64), emit


@intrinsic
def offer(typing: Any, lists: Any, query: Any, distance: Any, index: Any) -> Any:
    """Insert a candidate into `lists[query]`, dropping the last. A negative distance counts as zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def extreme(which: str, a: Any, b: Any) -> Any:
            return call_llvm(builder, f"llvm.s{which}.v{KEYS_PER_VECTOR}i64", a.type, a, b)

        bits = call_llvm(builder, "llvm.smax.i32", INT32, builder.bitcast(args[2], INT32), INT32(0))
        key = builder.or_(builder.shl(builder.zext(bits, _INT64), _INT64(32)), builder.zext(args[3], _INT64))
        keys = broadcast(builder, key, KEYS_PER_VECTOR)
        start = address(context, builder, (lists, types.intp, types.intp), (*args[:2], cgutils.intp_t(0)))
        start = builder.bitcast(start, keys.type.as_pointer())
        length = builder.extract_value(context.make_array(lists)(context, builder, args[0]).shape, 1)
        previous = cgutils.alloca_once_value(builder, keys)
        with cgutils.for_range(builder, builder.udiv(length, length.type(KEYS_PER_VECTOR))) as loop:
            pointer = builder.gep(start, [loop.index])
            old = builder.load(pointer, align=8)
            moved_up = range(KEYS_PER_VECTOR - 1, 2 * KEYS_PER_VECTOR - 1)
            shifted = shuffle(builder, builder.load(previous), old, moved_up)
            builder.store(extreme("min", old, extreme("max", shifted, keys)), pointer, align=8)
            builder.store(old, previous)

    return types.void(lists, types.intp, types.float32, types.int32), emit


@subroutine
def squared_distance(left: np.ndarray, i: int, right: np.ndarray, j: int) -> float:
    """From differences, so it is exact to rounding however far the rows lie from the origin."""
    columns = left.shape[1]
    even = odd = zeros(left, LANES)
    column = 0
    while column + WIDTH <= columns:
        gap = load(left, i, column, LANES) - load(right, j, column, LANES)
        even, odd = odd, even + gap * gap  # two sums in turn hide the addition's latency
        column += WIDTH
    result = total(even + odd)
    while column < columns:
        step = left[i, column] - right[j, column]
        result += step * step
        column += 1
    return result
