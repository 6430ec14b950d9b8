"""From features to labels with the peers alone. As a command, it is their counterpart of `graphssl propagate`:

    python benchmarks/peer_pipelines.py assembled|alone IN.npz OUT.csv

Each function imports what it uses, so that a fresh process pays for nothing else.
"""

import sys

import numpy as np

NEIGHBORS = 10  # as in graphssl's `knn`


def _poisson(weights, y):
    from graphlearning import ssl

    return ssl.poisson(weights).fit_predict(np.flatnonzero(y >= 0), y[y >= 0])


def assembled(X, y):
    """pynndescent's search and GraphLearning's Poisson learning: the fastest way to labels that the peers offer."""
    from graphlearning import weightmatrix
    from pynndescent import NNDescent

    indices, distances = NNDescent(X, n_neighbors=NEIGHBORS + 1, n_jobs=-1).neighbor_graph
    lists = (indices, np.maximum(distances, 1e-6))  # the weights divide by a distance
    return _poisson(weightmatrix.knn(None, NEIGHBORS, knn_data=lists), y)


def alone(X, y):
    """GraphLearning with its own search."""
    from graphlearning import weightmatrix

    return _poisson(weightmatrix.knn(X, NEIGHBORS), y)


if __name__ == "__main__":
    name, source, target = sys.argv[1:]
    pipeline = {"assembled": assembled, "alone": alone}[name]
    with np.load(source) as file:
        np.savetxt(target, pipeline(file["X"], file["y"]), fmt="%d", header="label", comments="")
