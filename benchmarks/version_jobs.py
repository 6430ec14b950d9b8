"""The jobs of compare_versions.py, and the worker that runs them under one checkout. Only the public API is used.

The worker reads a job's name from each line of its input, and replies with a line of JSON. Every answer is reduced to a
set of integers, so that any two are compared in the same way.
"""

import json
import subprocess
import sys
import time
import warnings
from functools import cache, partial
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import scipy.sparse as sp

import graphssl

CLASSES = 5
DATA = {
    "small": partial(datasets.blobs, 1000, 20, CLASSES),
    "large": partial(datasets.blobs, 40_000, 64, CLASSES),
    "3-d": partial(datasets.blobs, 100_000, 3, CLASSES),
    "wide": partial(datasets.blobs, 20_000, 512, CLASSES),
    "sparse": partial(datasets.topics, 5000, CLASSES),
}
GRAPHS = ["knn", "mutual-knn", "mutual-knn-mst", "epsilon", "b-matching", "near-regular", "mst", "mst-link"]
GRAPHS += ["gbili", "rgcli", "preferential-attachment"]
METHODS = ["harmonic", "propagation", "spreading", "poisson", "poisson-mbo", "wnll", "p-laplace", "geodesic"]
METHODS += ["parw", "camlp", "omniprop", "grf", "eigenmaps", "siis"]
METHODS_WITH_FEATURES = ("laprls", "lapsvm", "correct-and-smooth")


@cache
def load(data):
    X, truth = DATA[data]()
    return X, datasets.reveal(truth, datasets.per_class(truth, 10)), truth


@cache
def knn_graph(data):
    return graphssl.build_graph(load(data)[0], "knn", connect=True)


def label_set(labels):
    return np.arange(len(labels)) * (CLASSES + 1) + np.asarray(labels, int)


def result_set(result):
    return label_set(result.labels)


def edge_set(graph):
    edges = sp.triu(graph.weights).tocoo()
    return edges.row.astype(np.int64) * edges.shape[0] + edges.col


def neighbor_set(near):
    rows = len(near.indices)
    return np.arange(rows)[:, None] * (rows + 1) + near.indices


# Each of these prepares one run, and returns the call to time and the function that reduces its answer.


def search(data):
    X = load(data)[0]
    return partial(graphssl.find_neighbors, X, 15, metric="cosine" if sp.issparse(X) else "euclidean"), neighbor_set


def graph(name, data):
    X, y, _ = load(data)
    return partial(graphssl.build_graph, X, name, y=y), edge_set


def method(name, data):
    X, y, _ = load(data)
    fresh = graphssl.Graph(knn_graph(data).weights, knn_graph(data).lengths)  # without what earlier runs have cached
    if name in METHODS_WITH_FEATURES:
        return partial(graphssl.propagate, X, y, graph=fresh, features="raw", method=name), result_set
    return partial(graphssl.propagate, fresh, y, method=name), result_set


def defaults(data):
    X, y, _ = load(data)
    return partial(graphssl.propagate, X, y), result_set


def confidence(data):
    X, y, _ = load(data)
    return lambda: graphssl.propagate(X, y).probabilities, lambda probabilities: label_set(probabilities.argmax(axis=1))


def audit(data):
    """One label in ten is moved to the next class. The answer is the rows that are flagged."""
    X, y, _ = load(data)
    noisy = y.copy()
    moved = np.flatnonzero(y >= 0)[::10]
    noisy[moved] = (y[moved] + 1) % CLASSES
    return partial(graphssl.audit_labels, X, noisy), lambda found: found.rows[found.flagged]


def suggest(data):
    X, y, _ = load(data)
    return partial(graphssl.suggest_labels, X, y, 20), np.asarray


@cache
def fitted(data):
    X, y, _ = load(data)
    return graphssl.GraphClassifier().fit(X, y)


def predict(data):
    X = load(data)[0]
    return partial(fitted(data).predict, 1.01 * X[::5]), label_set


@cache
def written(data, suffix):
    X, y, _ = load(data)
    path = Path(f"{data}.{suffix}")
    if suffix == "npz":
        np.savez(path, X=X, y=y)
    else:
        table = pd.DataFrame(X).add_prefix("x")
        table["label"] = pd.Series(y, dtype="Int64").where(y >= 0)
        table.to_csv(path, index=False, float_format="%.5g")
    return path


def command(suffix, data):
    """A fresh process, as at a shell."""
    words = [sys.executable, "-m", "graphssl", "propagate", written(data, suffix), "-q", "-o", "labels.csv"]
    return partial(subprocess.run, words, check=True), lambda _: label_set(pd.read_csv("labels.csv")["label"])


def all_jobs():
    """The functions that prepare each job, by its kind, variant and data."""
    jobs = {}
    for data in DATA:
        jobs[f"search, {data}"] = partial(search, data)
        jobs[f"defaults, {data}"] = partial(defaults, data)
    for data in ("small", "large"):
        for prepare in (confidence, audit, suggest, predict):
            jobs[f"{prepare.__name__}, {data}"] = partial(prepare, data)
        for suffix in ("npz", "csv"):
            jobs[f"command {suffix}, {data}"] = partial(command, suffix, data)
        for name in GRAPHS:
            jobs[f"graph {name}, {data}"] = partial(graph, name, data)
        for name in (*METHODS, *METHODS_WITH_FEATURES):
            jobs[f"method {name}, {data}"] = partial(method, name, data)
    jobs["method gtam, small"] = partial(method, "gtam", "small")  # it is dense
    return jobs


def serve():
    jobs = all_jobs()
    print(json.dumps({"jobs": list(jobs), "package": graphssl.__file__}), flush=True)
    for line in sys.stdin:
        try:
            call, reduce = jobs[line.strip()]()
            started = time.perf_counter()
            answer = call()
            reply = {"seconds": time.perf_counter() - started}
            np.save("answer.npy", reduce(answer))
        except Exception as error:
            reply = {"error": f"{type(error).__name__}: {error}"}
        print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    serve()
