"""The tasks of a comparison, which run here or on a cluster's workers.

`shown` and `truth` are (n,) class codes, with -1 where a label is hidden or the class is unknown.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphssl.data.labels import Labels
from graphssl.families import FAMILIES
from graphssl.graphs import Constructor, Graph, Points
from graphssl.graphs.connect import connect_graph
from graphssl.pipelines.config import Config
from graphssl.pipelines.scores import score_classes
from graphssl.pipelines.solver import Solver
from graphssl.pipelines.stages import LabelledGraph
from graphssl.runtime.rows import whole

Measures = dict[str, float]


class BuiltGraph(NamedTuple):
    graph: Graph
    seconds: float  # without the shared search
    depends_on_labels: bool


class _WatchedPoints(Points):
    """A view of some points that notes when their labels are read."""

    def __init__(self, points: Points) -> None:
        vars(self).update(vars(points))
        self.label_reads: set[str] = set()  # shared with any view that is derived from this one

    @property
    def labelled(self) -> np.ndarray | None:
        self.label_reads.add("labelled")
        return super().labelled

    def labelled_rows(self) -> np.ndarray:
        self.label_reads.add("labelled_rows")
        return super().labelled_rows()


def build(points: Points, constructor: Constructor, shown: np.ndarray, earlier: BuiltGraph | None) -> BuiltGraph:
    """The graph for these labels: the one built `earlier` for others, unless that build looked at them."""
    if earlier is not None and not earlier.depends_on_labels:
        return earlier
    watched = _WatchedPoints(points.with_labelled(shown >= 0))
    started = time.perf_counter()
    graph = constructor.build(watched)
    seconds = time.perf_counter() - started
    return BuiltGraph(graph, seconds, constructor.uses_labels or bool(watched.label_reads))


def run_method(
    points: Points | None, built: BuiltGraph, solver: Solver, config: Config, shown: np.ndarray, truth: np.ndarray
) -> Measures:
    """Label the rows as `propagate` would on this graph, and score the answer."""
    classes, codes = np.unique(shown, return_inverse=True)
    labels = Labels(classes[1:], codes - 1, -1)  # a split, or noise, may leave a class out
    graph = built.graph
    if points is not None:
        points = points.with_labelled(shown >= 0)
        if config.connect:
            graph = connect_graph(graph, points, labels.rows)
    linked = LabelledGraph(labels, graph, points, config.random_state)
    measures = _score(lambda: labels.decode(score_classes(linked, solver).codes), shown, truth)
    return measures | {"edges": graph.n_edges, "graph_seconds": built.seconds}


def run_family(points: Points, name: str, shown: np.ndarray, truth: np.ndarray) -> Measures:
    """Label the rows without a graph, and score the answer."""
    model = FAMILIES[name](points.search)
    return _score(lambda: model.fit(whole(points.features), shown).transduction_, shown, truth)


def _score(predict: Callable[[], np.ndarray], shown: np.ndarray, truth: np.ndarray) -> Measures:
    """Over the rows whose class is known but hidden. An unreached row, predicted as -1, counts as wrong."""
    has_one_class = len(np.unique(shown[shown >= 0])) == 1  # noise can do that, and then there is only one answer
    started = time.perf_counter()
    predicted = np.full_like(truth, shown.max()) if has_one_class else predict()
    seconds = time.perf_counter() - started

    is_scored = (shown < 0) & (truth >= 0)
    predicted = predicted[is_scored]
    truth = truth[is_scored]
    class_sizes = np.bincount(truth)
    class_hits = np.bincount(truth, predicted == truth)
    recalls = class_hits[class_sizes > 0] / class_sizes[class_sizes > 0]
    return {
        "accuracy": float((predicted == truth).mean()),
        "balanced_accuracy": float(recalls.mean()),
        "coverage": float((predicted >= 0).mean()),
        "solve_seconds": seconds,
    }
