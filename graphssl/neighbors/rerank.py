"""Exact distances for the candidates that an approximate search proposes."""

import numpy as np

from graphssl.neighbors.shortlist import WIDTH, empty_shortlists, offer, renamed, squared_distance
from graphssl.neighbors.space import read_only
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import Matrix, Streamed
from graphssl.runtime.simd import prefetch
from graphssl.runtime.threads import run_split


def rerank(
    rows: Matrix, queries: np.ndarray, candidates: np.ndarray, k: int, outside: np.ndarray | None = None
) -> np.ndarray:
    """Shortlist each query's k nearest candidates, skipping any -1.

    The queries are `outside[queries]`, or else `rows[queries]`, which are not their own neighbours.
    """
    if isinstance(rows, Streamed):
        return _rerank_streamed(rows, queries, candidates, k, outside)
    lists, candidates = empty_shortlists(len(queries), k), np.ascontiguousarray(candidates, np.int32)
    is_own = outside is None
    run_split(_measure, len(queries), rows, rows if is_own else outside, queries, is_own, candidates, lists)
    return lists


def _rerank_streamed(
    rows: Streamed, queries: np.ndarray, candidates: np.ndarray, k: int, outside: np.ndarray | None
) -> np.ndarray:
    """Reads each row that is needed once."""
    is_wanted = np.zeros(len(rows) + 1, bool)
    is_wanted[candidates] = is_wanted[queries if outside is None else 0] = True
    wanted, places = np.flatnonzero(is_wanted[:-1]), np.cumsum(is_wanted, dtype=np.int32) - 1
    places[-1], queries = -1, places[queries] if outside is None else queries
    return renamed(rerank(read_only(rows.part(wanted)), queries, places[candidates], k, outside), wanted)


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
