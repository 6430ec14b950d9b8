"""Exact distances for the candidates that an approximate search proposes."""

import numpy as np

from graphssl.neighbors.shortlist import WIDTH, empty_shortlists, offer, squared_distance
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import prefetch
from graphssl.runtime.threads import run_split


def rerank(rows: np.ndarray, queries: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
    """Shortlist the k nearest candidates of each of `rows[queries]`, skipping itself and any -1."""
    lists = empty_shortlists(len(queries), k)
    run_split(_measure, len(queries), rows, queries, np.ascontiguousarray(candidates, np.int32), lists)
    return lists


@kernel
def _measure(
    start: int, stop: int, rows: np.ndarray, queries: np.ndarray, candidates: np.ndarray, lists: np.ndarray
) -> None:
    for position in range(start, stop):
        query, upcoming = queries[position], min(position + 1, stop - 1)
        for slot in range(candidates.shape[1]):
            for column in range(0, min(rows.shape[1], 8 * WIDTH), WIDTH):
                prefetch(rows, candidates[upcoming, slot], column)
            other = candidates[position, slot]
            if other >= 0 and other != query:
                offer(lists, position, squared_distance(rows, query, rows, other), other)
