"""Exact search of sparse rows through an inverted index."""

import numpy as np
import scipy.sparse as sp

from graphssl.neighbors.shortlist import LANES, WIDTH, empty_shortlists, key_distance, offer
from graphssl.neighbors.space import Space
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import aligned_zeros, load, lowest_bit, not_above, store, zeros
from graphssl.runtime.threads import run_tasks, spans

# A column in more than this share of the rows is cheaper to add as a dense vector.
COMMON = 1 / 8
ROUNDING = 4e-6


def sparse_cost(space: Space) -> float:
    """About how many scalar steps the search of all rows takes."""
    counts = np.unique(space.rows.indices, return_counts=True)[1].astype(float)
    return float(counts @ np.minimum(counts, COMMON * len(space)) + len(space) ** 2 / 8)


def search_sparse(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, lists: np.ndarray
) -> None:
    """Shortlist each query's k nearest targets outside its own group.

    Under cosine, rows that share no column are not neighbours, so a list may stay short.
    """
    query_rows, target_rows = _without_unused_columns(queries.rows, targets.rows)
    by_column = target_rows.tocsc()
    slots = -(-len(targets) // WIDTH) * WIDTH
    common = np.flatnonzero(np.diff(by_column.indptr) > COMMON * len(targets))
    dense = aligned_zeros((len(common), slots), np.float32)
    dense[:, : len(targets)] = by_column[:, common].T.toarray()
    dense_row = np.full(by_column.shape[1], -1, np.int32)
    dense_row[common] = np.arange(len(common))
    target_norms = np.full((1, slots), np.nan, np.float32)
    target_norms[0, : len(targets)] = targets.squared_norms * (1 - ROUNDING)
    query_norms = (queries.squared_norms * (1 - ROUNDING)).astype(np.float32)

    def search_block(block: slice) -> None:
        _scan(
            block.start, block.stop, _parts(query_rows), query_norms, query_groups,
            _parts(target_rows), target_norms, target_groups, _parts(by_column), dense, dense_row,
            targets.metric == "cosine", k, lists, aligned_zeros((1, slots), np.float32), empty_shortlists(1, k),
        )  # fmt: skip

    run_tasks(search_block, spans(len(queries), 256), report=True)


def _without_unused_columns(*matrices: sp.csr_matrix) -> list[sp.csr_matrix]:
    """Hashed features have far more columns than values, and the index costs memory per column."""
    if matrices[0].shape[1] <= sum(matrix.nnz for matrix in matrices):
        return list(matrices)
    used = np.unique(np.concatenate([matrix.indices for matrix in matrices]))
    return [
        sp.csr_matrix((m.data, np.searchsorted(used, m.indices), m.indptr), (m.shape[0], len(used) + 1))
        for m in matrices
    ]


def _parts(matrix: sp.csr_matrix) -> tuple[np.ndarray, ...]:
    return matrix.indptr, matrix.indices.view(f"u{matrix.indices.itemsize}"), matrix.data


@kernel
def _scan(
    start: int, stop: int, queries: tuple, query_norms: np.ndarray, query_groups: np.ndarray,
    targets: tuple, target_norms: np.ndarray, target_groups: np.ndarray,
    by_column: tuple, dense: np.ndarray, dense_row: np.ndarray,
    needs_overlap: bool, k: int, lists: np.ndarray, products: np.ndarray, bounds: np.ndarray,
) -> None:  # fmt: skip
    query_starts, query_columns, query_values = queries
    target_starts, target_columns, target_values = targets
    column_starts, column_rows, column_values = by_column
    slots, unfilled = products.shape[1], bounds[0, 0]
    for query in range(start, stop):
        first, last = query_starts[query], query_starts[query + 1]
        for entry in range(first, last):
            column, value = query_columns[entry], query_values[entry]
            row = dense_row[column]
            if row >= 0:
                for slot in range(0, slots, WIDTH):
                    sums = load(products, 0, slot, LANES) + load(dense, row, slot, LANES) * value
                    store(products, 0, slot, sums)
            else:
                for other in range(np.uint64(column_starts[column]), np.uint64(column_starts[column + 1])):
                    products[0, column_rows[other]] += value * column_values[other]
        # The first pass finds a limit from the products; the second measures the rows within it.
        own = query_norms[query]
        limit = np.float32(2 - 3 * ROUNDING if needs_overlap else np.inf)
        for measuring in range(2):
            for slot in range(0, slots, WIDTH):
                lower = load(target_norms, 0, slot, LANES) - load(products, 0, slot, LANES) * 2 + own
                hits = not_above(lower, limit)
                while hits:
                    target = slot + lowest_bit(hits)
                    hits &= hits - 1
                    if target_groups[target] == query_groups[query] or (needs_overlap and not products[0, target]):
                        continue
                    if not measuring:
                        upper = (target_norms[0, target] + own) * (1 + 2 * ROUNDING) - 2 * products[0, target]
                        offer(bounds, 0, upper, target)
                        limit = min(limit, key_distance(bounds[0, k - 1]))
                    elif key_distance(lists[query, k - 1]) > 0:
                        distance, i, j, end = 0.0, first, target_starts[target], target_starts[target + 1]
                        while i < last and j < end:
                            mine, theirs = (
                                query_columns[i] <= target_columns[j],
                                query_columns[i] >= target_columns[j],
                            )
                            distance += (query_values[i] * mine - target_values[j] * theirs) ** 2
                            i, j = i + mine, j + theirs
                        for rest in range(i, last):
                            distance += query_values[rest] ** 2
                        for rest in range(j, end):
                            distance += target_values[rest] ** 2
                        offer(lists, query, distance, target)
                if measuring:
                    store(products, 0, slot, zeros(products, LANES))
        for position in range(bounds.shape[1]):
            bounds[0, position] = unfilled
