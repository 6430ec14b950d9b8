"""Small data sets and slow, obvious references."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.spatial.distance import cdist

from graphssl import Graph
from graphssl.cli import main


def blobs(sizes, gap=30.0, columns=2, seed=0):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(truth), columns))
    X[:, 0] += gap * truth
    return X, truth


def reveal(truth, counts, seed=0):
    """Labels with `counts` (one number, or one per class) shown, and -1 elsewhere."""
    rng, y = np.random.default_rng(seed), np.full(len(truth), -1)
    classes = np.unique(truth)
    for label, count in zip(classes, np.broadcast_to(counts, len(classes)), strict=True):
        y[rng.choice(np.flatnonzero(truth == label), count, replace=False)] = label
    return y


def one_hot(y):
    return (y[:, None] == np.unique(y[y >= 0])).astype(float)


def path_graph(n):
    return Graph.from_scipy(sp.diags([np.ones(n - 1)] * 2, [1, -1]))


def ends_labelled(n):
    return np.r_[0, np.full(n - 2, -1), 1]


def dense_laplacian(graph):
    W = graph.weights.toarray().astype(float)
    return np.diag(W.sum(axis=1)) - W


def all_distances(X, metric="euclidean"):
    """With infinity on the diagonal."""
    X = X.toarray() if sp.issparse(X) else X
    distances = cdist(X, X, {"manhattan": "cityblock"}.get(metric, metric))
    np.fill_diagonal(distances, np.inf)
    return distances


def true_neighbors(X, k, metric="euclidean"):
    distances = all_distances(X, metric)
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(distances, indices, axis=1)


def edge_set(graph):
    entries = (graph.weights if isinstance(graph, Graph) else graph).tocoo()
    return {(min(edge), max(edge)) for edge in zip(entries.row.tolist(), entries.col.tolist(), strict=True)}


def manifold(n, columns=48, intrinsic=8, seed=0):
    rng = np.random.default_rng(seed)
    return np.sin(rng.normal(size=(n, intrinsic)) @ rng.normal(size=(intrinsic, columns)) / 3).astype(np.float32)


def assert_valid(result, y):
    given, reached = result.status == "given", result.status != "unreached"
    assert np.isfinite(result.scores).all()
    assert (result.probabilities >= 0).all()
    np.testing.assert_allclose(result.probabilities.sum(axis=1), 1)
    assert ((result.confidence >= 0) & (result.confidence <= 1)).all()
    assert (result.labels[given] == np.asarray(y)[given]).all()
    assert (result.confidence[given] == 1).all()
    assert (result.labels[reached] == result.classes[result.probabilities.argmax(axis=1)][reached]).all()


def optimal_matching_cost(distances, k):
    """The least total distance of a k-regular graph, by integer programming."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    heads, tails = np.triu_indices(len(distances), 1)
    incidence = sp.csr_matrix((np.ones(2 * len(heads)), (np.r_[heads, tails], np.tile(np.arange(len(heads)), 2))))
    constraint = LinearConstraint(incidence, k, k)
    return milp(distances[heads, tails], integrality=1, bounds=Bounds(0, 1), constraints=constraint).fun


def clumps(n, columns=60, classes=4, seed=0):
    """Classes that touch but can be told apart, on a curved surface."""
    rng, truth = np.random.default_rng(seed), np.arange(n) % classes
    inner = rng.normal(size=(n, 6)) + 4.5 * np.eye(classes, 6)[truth]
    return np.sin(inner @ rng.normal(size=(6, columns)) / 8).astype(np.float32), truth


def run_command(*words):
    """The table that a command writes, as text."""
    assert main([*map(str, words), "-o", "out.csv"]) == 0
    return pd.read_csv("out.csv", dtype=str, keep_default_na=False)


def refusal(capsys, *words):
    """The one line with which `propagate` refuses."""
    capsys.readouterr()
    assert main(["propagate", *words]) == 2
    message = capsys.readouterr().err
    assert message.count("\n") == 1
    return message
