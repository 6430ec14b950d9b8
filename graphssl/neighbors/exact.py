"""Chooses the cheapest exact search."""

import threading

import numpy as np

from graphssl.neighbors.pairwise import search_pairwise
from graphssl.neighbors.products import search_products
from graphssl.neighbors.shortlist import distances_of, empty_shortlists, merged, renamed
from graphssl.neighbors.space import FAST_METRICS, Space
from graphssl.neighbors.sparse import search_sparse
from graphssl.neighbors.tree import search_tree
from graphssl.runtime.rows import Streamed
from graphssl.runtime.tensors import to_host
from graphssl.runtime.threads import spans

TREE_COLUMNS = 8
STREAMED_QUERIES = 2**15


def suits_tree(space: Space) -> bool:
    return space.metric in FAST_METRICS and isinstance(space.rows, np.ndarray) and space.rows.shape[1] <= TREE_COLUMNS


def search_exact(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, radius: float = np.inf
) -> np.ndarray:
    """Shortlist each query's k nearest targets whose group (an int32) differs from its own.

    A `radius` leaves out the targets well beyond it, which saves measuring them.
    """
    if isinstance(queries.rows, Streamed):
        parts = (np.arange(part.start, part.stop) for part in spans(len(queries), STREAMED_QUERIES))
        return np.vstack(
            [search_exact(queries.take(p), query_groups[p], targets, target_groups, k, radius) for p in parts]
        )
    if isinstance(targets.rows, Streamed):
        return _search_by_blocks(queries, query_groups, targets, target_groups, k, radius)
    if targets.metric not in FAST_METRICS:
        search = search_pairwise
    elif targets.is_sparse:
        search = search_sparse
    else:
        search = search_tree if suits_tree(targets) and len(queries) > 256 else search_products
    lists = empty_shortlists(len(queries), k)
    if radius < np.inf:
        distances_of(lists, k)[:] = min(targets.to_rank(radius) * 1.0001 + 1e-30, 1e38)
    search(queries, query_groups, targets, target_groups, k, lists)
    return lists


def _search_by_blocks(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, radius: float
) -> np.ndarray:
    lists, lock, metric, unit = empty_shortlists(len(queries), k), threading.Lock(), targets.metric, targets.unit

    def search_block(block: np.ndarray, groups: np.ndarray) -> np.ndarray:
        part = Space(to_host(block), metric, unit=unit)
        return search_exact(queries, query_groups, part, groups, k, radius)

    def merge(rows: slice, found: np.ndarray) -> None:
        with lock:
            lists[:] = merged(lists, renamed(found, np.arange(rows.start, rows.stop)))

    targets.rows.visit(search_block, merge, target_groups)
    return lists


def search_within(
    space: Space, k: int, rows: np.ndarray | None = None, groups: np.ndarray | None = None, radius: float = np.inf
) -> np.ndarray:
    """Search a space for some of its own rows (default: all). By default each row is a group of its own."""
    groups = np.arange(len(space), dtype=np.int32) if groups is None else groups.astype(np.int32, copy=False)
    queries, query_groups = (space, groups) if rows is None else (space.take(rows), groups[rows])
    return search_exact(queries, query_groups, space, groups, k, radius)
