"""The best candidates per query, as rows of sorted 64-bit keys.

    key = (bits of a non-negative float32 distance) << 32 | row index

Integer order is then distance order with ties to the lowest index, and an insertion is a few vector instructions
without a branch. Shortlists are an int64 array (queries, length), nearest first and padded with EMPTY. The distance
in a key is the `Space`'s rank: for Euclidean and cosine, a squared distance.
"""

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from graphssl.runtime import llvm
from graphssl.runtime.jit import subroutine
from graphssl.runtime.llvm import INT32, INT64, Arguments, Builder, Context, Definition, Signature, Typing
from graphssl.runtime.simd import aligned_zeros, lanes, load, prefetch, total, zeros
from graphssl.runtime.threads import ceil_div

KEYS_PER_VECTOR = 8  # 512 bits, the widest register; LLVM splits it on narrower processors
WIDTH = 16  # float32 values in such a register, and in a cache line
LANES = lanes(WIDTH)
INDEX_BITS = 0xFFFFFFFF
EMPTY = 0x7F800000_FFFFFFFF  # distance infinity, index -1
PREFETCHED_LINES = 8  # of a row; the processor notices a longer run of reads by itself


def empty_shortlists(queries: int, length: int) -> np.ndarray:
    """(queries, at least length): whole vectors of keys, as `offer` needs."""
    shortlists = aligned_zeros((queries, ceil_div(length, KEYS_PER_VECTOR) * KEYS_PER_VECTOR), np.int64)
    shortlists[:] = EMPTY
    return shortlists


def indices_of(shortlists: np.ndarray, length: int) -> np.ndarray:
    """A view of the row indices in the first `length` keys."""
    return shortlists.view(np.int32)[:, 0 : 2 * length : 2]


def distances_of(shortlists: np.ndarray, length: int) -> np.ndarray:
    """A view of the distances in the first `length` keys."""
    return shortlists.view(np.float32)[:, 1 : 2 * length : 2]


def candidates_in(shortlists: np.ndarray) -> np.ndarray:
    """A copy of the row indices in all the keys, with -1 for an empty one."""
    return shortlists.astype(np.int32)  # the cast keeps the low half


def merged(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The best of two sets of shortlists that share no candidate, as long as the first."""
    return np.sort(np.hstack([first, second]))[:, : first.shape[1]]


def renumbered(shortlists: np.ndarray, row_ids: np.ndarray | None) -> np.ndarray:
    """Turn each index i into `row_ids[i]`, in place. Ascending ids keep the order of ties, and None keeps all."""
    if row_ids is not None:
        indices = indices_of(shortlists, shortlists.shape[1])
        np.copyto(indices, row_ids[indices], casting="unsafe", where=indices >= 0)
    return shortlists


@intrinsic
def key_distance(typing: Typing, key: types.Integer) -> Definition:
    """The distance in a key."""

    def emit(context: Context, builder: Builder, signature: Signature, args: Arguments) -> ir.Value:
        high_half = builder.trunc(builder.lshr(args[0], INT64(32)), INT32)
        return builder.bitcast(high_half, ir.FloatType())

    return types.float32(types.int64), emit


@intrinsic
def offer(
    typing: Typing, shortlists: types.Array, query: types.Integer, distance: types.Float, index: types.Integer
) -> Definition:
    """Insert a candidate into `shortlists[query]`, dropping the last. A negative distance counts as zero.

    In a sorted list, that is `new[i] = min(old[i], max(old[i - 1], key))` at every place at once.
    """

    def emit(context: Context, builder: Builder, signature: Signature, args: Arguments) -> None:
        def lanewise(operation: str, left: ir.Value, right: ir.Value) -> ir.Value:
            return llvm.call_llvm(builder, f"llvm.s{operation}.v{KEYS_PER_VECTOR}i64", left.type, left, right)

        array, row, new_distance, new_index = args
        bits = llvm.call_llvm(builder, "llvm.smax.i32", INT32, builder.bitcast(new_distance, INT32), INT32(0))
        key = builder.or_(builder.shl(builder.zext(bits, INT64), INT64(32)), builder.zext(new_index, INT64))
        keys = llvm.broadcast(builder, key, KEYS_PER_VECTOR)
        start = llvm.address(context, builder, (shortlists, types.intp, types.intp), (array, row, cgutils.intp_t(0)))
        start = builder.bitcast(start, keys.type.as_pointer())
        length = llvm.column_count(context, builder, shortlists, array)
        previous = cgutils.alloca_once_value(builder, keys)
        with cgutils.for_range(builder, builder.udiv(length, length.type(KEYS_PER_VECTOR))) as loop:
            pointer = builder.gep(start, [loop.index])
            old = builder.load(pointer, align=8)
            one_place_earlier = range(KEYS_PER_VECTOR - 1, 2 * KEYS_PER_VECTOR - 1)
            shifted = llvm.shuffle(builder, builder.load(previous), old, one_place_earlier)
            builder.store(lanewise("min", old, lanewise("max", shifted, keys)), pointer, align=8)
            builder.store(old, previous)

    return types.void(shortlists, types.intp, types.float32, types.int32), emit


@subroutine
def clear(shortlists: np.ndarray, query: int) -> None:
    for slot in range(shortlists.shape[1]):
        shortlists[query, slot] = EMPTY


@subroutine
def prefetch_row(rows: np.ndarray, row: int) -> None:
    for column in range(0, min(rows.shape[1], PREFETCHED_LINES * WIDTH), WIDTH):
        prefetch(rows, row, column)


@subroutine
def squared_distance(left: np.ndarray, i: int, right: np.ndarray, j: int) -> float:
    """‖left[i] - right[j]‖², from differences, so it is exact to rounding however far the rows lie from the origin."""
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
