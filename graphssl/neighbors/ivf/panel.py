"""Rows packed as bytes, cell by cell, and the scan of such cells.

Both sides of a product are taken relative to the scanned cell's centre and scaled row by row, so the
rounding error follows the size of the cell and not that of the data.
"""

from typing import NamedTuple

import numpy as np

from graphssl.neighbors.ivf.tile import LONGEST, OFFSET, QUERIES, QUERY_RANGE, TARGET_RANGE, TARGETS, multiply_tile
from graphssl.neighbors.shortlist import LANES, WIDTH, key_distance, offer
from graphssl.runtime.jit import kernel, subroutine
from graphssl.runtime.simd import (
    aligned_zeros,
    lanes,
    largest,
    load,
    lowest_bit,
    not_above,
    peak,
    prefetch,
    store,
    total,
    zeros,
)  # fmt: skip
from graphssl.runtime.threads import run_split

BLOCK = lanes(TARGETS)
ROUND = np.float32(1.5 * 2**23)  # adding and removing it rounds a float32 to a whole number


class Panel(NamedTuple):
    centres: np.ndarray  # (cells, d)
    first_blocks: np.ndarray  # (cells + 1,)
    codes: np.ndarray  # (blocks, groups × TARGETS), four bytes an element
    scales: np.ndarray  # (blocks, TARGETS)
    norms: np.ndarray  # squared distance to the centre; NaN in an empty slot
    ids: np.ndarray


