"""`find_neighbors`: picks a back end and holds it to the requested recall."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphssl.data.matrix import load_features
from graphssl.errors import GraphSSLWarning, InputError, check_choice, check_count, check_number, name_some
from graphssl.neighbors.exact import search_within, suits_tree
from graphssl.neighbors.ivf.search import search_cells
from graphssl.neighbors.libraries import search_descent, search_faiss
from graphssl.neighbors.result import Neighbors
from graphssl.neighbors.shortlist import distances_of, indices_of
from graphssl.neighbors.space import FAST_METRICS, Space, make_space
from graphssl.neighbors.sparse import sparse_cost
from graphssl.runtime.placement import use_resources
from graphssl.runtime.progress import stage
from graphssl.runtime.rows import Streamed

APPROXIMATE = {"cells": search_cells, "faiss": search_faiss, "pynndescent": search_descent}
BACKENDS = ("auto", "exact", *APPROXIMATE)

# Steps of exact search beyond which an approximate one wins. pynndescent's are high because it compiles
# for up to a minute in each process.
DENSE_BUDGET = 1e10
SPARSE_BUDGET = 2e11
OTHER_METRIC_BUDGET = 5e10


@dataclass(frozen=True)
class Search:
    """The options of a neighbour search; see `find_neighbors`."""

    metric: str = "euclidean"
    backend: str = "auto"
    recall: float = 0.98
    random_state: int = 0

    def __post_init__(self) -> None:
        check_choice("backend", self.backend, BACKENDS)
        check_number("recall", self.recall, 0, 1, "(]")
        check_count("random_state", self.random_state, 0)
        if self.backend in APPROXIMATE and self.metric == "precomputed":
            raise InputError(f"backend={self.backend!r} does not apply to precomputed distances.")

    def run(self, space: Space, k: int, radius: float = np.inf) -> Neighbors:
        """Neighbours beyond `radius` may be left out."""
        k = min(k, len(space) - 1)
        backend = self._backend_for(space, k)
        with stage("neighbours"):
            if backend == "exact":
                lists, recall = search_within(space, k, radius=radius), 1.0
            else:
                rng = np.random.default_rng(self.random_state)
                lists, recall = APPROXIMATE[backend](space, k, self.recall, rng)
            indices, distances = unpack(space, lists, k)
            indices[space.void], distances[space.void] = -1, np.inf
        return Neighbors.from_search(indices, distances, space.metric, backend, recall)

    def _backend_for(self, space: Space, k: int) -> str:
        if self.backend == "cells" and (space.is_sparse or space.metric not in FAST_METRICS):
            raise InputError("backend='cells' needs dense features and the Euclidean or cosine metric.")
        if self.backend != "auto":
            return self.backend
        rows, columns = space.rows.shape
        if self.recall == 1 or space.metric == "precomputed" or suits_tree(space) or k > rows // 16:
            return "exact"
        if space.metric not in FAST_METRICS:
            return "exact" if rows**2 * (columns + 8) < OTHER_METRIC_BUDGET else "pynndescent"
        if space.is_sparse:
            return "exact" if rows < 20_000 or sparse_cost(space) < SPARSE_BUDGET else "pynndescent"
        if isinstance(space.rows, Streamed):
            return "cells"
        return "exact" if rows < 4000 or rows**2 * (columns + 16) < DENSE_BUDGET else "cells"

    def remarks(self, space: Space, near: Neighbors) -> list[str]:
        """What the caller should know about a finished search."""
        remarks = []
        if len(space.void):
            remarks.append(f"All-zero rows have no cosine distance, and no neighbours: {name_some(space.void)}.")
        if near.recall is not None and near.recall < self.recall:
            remarks.append(
                f"The search stopped at recall {near.recall:.2f}, short of {self.recall:g}: the data has too "
                "little structure to search quickly. The exact back end finds all, in quadratic time."
            )
        return remarks


def unpack(space: Space, lists: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn shortlists over a space into indices and the caller's distances."""
    indices, distances = indices_of(lists, k).copy(), space.to_distances(distances_of(lists, k))
    if len(space.void):
        indices[np.isin(indices, space.void)] = -1
    distances[indices < 0] = np.inf
    return indices, distances


def find_neighbors(
    X: Any,
    k: int = 15,
    *,
    metric: str = Search.metric,
    backend: str = Search.backend,
    recall: float = Search.recall,
    random_state: int = Search.random_state,
    n_jobs: int | None = None,
    device: Any = None,
    client: Any = None,
) -> Neighbors:
    """Find each row's k nearest other rows (all n - 1 of them if k is larger).

    Args:
        X: Dense or sparse features, used as given; with `metric="precomputed"`, a square matrix of distances.
        k: Neighbours per row.
        metric: "euclidean", "cosine", or another name in `graphssl.neighbors.METRICS`.
        backend: "exact", "cells", "faiss", "pynndescent", or "auto" for the fastest that fits the data.
        recall: The share of true neighbours that an approximate search must find. It is measured on a
            sample and returned as `.recall`; a warning says when the cap on effort came first.
        random_state: Seeds the approximate searches.
        n_jobs: Threads; by default, every core.
        device, client: A GPU or a Dask cluster to search on, as for `propagate`.
    """
    check_count("k", k)
    search = Search(metric, backend, recall, random_state)
    with use_resources(n_jobs, device, client, X):
        space = make_space(load_features(X, may_stream=metric in FAST_METRICS), metric)
        near = search.run(space, k)
    for remark in search.remarks(space, near):
        warnings.warn(remark, GraphSSLWarning, stacklevel=2)
    return near
