"""`build_graph`: features in, a graph out."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from graphssl.data.labels import AUTO, encode_labels
from graphssl.data.matrix import load_features
from graphssl.errors import GraphSSLWarning, InputError
from graphssl.features.prepare import Preparation, choose_preparation
from graphssl.features.sources import encode_source
from graphssl.graphs.connect import connect_graph
from graphssl.graphs.constructor import Constructor
from graphssl.graphs.graph import Graph
from graphssl.graphs.points import Points
from graphssl.neighbors import Neighbors, Search
from graphssl.neighbors.space import FAST_METRICS
from graphssl.runtime.placement import use_resources
from graphssl.runtime.rows import Matrix

SEARCH_OPTIONS = ("metric", "backend", "recall")


def split_input(X: Any, neighbors: Neighbors | None, metric: Any) -> tuple[Matrix | None, Neighbors | None]:
    """Checked features and neighbour lists, either of which may be absent."""
    if neighbors is not None and not isinstance(neighbors, Neighbors):
        raise InputError("neighbors must be a Neighbors; wrap another library's as Neighbors(indices, distances).")
    if not isinstance(X, Neighbors):
        return load_features(
            X, may_stream=(neighbors.metric if neighbors else metric) in (None, *FAST_METRICS)
        ), neighbors
    if neighbors is not None:
        raise InputError("The neighbour lists are given twice: as X and as neighbors=.")
    return None, X


def take_search(options: dict[str, Any], neighbors: Neighbors | None, random_state: int) -> Search:
    """Move the search's options out of `options`."""
    taken = {name: options.pop(name) for name in SEARCH_OPTIONS if name in options}
    if neighbors is not None:
        if taken.setdefault("metric", neighbors.metric) != neighbors.metric:
            raise InputError(f"metric is {taken['metric']!r}, but the given neighbours are {neighbors.metric!r}.")
        if unused := sorted(taken.keys() - {"metric"}):
            raise InputError(f"{unused[0]} does not apply: the neighbours are given.")
    return Search(random_state=random_state, **taken)


def prepared_points(
    matrix: Matrix, neighbors: Neighbors | None, search: Search, features: str, metric: str | None
) -> Points:
    """`metric` is the one that the caller named, if any."""
    preparation = Preparation(neighbors.metric) if neighbors else choose_preparation(matrix, features, metric)
    prepared = None if matrix is None else preparation.apply(matrix)
    return Points(prepared, replace(search, metric=preparation.metric), neighbors, matrix, preparation)


def build_graph(
    X: Any,
    graph: str | Constructor = "knn",
    *,
    y: Any = None,
    unlabeled: Any = AUTO,
    features: str = "raw",
    neighbors: Neighbors | None = None,
    connect: bool = False,
    random_state: int = 0,
    n_jobs: int | None = None,
    device: Any = None,
    client: Any = None,
    **options: Any,
) -> Graph:
    """Build a graph over the rows of X, using the features as given.

    Args:
        X: Dense or sparse features, distances (`metric="precomputed"`), or `Neighbors`.
        graph: A name, "module:Class", or a constructor that holds its own options.
        y: Labels, for the constructors that use them.
        unlabeled: The value in y that means "no label"; see `propagate`.
        features: "auto" first prepares them as `propagate` does.
        neighbors: An earlier search of X to reuse.
        connect: Join the components into one by their shortest edges.
        random_state: Seeds the search and any constructor that draws at random.
        n_jobs: Threads; by default, every core.
        device, client: A GPU or a Dask cluster to search on, as for `propagate`.
        **options: The constructor's (`k`, `weights`, ...) and the search's (`metric`, `backend`, `recall`).
    """
    options = {name: value for name, value in options.items() if value is not None}
    with use_resources(n_jobs, device, client, X):
        metric = options.get("metric")
        matrix, neighbors = split_input(encode_source(X, features)[0], neighbors, metric)
        points = prepared_points(matrix, neighbors, take_search(options, neighbors, random_state), features, metric)
        constructor = Constructor.create(graph, options)
        if y is not None:
            points.labelled = np.asarray(encode_labels(y, len(points), unlabeled, min_classes=1).codes >= 0)
        result = constructor.build(points)
        if connect:
            result = connect_graph(result, points, None)
    for remark in result.remarks:
        warnings.warn(remark, GraphSSLWarning, stacklevel=2)
    return result
