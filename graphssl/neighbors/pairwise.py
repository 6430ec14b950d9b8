"""Exact search under any other metric, or in distances that the caller computed."""

import numpy as np
import scipy.sparse as sp

from graphssl.neighbors.shortlist import key_distance, offer
from graphssl.neighbors.space import BOOLEAN_METRICS, Space
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import Matrix
from graphssl.runtime.threads import run_tasks, spans

BLOCK_VALUES = 2**22


def search_pairwise(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, lists: np.ndarray
) -> None:
    """Shortlist each query's k nearest targets outside its own group."""

    def search_block(block: slice) -> None:
        rows, groups = queries.rows[block], query_groups[block]
        if targets.metric == "precomputed" and sp.issparse(rows):
            values = rows.data.astype(np.float32)
            _select_stored(rows.indptr, rows.indices, values, groups, target_groups, lists[block])
        elif targets.metric == "precomputed":
            _select(np.array(rows, np.float32, order="C"), 0, groups, target_groups, k, lists[block])
        else:
            for part in spans(len(targets), max(1, BLOCK_VALUES // max(256, targets.rows.shape[1]))):
                distances = pairwise(rows, targets.rows[part], targets.metric)
                _select(distances, part.start, groups, target_groups, k, lists[block])

    run_tasks(search_block, spans(len(queries), 128), report=True)


def pairwise(left: Matrix, right: Matrix, metric: str) -> np.ndarray:
    """All distances between two blocks of rows. An undefined one is NaN, and makes no neighbour."""
    from sklearn.metrics import pairwise_distances

    dtype = bool if metric in BOOLEAN_METRICS else float
    left, right = left.astype(dtype), right.astype(dtype)
    if sp.issparse(left) and metric != "manhattan":
        left, right = left.toarray(), right.toarray()
    return np.ascontiguousarray(pairwise_distances(left, right, metric), np.float32)


@kernel
def _select(
    distances: np.ndarray, first: int, query_groups: np.ndarray, target_groups: np.ndarray, k: int,
    lists: np.ndarray,
) -> None:  # fmt: skip
    for query in range(len(distances)):
        for position in range(distances.shape[1]):
            distance, target = distances[query, position], first + position
            if distance < key_distance(lists[query, k - 1]) and target_groups[target] != query_groups[query]:
                offer(lists, query, distance, target)


@kernel
def _select_stored(
    starts: np.ndarray, targets: np.ndarray, distances: np.ndarray,
    query_groups: np.ndarray, target_groups: np.ndarray, lists: np.ndarray,
) -> None:  # fmt: skip
    for query in range(len(lists)):
        for entry in range(starts[query], starts[query + 1]):
            if target_groups[targets[entry]] != query_groups[query]:
                offer(lists, query, distances[entry], targets[entry])