def pack(rows: np.ndarray, members: np.ndarray, starts: np.ndarray, centres: np.ndarray) -> Panel:
    """Pack the cells `rows[members[starts[c]:starts[c + 1]]]`."""
    first_blocks = np.zeros(len(starts), np.int64)
    np.cumsum((starts[1:] - starts[:-1] + TARGETS - 1) // TARGETS, out=first_blocks[1:])
    panel = Panel(centres, first_blocks, *empty_blocks(int(first_blocks[-1]), rows.shape[1]))
    run_split(pack_cells, len(centres), rows, members, starts, *panel, grain=8)
    return panel


def empty_blocks(count: int, columns: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A panel's codes, scales, norms and ids."""
    codes, shape = aligned_zeros((count, -(-columns // WIDTH) * WIDTH // 4 * TARGETS), np.int32), (count, TARGETS)
    return codes, np.zeros(shape, np.float32), np.full(shape, np.nan, np.float32), np.zeros(shape, np.int32)


@subroutine
def prefetch_row(rows: np.ndarray, row: int) -> None:
    for column in range(0, min(rows.shape[1], 8 * WIDTH), WIDTH):
        prefetch(rows, row, column)


@subroutine
def _quantise(
    rows: np.ndarray, row: int, centres: np.ndarray, cell: int, limit: int,
    offsets: np.ndarray, codes: np.ndarray, position: int,
) -> tuple:  # fmt: skip
    """Write the row's offset from the centre as bytes; return their scale and sum, and its squared length."""
    columns = rows.shape[1]
    whole = columns - columns % WIDTH
    even = odd = biggest = zeros(rows, LANES)
    for column in range(0, whole, WIDTH):
        offset = load(rows, row, column, LANES) - load(centres, cell, column, LANES)
        store(offsets, 0, column, offset)
        even, odd, biggest = odd, even + offset * offset, peak(biggest, offset)
    squares, extreme = total(even + odd), max(largest(biggest), np.float32(1e-30))
    for column in range(whole, columns):
        rest = offsets[0, column] = rows[row, column] - centres[cell, column]
        squares, extreme = squares + rest * rest, max(extreme, abs(rest))
    scale = max(extreme * np.float32(1 / limit), np.sqrt(squares) * np.float32(1.015 / LONGEST))
    while True:
        inverse = np.float32(1) / scale
        sums = lengths = zeros(rows, LANES)
        for column in range(0, columns, WIDTH):
            code = load(offsets, 0, column, LANES) * inverse + ROUND - ROUND
            store(codes, position, column, code)
            sums, lengths = sums + code, lengths + code * code
        if not total(lengths) > LONGEST**2:
            return scale, total(sums), squares
        scale *= np.float32(1.05)  # rounding made it too long


@kernel
def pack_cells(
    start: int, stop: int, rows: np.ndarray, members: np.ndarray, starts: np.ndarray,
    centres: np.ndarray, first_blocks: np.ndarray, codes: np.ndarray, scales: np.ndarray, norms: np.ndarray,
    ids: np.ndarray,
) -> None:  # fmt: skip
    groups = codes.shape[1] // TARGETS
    offsets, row_bytes = np.zeros((1, 4 * groups), np.float32), np.empty((1, 4 * groups), np.int8)
    row_codes = row_bytes.view(np.int32)
    for cell in range(start, stop):
        for position in range(starts[cell], starts[cell + 1]):
            prefetch_row(rows, members[min(position + 4, len(members) - 1)])
            row, slot = members[position], position - starts[cell]
            block, lane = first_blocks[cell] + slot // TARGETS, slot % TARGETS
            scale, _, norm = _quantise(rows, row, centres, cell, TARGET_RANGE, offsets, row_bytes, 0)
            scales[block, lane], norms[block, lane], ids[block, lane] = scale, norm, row
            for group in range(groups):
                codes[block, group * TARGETS + lane] = row_codes[0, group] ^ (OFFSET * 0x01010101)


@kernel
def scan(
    rows: np.ndarray, queries: np.ndarray, visitors: np.ndarray, visitor_starts: np.ndarray, cells: np.ndarray,
    centres: np.ndarray, first_blocks: np.ndarray, codes: np.ndarray, scales: np.ndarray, norms: np.ndarray,
    ids: np.ndarray, keep: int, lists: np.ndarray,
) -> None:  # fmt: skip
    """Offer the rows of each cell to the shortlists of its visitors, by estimated squared distance.

    The visitors of `cells[c]` are `visitors[visitor_starts[c]:visitor_starts[c + 1]]`. Visitor v stands for
    `rows[queries[v]]` and owns `lists[v]`.
    """
    groups = codes.shape[1] // TARGETS
    offsets, tile_bytes = np.zeros((1, 4 * groups), np.float32), np.zeros((QUERIES, 4 * groups), np.int8)
    tile_codes = tile_bytes.view(np.int32)
    products, found = np.empty((QUERIES, TARGETS), np.int32), np.empty((1, TARGETS), np.float32)
    (factor, own, limit), excess = np.empty((3, QUERIES), np.float32), np.zeros((1, QUERIES), np.int32)
    for position in range(len(cells)):
        cell = cells[position]
        for first in range(visitor_starts[position], visitor_starts[position + 1], QUERIES):
            count = min(QUERIES, visitor_starts[position + 1] - first)
            for q in range(count):
                visitor = visitors[first + q]
                if q >= first_blocks[cell + 1] - first_blocks[cell]:  # each block's product fetches only one
                    prefetch_row(rows, queries[visitors[min(first + count + q, len(visitors) - 1)]])
                scale, code_sum, own[q] = _quantise(
                    rows, queries[visitor], centres, cell, QUERY_RANGE, offsets, tile_bytes, q
                )
                factor[q], excess[0, q] = -2 * scale, OFFSET * np.int32(code_sum)
                limit[q] = key_distance(lists[visitor, keep - 1]) - own[q]
            for block in range(first_blocks[cell], first_blocks[cell + 1]):
                upcoming = min(first + count + block - first_blocks[cell], len(visitors) - 1)
                multiply_tile(tile_codes, codes, block, products, rows, queries[visitors[upcoming]], excess)
                block_scales, block_norms = load(scales, block, 0, BLOCK), load(norms, block, 0, BLOCK)
                for q in range(np.uint64(count)):
                    # Each estimate lacks the query's own norm, which is taken off the limit instead.
                    estimates = block_scales * load(products, q, 0, BLOCK) * factor[q] + block_norms
                    hits = not_above(estimates, limit[q])
                    if hits:
                        store(found, 0, 0, estimates)
                        visitor = visitors[np.uint64(first) + q]
                        while hits:
                            lane = np.uint64(lowest_bit(hits))
                            hits &= hits - 1
                            offer(lists, visitor, found[0, lane] + own[q], ids[np.uint64(block), lane])
                        limit[q] = key_distance(lists[np.uint32(visitor), np.uint64(keep - 1)]) - own[q]
