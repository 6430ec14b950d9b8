"""Exact search of dense rows by blocked matrix products.

The products only rule candidates out, with room for their rounding error. The survivors are measured
from differences, so tight clusters far from the origin are searched exactly too.
"""

from itertools import combinations_with_replacement

import numpy as np

from graphssl.neighbors.shortlist import LANES, WIDTH, empty_shortlists, key_distance, offer, squared_distance
from graphssl.neighbors.space import Space
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import load, lowest_bit, not_above
from graphssl.runtime.threads import run_tasks, spans, thread_count

QUERY_BLOCK = 512
TARGET_BLOCK = 1024
# Where the products are most of the work and all fit in memory, each is computed once for both of its rows.
SYMMETRIC_ROWS, SYMMETRIC_COLUMNS = 5000, 192


def search_products(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, lists: np.ndarray
) -> None:
    """Shortlist each query's k nearest targets outside its own group."""
    error = np.float32(2.0**-24 * (8 + 2 * np.sqrt(targets.rows.shape[1])))
    query_norms, target_norms = queries.squared_norms, targets.squared_norms
    # Targets past the end of a block get NaN, which no comparison accepts.
    padded_norms = np.append(target_norms, np.full(WIDTH, np.nan, np.float32))[None]

    is_small = queries is targets and len(targets) <= SYMMETRIC_ROWS and targets.rows.shape[1] >= SYMMETRIC_COLUMNS
    gram = _gram(targets.rows) if is_small else None

    def search_block(block: slice) -> None:
        rows = queries.rows[block]
        products = np.zeros((len(rows), TARGET_BLOCK + WIDTH), np.float32) if gram is None else gram[block]
        for part in spans(len(targets), products.shape[1] - WIDTH):
            count = part.stop - part.start
            if gram is None:
                np.matmul(rows, targets.rows[part].T, out=products[:, :count])
            _select(
                products, part.start, count, error, k, lists[block], empty_shortlists(1, k),
                rows, query_norms[block], query_groups[block], targets.rows, padded_norms, target_groups,
            )  # fmt: skip

    rounds = -(-len(queries) // (QUERY_BLOCK * thread_count()))
    block_size = max(64, -(-len(queries) // (rounds * thread_count())))
    run_tasks(search_block, spans(len(queries), block_size), report=True)


def _gram(rows: np.ndarray) -> np.ndarray:
    gram = np.zeros((len(rows), len(rows) + WIDTH), np.float32)

    def fill(pair: tuple[slice, slice]) -> None:
        upper, lower = pair
        gram[upper, lower] = products = rows[upper] @ rows[lower].T
        if upper != lower:
            gram[lower, upper] = products.T

    run_tasks(fill, list(combinations_with_replacement(spans(len(rows), 500), 2)))
    return gram


@kernel
def _select(
    products: np.ndarray, first: int, count: int, error: float, k: int, lists: np.ndarray, bounds: np.ndarray,
    queries: np.ndarray, query_norms: np.ndarray, query_groups: np.ndarray,
    targets: np.ndarray, target_norms: np.ndarray, target_groups: np.ndarray,
) -> None:  # fmt: skip
    low, high = np.float32(1 - error), np.float32(1 + error)
    unfilled = bounds[0, 0]
    for query in range(len(queries)):
        limit = key_distance(lists[query, k - 1])
        # While the list is unfilled, a first pass over upper bounds finds a limit without measuring.
        for measuring in range(0 if limit == np.inf else 1, 2):
            slack = low if measuring else high
            own = slack * query_norms[query]
            for column in range(0, count, WIDTH):
                norms = load(target_norms, 0, first + column, LANES)
                hits = not_above(norms * slack - load(products, query, column, LANES) * 2 + own, limit)
                while hits:
                    position = column + lowest_bit(hits)
                    hits &= hits - 1
                    target = first + position
                    if target_groups[target] == query_groups[query]:
                        continue
                    if measuring:
                        offer(lists, query, squared_distance(queries, query, targets, target), target)
                        last = key_distance(lists[query, k - 1])
                    else:
                        bound = target_norms[0, target] * slack - 2 * products[query, position] + own
                        offer(bounds, 0, bound, target)
                        last = key_distance(bounds[0, k - 1])
                    limit = last if last < limit else limit
                if measuring and key_distance(lists[query, k - 1]) == 0:
                    break  # k copies with lower indices are in hand
            for position in range(bounds.shape[1]):
                bounds[0, position] = unfilled
