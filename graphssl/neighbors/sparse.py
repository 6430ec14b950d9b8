"""Exact search of sparse rows through an inverted index.

For each column of a query, the index lists the targets that have it, which gives q·t for every target at once. As in
`products`, those only bound the distances, and the targets within the k-th upper bound are then measured.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.neighbors.shortlist import LANES, WIDTH, clear, empty_shortlists, key_distance, offer
from graphssl.neighbors.space import Space
from graphssl.runtime.jit import kernel, subroutine
from graphssl.runtime.simd import aligned_zeros, load, lowest_bit, not_above, store, zeros
from graphssl.runtime.threads import ceil_div, run_tasks, spans

COMMON = 1 / 8  # a column in more than this share of the rows is cheaper to add as a dense vector
ROUNDING = 4e-6  # ε, the relative error allowed for in a product: some 60 float32 roundings
QUERIES_PER_TASK = 256


class _Side(NamedTuple):
    """The queries or the targets, as the kernel takes them: a CSR matrix, and two values per row."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    norms: np.ndarray  # (1, slots): (1 - ε) ‖row‖², then NaN up to a whole vector
    groups: np.ndarray


class _InvertedIndex(NamedTuple):
    """The targets by column: a CSC matrix, and the common columns again in dense form."""

    starts: np.ndarray
    targets: np.ndarray
    values: np.ndarray
    dense: np.ndarray  # (common columns, slots)
    dense_row: np.ndarray  # (columns,) where in `dense` each is, or -1


def sparse_cost(space: Space) -> float:
    """About how many scalar steps the search of all rows takes: the products, and a vector pass over each pair."""
    counts = np.unique(space.rows.indices, return_counts=True)[1].astype(float)
    return float(counts @ np.minimum(counts, COMMON * len(space)) + len(space) ** 2 / 8)


def search_sparse(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, shortlists: np.ndarray
) -> None:
    """Shortlist each query's k nearest targets outside its own group.

    Under cosine, rows that share no column are not neighbours, so a list may stay short.
    """
    query_rows, target_rows = _without_unused_columns(queries.rows, targets.rows)
    query_side = _as_side(query_rows, queries.squared_norms, query_groups)
    target_side = _as_side(target_rows, targets.squared_norms, target_groups)
    slots = target_side.norms.shape[1]
    index = _invert(target_rows, slots)
    needs_overlap = targets.metric == "cosine"

    def search_block(block: slice) -> None:
        products = aligned_zeros((1, slots), np.float32)
        bounds = empty_shortlists(1, k)
        _scan(block.start, block.stop, query_side, target_side, index, needs_overlap, k, shortlists, products, bounds)

    run_tasks(search_block, spans(len(queries), QUERIES_PER_TASK), report=True)


def _without_unused_columns(*matrices: sp.csr_matrix) -> list[sp.csr_matrix]:
    """Hashed features have far more columns than values, and the index costs memory per column."""
    if matrices[0].shape[1] <= sum(matrix.nnz for matrix in matrices):
        return list(matrices)
    used = np.unique(np.concatenate([matrix.indices for matrix in matrices]))
    return [
        sp.csr_matrix((rows.data, np.searchsorted(used, rows.indices), rows.indptr), (rows.shape[0], len(used) + 1))
        for rows in matrices
    ]


def _as_side(rows: sp.csr_matrix, squared_norms: np.ndarray, groups: np.ndarray) -> _Side:
    norms = np.full((1, ceil_div(len(groups), WIDTH) * WIDTH), np.nan, np.float32)
    norms[0, : len(groups)] = squared_norms * (1 - ROUNDING)
    return _Side(rows.indptr, _unsigned(rows.indices), rows.data, norms, groups)


def _invert(rows: sp.csr_matrix, slots: int) -> _InvertedIndex:
    count, width = rows.shape
    by_column = rows.tocsc()
    common = np.flatnonzero(np.diff(by_column.indptr) > COMMON * count)
    dense = aligned_zeros((len(common), slots), np.float32)
    dense[:, :count] = by_column[:, common].T.toarray()
    dense_row = np.full(width, -1, np.int32)
    dense_row[common] = np.arange(len(common))
    return _InvertedIndex(by_column.indptr, _unsigned(by_column.indices), by_column.data, dense, dense_row)


def _unsigned(indices: np.ndarray) -> np.ndarray:
    """Spares Numba's test for a negative index."""
    return indices.view(f"u{indices.itemsize}")


@subroutine
def _add_products(queries: _Side, query: int, index: _InvertedIndex, products: np.ndarray) -> None:
    """Add q·t to `products[0, t]` for every target t."""
    starts, targets, values, dense, dense_row = index
    for entry in range(queries.starts[query], queries.starts[query + 1]):
        column = queries.columns[entry]
        value = queries.values[entry]
        row = dense_row[column]
        if row >= 0:
            for slot in range(0, products.shape[1], WIDTH):
                store(products, 0, slot, load(products, 0, slot, LANES) + load(dense, row, slot, LANES) * value)
        else:
            for other in range(np.uint64(starts[column]), np.uint64(starts[column + 1])):
                products[0, targets[other]] += value * values[other]


@subroutine
def _squared_distance(queries: _Side, query: int, targets: _Side, target: int) -> float:
    """Walks both rows' sorted columns together."""
    i = queries.starts[query]
    j = targets.starts[target]
    query_end = queries.starts[query + 1]
    target_end = targets.starts[target + 1]
    distance = 0.0
    while i < query_end and j < target_end:
        # Whoever has the lower column advances. Multiplying by these avoids a branch that cannot be predicted.
        in_query = queries.columns[i] <= targets.columns[j]
        in_target = queries.columns[i] >= targets.columns[j]
        distance += (queries.values[i] * in_query - targets.values[j] * in_target) ** 2
        i += in_query
        j += in_target
    for rest in range(i, query_end):
        distance += queries.values[rest] ** 2
    for rest in range(j, target_end):
        distance += targets.values[rest] ** 2
    return distance


@kernel
def _scan(
    start: int,
    stop: int,
    queries: _Side,
    targets: _Side,
    index: _InvertedIndex,
    needs_overlap: bool,
    k: int,
    shortlists: np.ndarray,
    products: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Search for a range of queries. `products` (zeros) and `bounds` (one empty shortlist) are to work in."""
    target_norms = targets.norms
    target_groups = targets.groups
    query_groups = queries.groups
    for query in range(start, stop):
        _add_products(queries, query, index, products)
        own = queries.norms[0, query]
        limit = np.float32(2 - 3 * ROUNDING if needs_overlap else np.inf)  # unit rows without overlap are at 2
        # The first pass takes the k-th upper bound as the limit; the second measures the targets within it.
        for is_measuring in range(2):
            for slot in range(0, products.shape[1], WIDTH):
                lower = load(target_norms, 0, slot, LANES) - load(products, 0, slot, LANES) * 2 + own
                hits = not_above(lower, limit)
                while hits:
                    target = slot + lowest_bit(hits)
                    hits &= hits - 1
                    if target_groups[target] == query_groups[query] or (needs_overlap and not products[0, target]):
                        continue
                    if not is_measuring:
                        upper = (target_norms[0, target] + own) * (1 + 2 * ROUNDING) - 2 * products[0, target]
                        offer(bounds, 0, upper, target)
                        limit = min(limit, key_distance(bounds[0, k - 1]))
                    elif key_distance(shortlists[query, k - 1]) > 0:
                        offer(shortlists, query, _squared_distance(queries, query, targets, target), target)
                if is_measuring:
                    store(products, 0, slot, zeros(products, LANES))
        clear(bounds, 0)
