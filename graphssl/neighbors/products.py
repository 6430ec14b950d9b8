"""Exact search of dense rows by blocked matrix products.

BLAS gives q·t quickly, but ‖q‖² + ‖t‖² - 2 q·t has a rounding error of up to about ε (‖q‖² + ‖t‖²), which swamps the
distances in a tight cluster far from the origin. So the products only give bounds,

    (1 - ε) (‖q‖² + ‖t‖²) - 2 q·t  ≤  ‖q - t‖²  ≤  (1 + ε) (‖q‖² + ‖t‖²) - 2 q·t,

and a target is measured from differences if its lower bound is within the query's k-th best so far.
"""

from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from graphssl.neighbors.shortlist import LANES, WIDTH, clear, empty_shortlists, key_distance, offer, squared_distance
from graphssl.neighbors.space import Space
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import load, lowest_bit, not_above
from graphssl.runtime.threads import ceil_div, run_tasks, spans, thread_count

# A block of products is at most 2 MB, so it is still in the cache when it is read.
QUERY_BLOCK = 512
TARGET_BLOCK = 1024
FEWEST_QUERIES_PER_TASK = 64
# Where the products are most of the work and all fit in memory (100 MB), each is computed once for both of its rows.
SYMMETRIC_ROWS = 5000
SYMMETRIC_COLUMNS = 192
GRAM_BLOCK = 500


class _Side(NamedTuple):
    """The queries or the targets, as the kernel takes them."""

    rows: np.ndarray  # (n, d)
    norms: np.ndarray  # (1, n or more), squared
    groups: np.ndarray  # (n,)


def search_products(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, shortlists: np.ndarray
) -> None:
    """Shortlist each query's k nearest targets outside its own group."""
    columns = targets.rows.shape[1]
    error = np.float32(2.0**-24 * (8 + 2 * np.sqrt(columns)))  # ε: the roundings in a sum add up like a random walk
    query_norms = queries.squared_norms
    # A vector may reach past the last target. Those lanes get NaN, which no comparison accepts.
    target_norms = np.append(targets.squared_norms, np.full(WIDTH, np.nan, np.float32))
    target_side = _Side(targets.rows, target_norms[None], target_groups)
    is_symmetric = queries is targets and len(targets) <= SYMMETRIC_ROWS and columns >= SYMMETRIC_COLUMNS
    gram = _gram(targets.rows) if is_symmetric else None

    def search_block(block: slice) -> None:
        rows = queries.rows[block]
        query_side = _Side(rows, query_norms[block][None], query_groups[block])
        bounds = empty_shortlists(1, k)
        products = np.zeros((len(rows), TARGET_BLOCK + WIDTH), np.float32) if gram is None else gram[block]
        for part in spans(len(targets), products.shape[1] - WIDTH):
            count = part.stop - part.start
            if gram is None:
                np.matmul(rows, targets.rows[part].T, out=products[:, :count])
            _select(products, part.start, count, error, query_side, target_side, k, shortlists[block], bounds)

    # Blocks of equal size, and as many for each thread.
    tasks = thread_count() * ceil_div(len(queries), QUERY_BLOCK * thread_count())
    block_size = max(FEWEST_QUERIES_PER_TASK, ceil_div(len(queries), tasks))
    run_tasks(search_block, spans(len(queries), block_size), report=True)


def _gram(rows: np.ndarray) -> np.ndarray:
    """rows @ rows.T, with WIDTH spare columns."""
    gram = np.zeros((len(rows), len(rows) + WIDTH), np.float32)

    def fill(pair: tuple[slice, slice]) -> None:
        upper, lower = pair
        products = rows[upper] @ rows[lower].T
        gram[upper, lower] = products
        if upper != lower:
            gram[lower, upper] = products.T

    run_tasks(fill, list(combinations_with_replacement(spans(len(rows), GRAM_BLOCK), 2)))
    return gram


@kernel
def _select(
    products: np.ndarray,
    first: int,
    count: int,
    error: float,
    query_side: _Side,
    target_side: _Side,
    k: int,
    shortlists: np.ndarray,
    bounds: np.ndarray,
) -> None:
    """Offer the `count` targets from `first` on. `bounds` is one empty shortlist to work in."""
    queries, query_norms, query_groups = query_side
    targets, target_norms, target_groups = target_side
    low = np.float32(1 - error)
    high = np.float32(1 + error)
    for query in range(len(queries)):
        limit = key_distance(shortlists[query, k - 1])
        # While the shortlist is unfilled, a first pass takes the k-th upper bound as the limit, without measuring.
        for is_measuring in range(0 if limit == np.inf else 1, 2):
            slack = low if is_measuring else high
            own = slack * query_norms[0, query]
            for column in range(0, count, WIDTH):
                norms = load(target_norms, 0, first + column, LANES)
                hits = not_above(norms * slack - load(products, query, column, LANES) * 2 + own, limit)
                while hits:
                    position = column + lowest_bit(hits)
                    hits &= hits - 1
                    target = first + position
                    if target_groups[target] == query_groups[query]:
                        continue
                    if is_measuring:
                        offer(shortlists, query, squared_distance(queries, query, targets, target), target)
                        last = key_distance(shortlists[query, k - 1])
                    else:
                        bound = target_norms[0, target] * slack - 2 * products[query, position] + own
                        offer(bounds, 0, bound, target)
                        last = key_distance(bounds[0, k - 1])
                    limit = last if last < limit else limit
                if is_measuring and key_distance(shortlists[query, k - 1]) == 0:
                    break  # k copies with lower indices are in hand
            clear(bounds, 0)
