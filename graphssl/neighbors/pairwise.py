"""Exact search under any other metric, or in distances that the caller computed."""

import numpy as np
import scipy.sparse as sp

from graphssl.neighbors.shortlist import key_distance, offer
from graphssl.neighbors.space import BOOLEAN_METRICS, Space, densify
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import Matrix
from graphssl.runtime.threads import run_tasks, spans

QUERIES_PER_TASK = 128
# Targets are taken so many at a time that neither they, as float64, nor their distances pass 32 MB.
BLOCK_VALUES = 2**22


def search_pairwise(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, shortlists: np.ndarray
) -> None:
    """Shortlist each query's k nearest targets outside its own group."""
    targets_at_once = max(1, BLOCK_VALUES // max(2 * QUERIES_PER_TASK, targets.rows.shape[1]))

    def search_block(block: slice) -> None:
        rows = queries.rows[block]
        groups = query_groups[block]
        if targets.metric == "precomputed" and sp.issparse(rows):
            distances = rows.data.astype(np.float32)
            _select_stored(rows.indptr, rows.indices, distances, groups, target_groups, shortlists[block])
        elif targets.metric == "precomputed":
            _select(np.array(rows, np.float32, order="C"), 0, groups, target_groups, k, shortlists[block])
        else:
            for part in spans(len(targets), targets_at_once):
                distances = pairwise(rows, targets.rows[part], targets.metric)
                _select(distances, part.start, groups, target_groups, k, shortlists[block])

    run_tasks(search_block, spans(len(queries), QUERIES_PER_TASK), report=True)


def pairwise(left: Matrix, right: Matrix, metric: str) -> np.ndarray:
    """All distances (left, right) between two blocks of rows. An undefined one is NaN, and makes no neighbour."""
    from sklearn.metrics import pairwise_distances

    dtype = bool if metric in BOOLEAN_METRICS else float
    blocks = [left.astype(dtype), right.astype(dtype)]
    if metric != "manhattan":  # the only one of these that scikit-learn computes on sparse rows
        blocks = [densify(block) if sp.issparse(block) else block for block in blocks]
    return np.ascontiguousarray(pairwise_distances(*blocks, metric), np.float32)


@kernel
def _select(
    distances: np.ndarray,
    first: int,
    query_groups: np.ndarray,
    target_groups: np.ndarray,
    k: int,
    shortlists: np.ndarray,
) -> None:
    """Offer dense distances (queries, targets), whose columns are the targets from `first` on."""
    for query in range(len(distances)):
        for column in range(distances.shape[1]):
            distance = distances[query, column]
            target = first + column
            if distance < key_distance(shortlists[query, k - 1]) and target_groups[target] != query_groups[query]:
                offer(shortlists, query, distance, target)


@kernel
def _select_stored(
    starts: np.ndarray,
    targets: np.ndarray,
    distances: np.ndarray,
    query_groups: np.ndarray,
    target_groups: np.ndarray,
    shortlists: np.ndarray,
) -> None:
    """Offer the stored entries of a CSR matrix of distances."""
    for query in range(len(shortlists)):
        for entry in range(starts[query], starts[query + 1]):
            if target_groups[targets[entry]] != query_groups[query]:
                offer(shortlists, query, distances[entry], targets[entry])
