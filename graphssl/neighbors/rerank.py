"""Exact distances for the candidates that an approximate search proposes."""

import numpy as np

from graphssl.neighbors.shortlist import WIDTH, empty_shortlists, offer, squared_distance
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import prefetch
from graphssl.runtime.threads import run_split


def rerank(
    rows: np.ndarray, queries: np.ndarray, candidates: np.ndarray, k: int, outside: np.ndarray | None = None
) -> np.ndarray:
    """Shortlist each query's k nearest candidates, skipping any -1.

    The queries are `outside[queries]`, or else `rows[queries]`, which are not their own neighbours.
    """
    lists, candidates = empty_shortlists(len(queries), k), np.ascontiguousarray(candidates, np.int32)
    is_own = outside is None
    run_split(_measure, len(queries), rows, rows if is_own else outside, queries, is_own, candidates, lists)
    return lists


@kernel
def _measure(
    start: int, stop: int, rows: np.ndarray, query_rows: np.ndarray, queries: np.ndarray, is_own: bool,
    candidates: np.ndarray, lists: np.ndarray,
) -> None:  # fmt: skip
    for position in range(start, stop):
        query, upcoming = queries[position], min(position + 1, stop - 1)
        for slot in range(candidates.shape[1]):
            for column in range(0, min(rows.shape[1], 8 * WIDTH), WIDTH):
                prefetch(rows, candidates[upcoming, slot], column)
            other = candidates[position, slot]
            if other >= 0 and not (is_own and other == query):
                offer(lists, position, squared_distance(query_rows, query, rows, other), other)
