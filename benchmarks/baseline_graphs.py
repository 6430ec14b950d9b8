"""What a user could assemble in place of each search and constructor of the speed matrix.

Where no library has the graph, the baseline is its main steps in SciPy, which is a lower bound on a whole one.
"""

from functools import partial
from typing import NamedTuple

import faiss
import numpy as np
import scipy.sparse as sp
from pynndescent import NNDescent
from scipy.optimize import linprog
from scipy.sparse import csgraph
from scipy.spatial import cKDTree
from sklearn.neighbors import NearestNeighbors, radius_neighbors_graph

K = 10
TREE_COLUMNS = 8
EXACT_ROWS = 20_000
SMALL_ROWS = 5000
SAME_GRAPH = ("knn", "mutual-knn", "mutual-knn-mst", "mst")  # the other baselines only stand in for the work


class Lists(NamedTuple):
    """Each row's neighbours, (n, k + 1), with the row itself first."""

    indices: np.ndarray
    distances: np.ndarray

    @property
    def k(self):
        return self.indices.shape[1] - 1


def metric_of(X):
    return "cosine" if sp.issparse(X) else "euclidean"


def kd_tree(X, k, is_balanced=True):
    """Queries in the tree's own order, which is faster than the data's."""
    tree = cKDTree(X, balanced_tree=is_balanced)
    lists = Lists(np.empty((len(X), k + 1), int), np.empty((len(X), k + 1)))
    lists.distances[tree.indices], lists.indices[tree.indices] = tree.query(X[tree.indices], k + 1, workers=-1)
    return lists


def searches(X, k):
    """Rival calls that return Lists. An approximate one counts only if it reaches recall 0.98."""

    def scikit_learn():
        distances, indices = NearestNeighbors(metric=metric_of(X)).fit(X).kneighbors(X, k + 1)
        return Lists(indices, distances)

    def flat():
        squares, indices = faiss.knn(X, X, k + 1)
        return Lists(indices, np.sqrt(np.abs(squares)))

    def descent(width):
        indices, distances = NNDescent(X, n_neighbors=max(k + 1, width), n_jobs=-1).neighbor_graph
        return Lists(indices[:, : k + 1], distances[:, : k + 1])

    if sp.issparse(X):
        return [scikit_learn]
    if X.shape[1] <= TREE_COLUMNS:
        return [partial(kd_tree, X, k)]
    if len(X) <= EXACT_ROWS:
        return [scikit_learn, flat]
    return [partial(descent, width) for width in (16, 24, 32)]


def _to_neighbors(lists, values):
    """The directed graph with (n, k) values on each row's edges to its first k neighbours."""
    rows, k = values.shape
    starts = np.arange(0, values.size + 1, k)
    return sp.csr_matrix((values.ravel(), lists.indices[:, 1 : k + 1].ravel(), starts), (rows, rows))


def _gaussian(lists, k):
    distances = lists.distances[:, 1 : k + 1]
    return _to_neighbors(lists, np.exp(-4 * (distances / np.maximum(distances[:, -1:], 1e-9)) ** 2))


def knn(lists, k=K):
    W = _gaussian(lists, k)
    return W.maximum(W.T)


def mutual(lists, k=K):
    W = _gaussian(lists, k)
    return W.minimum(W.T)


def tree(lists):
    forest = csgraph.minimum_spanning_tree(_to_neighbors(lists, lists.distances[:, 1 : K + 1] + 1e-9))
    return forest + forest.T


def mutual_with_tree(lists):
    return mutual(lists).maximum(tree(lists))


def tree_with_links(lists):
    T = tree(lists).sign()
    scores = sp.triu(T @ T, 1).tocoo()
    best = np.argsort(-scores.data)[: scores.nnz // 3]
    return T + sp.csr_matrix((scores.data[best], (scores.row[best], scores.col[best])), T.shape)


def greedy(lists):
    """One pass in Python over the candidate edges, for the constructors that must take them in turn."""
    edges = sp.triu(knn(lists, lists.k)).tocoo()
    order = np.argsort(-edges.data)
    room = [K] * len(lists.indices)
    taken = []
    for head, tail in zip(edges.row[order].tolist(), edges.col[order].tolist(), strict=True):
        if room[head] and room[tail]:
            room[head] -= 1
            room[tail] -= 1
            taken.append((head, tail))
    W = sp.csr_matrix((np.ones(len(taken)), np.transpose(taken)), edges.shape)
    return W + W.T


def regular(lists):
    """Ten edges a row at least cost, relaxed to a linear programme; NetworKit's b-Suitor is not regular."""
    edges = sp.triu(knn(lists, lists.k)).tocoo()
    ends = np.concatenate([edges.row, edges.col])
    incidence = sp.csr_matrix((np.ones(len(ends)), (ends, np.tile(np.arange(edges.nnz), 2))))
    limits = {"time_limit": 3 if len(lists.indices) <= SMALL_ROWS else 12}
    return linprog(-1 - edges.data, incidence, np.full(incidence.shape[0], K), bounds=(0, 1), options=limits)


def within(lists, X):
    """The lists give the radius and the weights' scales. On large, wide data they stand in for the pairs too."""
    radius = float(np.median(lists.distances[:, -1]))
    if X.shape[1] <= TREE_COLUMNS:
        cKDTree(X).query_pairs(radius, output_type="ndarray")
    elif X.shape[0] <= SMALL_ROWS:
        radius_neighbors_graph(X, radius, metric=metric_of(X))
    return knn(lists)


def label_guided(lists, X, y):
    to_label = NearestNeighbors(n_neighbors=1).fit(X[y >= 0]).kneighbors(X)[0][:, 0]
    is_mutual = mutual(lists, lists.k)[np.arange(len(y))[:, None], lists.indices].toarray() > 0
    costs = np.where(is_mutual, lists.distances + to_label[lists.indices], np.inf)
    best = np.argsort(costs)[:, :4]
    return knn(Lists(*(np.take_along_axis(part, best, 1) for part in lists)), 3)


def constructor(name, X, y):
    """The call that turns Lists into the graph."""
    constructors = {
        "knn": knn,
        "mutual-knn": mutual,
        "mutual-knn-mst": mutual_with_tree,
        "epsilon": partial(within, X=X),
        "b-matching": regular,
        "mst": tree,
        "mst-link": tree_with_links,
        "gbili": partial(label_guided, X=X, y=y),
        "rgcli": partial(label_guided, X=X, y=y),
    }
    return constructors.get(name, greedy)
