"""The innermost loop: 8-bit dot products of a tile of QUERIES queries with a block of TARGETS targets.

A block is laid out as [group of 4 columns][target][4], so that one instruction multiplies four columns of one query
with those of a whole vector of targets. The instructions take one side unsigned, so targets are stored plus OFFSET:

    q̂ · x̂ = q̂ · (x̂ + OFFSET) - OFFSET Σ q̂.

This is the only module that names processor instructions. It uses VNNI where that exists, else AVX2, else portable
code.
"""

from itertools import product

from llvmlite import ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic

from graphssl.runtime.llvm import (
    INT32,
    Arguments,
    Builder,
    Context,
    Definition,
    Signature,
    Typing,
    address,
    broadcast,
    call_llvm,
    column_count,
    emit_prefetch,
)

# A tile's sums fill 16 of AVX-512's 32 registers, which leaves room for the operands.
QUERIES = 8
TARGETS = 32
OFFSET = 128

_FEATURES = (codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
_HAS_VNNI = "+avx512vnni" in _FEATURES or "+avxvnni" in _FEATURES
_HAS_AVX512 = "+avx512bw" in _FEATURES
_SUMS_IN_16_BITS = "+avx2" in _FEATURES and not _HAS_VNNI
_LANES = 16 if _HAS_AVX512 else 8  # of 32 bits
_QUERIES_IN_REGISTERS = QUERIES if _HAS_AVX512 else 2

# Without VNNI, products are summed in 16 bits, which is twice as fast as widening each pair. A pair must not saturate:
# 2 × 255 × 63 < 2¹⁵. The sums may wrap round, as long as the true product fits: |q̂ · x̂| ≤ ‖q̂‖ ‖x̂‖ ≤ 181² < 2¹⁵.
QUERY_RANGE = 63 if _SUMS_IN_16_BITS else 127
TARGET_RANGE = 127
MAX_CODE_NORM = 181.0 if _SUMS_IN_16_BITS else 1e9

_BYTES = ir.VectorType(ir.IntType(8), 4 * _LANES)
_SHORTS = ir.VectorType(ir.IntType(16), 2 * _LANES)
_INTS = ir.VectorType(INT32, _LANES)
_MULTIPLY_PAIRS = "llvm.x86.avx512.pmaddubs.w.512" if _HAS_AVX512 else "llvm.x86.avx2.pmadd.ub.sw"
_WIDEN_PAIRS = "llvm.x86.avx512.pmaddw.d.512" if _HAS_AVX512 else "llvm.x86.avx2.pmadd.wd"


def _multiply_add(builder: Builder, sums: ir.Value, targets: ir.Value, query: ir.Value) -> ir.Value:
    """Add to each 32-bit lane the dot product of its four target bytes with the four query bytes."""
    if _HAS_VNNI:
        # LLVM declared the operands as 32-bit lanes at first, and upgrades that form when it reads it.
        return call_llvm(builder, f"llvm.x86.avx512.vpdpbusd.{32 * _LANES}", _INTS, sums, targets, query)
    if _SUMS_IN_16_BITS:
        operands = [builder.bitcast(targets, _BYTES), builder.bitcast(query, _BYTES)]
        return builder.add(sums, call_llvm(builder, _MULTIPLY_PAIRS, _SHORTS, *operands))
    to_bottom = _INTS([24] * _LANES)
    for byte in range(4):
        to_top = _INTS([24 - 8 * byte] * _LANES)
        unsigned_target = builder.lshr(builder.shl(targets, to_top), to_bottom)
        signed_query = builder.ashr(builder.shl(query, to_top), to_bottom)
        sums = builder.add(sums, builder.mul(unsigned_target, signed_query))
    return sums


def _finish(builder: Builder, sums: ir.Value, excess: ir.Value) -> ir.Value:
    """The true products, from the running sums and what OFFSET has added to them."""
    if not _SUMS_IN_16_BITS:
        return builder.sub(sums, excess)
    widened = call_llvm(builder, _WIDEN_PAIRS, _INTS, sums, _SHORTS([1] * _SHORTS.count))
    wrapped = builder.sub(widened, excess)  # right in its low 16 bits, whose sign is then extended
    half = _INTS([16] * _LANES)
    return builder.ashr(builder.shl(wrapped, half), half)


@intrinsic
def multiply_tile(
    typing: Typing,
    queries: types.Array,
    blocks: types.Array,
    block: types.Integer,
    out: types.Array,
    rows: types.Array,
    upcoming: types.Integer,
    excess: types.Array,
) -> Definition:
    """Write the products of `queries` (QUERIES, groups) with `blocks[block]` to `out` (QUERIES, TARGETS).

    All three are int32 arrays; in the first two, an element is four packed bytes. `excess[0]` holds what OFFSET
    adds to each query's products. Meanwhile `rows[upcoming]`, which is about to become a query, is fetched.
    """

    def emit(context: Context, builder: Builder, signature: Signature, args: Arguments) -> None:
        names = ("queries", "blocks", "block", "out", "rows", "upcoming", "excess")
        values = dict(zip(names, args, strict=True))
        kinds = dict(zip(names, signature.args, strict=True))
        index = cgutils.intp_t

        def pointer(array: str, row: ir.Value, column: ir.Value, to: ir.Type) -> ir.Value:
            element = address(context, builder, (kinds[array], types.intp, types.intp), (values[array], row, column))
            return builder.bitcast(element, to.as_pointer())

        def in_every_lane(array: str, row: ir.Value, column: ir.Value) -> ir.Value:
            return broadcast(builder, builder.load(pointer(array, row, column, INT32)), _LANES)

        groups = column_count(context, builder, queries, values["queries"])
        first_targets = range(0, TARGETS, _LANES)  # of each vector
        zero = _SHORTS(None) if _SUMS_IN_16_BITS else _INTS(None)
        for first_query in range(0, QUERIES, _QUERIES_IN_REGISTERS):
            held = range(first_query, first_query + _QUERIES_IN_REGISTERS)
            sums = {pair: cgutils.alloca_once_value(builder, zero) for pair in product(held, first_targets)}
            with cgutils.for_range(builder, groups) as loop:
                if first_query == 0:
                    column = builder.mul(loop.index, index(4))
                    emit_prefetch(builder, pointer("rows", values["upcoming"], column, INT32))
                start = builder.mul(loop.index, index(TARGETS))
                vectors = {}
                for target in first_targets:
                    column = builder.add(start, index(target))
                    vectors[target] = builder.load(pointer("blocks", values["block"], column, _INTS), align=4)
                for query in held:
                    query_bytes = in_every_lane("queries", index(query), loop.index)
                    for target, target_bytes in vectors.items():
                        slot = sums[query, target]
                        builder.store(_multiply_add(builder, builder.load(slot), target_bytes, query_bytes), slot)
            for (query, target), slot in sums.items():
                products = _finish(builder, builder.load(slot), in_every_lane("excess", index(0), index(query)))
                builder.store(products, pointer("out", index(query), index(target), _INTS), align=4)

    return types.void(queries, blocks, types.intp, out, rows, types.intp, excess), emit
