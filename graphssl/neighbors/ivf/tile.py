"""The innermost loop: 8-bit dot products of QUERIES queries with a block of TARGETS targets.

A block is laid out as [group of 4 columns][target][4], so that one instruction multiplies four columns of
one query with those of a whole vector of targets. Queries are signed bytes; targets are stored plus OFFSET.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from graphssl.runtime.simd import INT32, address, broadcast, call_llvm, emit_prefetch

QUERIES = 8
TARGETS = 32
OFFSET = 128

_FEATURES = (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
_FUSED = "+avx512vnni" in _FEATURES or "+avxvnni" in _FEATURES
_PAIRED = "+avx2" in _FEATURES and not _FUSED
_WIDTH = 16 if "+avx512bw" in _FEATURES else 8
_QUERIES_IN_REGISTERS = QUERIES if _WIDTH == 16 else 2

# Without the fused instruction, products are summed in 16 bits, which is twice as fast as widening each pair.
# A pair must not saturate. The sums may wrap round, as long as the true product fits: so lengths are capped.
QUERY_RANGE = 63 if _PAIRED else 127
TARGET_RANGE = 127
LONGEST = 181.0 if _PAIRED else 1e9
_SHORTS = ir.VectorType(ir.IntType(16), 2 * _WIDTH)
_PAIR, _WIDEN = (
    ("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512") if _WIDTH == 16 else ("avx2.pmadd.ub.sw", "avx2.pmadd.wd")
)


def _multiply_add(builder: Any, sums: Any, targets: Any, query: Any) -> Any:
    """Add to each 32-bit lane the dot product of its four target bytes with the four query bytes."""
    bits = 32 * _WIDTH
    target_bytes, query_bytes = (builder.bitcast(v, ir.VectorType(ir.IntType(8), 4 * _WIDTH)) for v in (targets, query))
    if _FUSED:
        # LLVM declared the operands as 32-bit lanes at first, and upgrades that form when it reads it.
        return call_llvm(builder, f"llvm.x86.avx512.vpdpbusd.{bits}", sums.type, sums, targets, query)
    if _PAIRED:
        pairs = call_llvm(builder, f"llvm.x86.{_PAIR}", _SHORTS, target_bytes, query_bytes)
        return builder.add(sums, pairs)
    for byte in range(4):
        up, down = sums.type([24 - 8 * byte] * _WIDTH), sums.type([24] * _WIDTH)
        factors = builder.lshr(builder.shl(targets, up), down), builder.ashr(builder.shl(query, up), down)
        sums = builder.add(sums, builder.mul(*factors))
    return sums


def _finish(builder: Any, sums: Any, excess: Any) -> Any:
    if not _PAIRED:
        return builder.sub(sums, excess)
    sums = builder.sub(
        call_llvm(builder, f"llvm.x86.{_WIDEN}", excess.type, sums, _SHORTS([1] * _SHORTS.count)), excess
    )
    half = excess.type([16] * _WIDTH)
    return builder.ashr(builder.shl(sums, half), half)


@intrinsic
def multiply_tile(
    typing: Any, queries: Any, blocks: Any, block: Any, out: Any, rows: Any, upcoming: Any, excess: Any
) -> Any:
    """Write the products of `queries` (QUERIES, groups) with `blocks[block]` to `out` (QUERIES, TARGETS).

    All three are int32 arrays; in the first two, an element is four packed bytes. `excess[0]` holds what OFFSET
    adds to each query's products. Meanwhile `rows[upcoming]`, which is about to become a query, is fetched.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        index, vector = cgutils.intp_t, ir.VectorType(INT32, _WIDTH)

        def pointer(position: int, row: Any, column: Any, kind: Any) -> Any:
            kinds = signature.args[position], types.intp, types.intp
            return builder.bitcast(address(context, builder, kinds, (args[position], row, column)), kind.as_pointer())

        groups = builder.extract_value(context.make_array(queries)(context, builder, args[0]).shape, 1)
        columns = range(0, TARGETS, _WIDTH)
        for first in range(0, QUERIES, _QUERIES_IN_REGISTERS):
            rows = range(first, first + _QUERIES_IN_REGISTERS)
            zero = (_SHORTS if _PAIRED else vector)(None)
            sums = {cell: cgutils.alloca_once_value(builder, zero) for cell in product(rows, columns)}
            with cgutils.for_range(builder, groups) as loop:
                if not first:
                    emit_prefetch(builder, pointer(4, args[5], builder.mul(loop.index, index(4)), INT32))
                start = builder.mul(loop.index, index(TARGETS))
                targets = [
                    builder.load(pointer(1, args[2], builder.add(start, index(c)), vector), align=4) for c in columns
                ]
                for row in rows:
                    query = broadcast(builder, builder.load(pointer(0, index(row), loop.index, INT32)), _WIDTH)
                    for column, target in zip(columns, targets, strict=True):
                        slot = sums[row, column]
                        builder.store(_multiply_add(builder, builder.load(slot), target, query), slot)
            for (row, column), slot in sums.items():
                added = broadcast(builder, builder.load(pointer(6, index(0), index(row), INT32)), _WIDTH)
                products = _finish(builder, builder.load(slot), added)
                builder.store(products, pointer(3, index(row), index(column), vector), align=4)

    return types.void(queries, blocks, types.intp, out, rows, types.intp, excess), emit
