"""`compare`: the grid of runs."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from graphssl.errors import InputError
from graphssl.families import BASELINES, FAMILIES
from graphssl.graphs import Constructor, Graph, Points
from graphssl.graphs.build import prepared_points, take_search
from graphssl.graphs.connect import connect_graph
from graphssl.inputs.encoding import encode_input
from graphssl.inputs.features import check_features
from graphssl.inputs.labels import AUTO, Labels, encode_labels
from graphssl.methods import Method
from graphssl.runtime.progress import quiet, report_progress, stage
from graphssl.runtime.threads import use_threads
from graphssl.workflows.classify import classify
from graphssl.workflows.comparison.checkpoint import Checkpoint
from graphssl.workflows.comparison.graphs import WIDEST, expand_graphs
from graphssl.workflows.comparison.graphs import match_edges as matched
from graphssl.workflows.comparison.table import NO_GRAPH, Comparison
from graphssl.workflows.comparison.trials import Trial, check_splits, draw_splits, make_trials
from graphssl.workflows.setup import Setup

DEFAULT_BUDGETS = (1, 5)
DEFAULT_REPEATS = 10


def compare(
    X: Any,
    y_true: Any,
    *,
    graphs: Any = ("knn", "mutual-knn"),
    methods: Any = ("poisson", "spreading"),
    k: Any = None,
    weights: Any = None,
    labels_per_class: Any = None,
    repeats: int | None = None,
    splits: Sequence[Any] | None = None,
    noise: Any = 0.0,
    noise_kind: str = "uniform",
    match_edges: bool = False,
    features: str = "raw",
    connect: bool = False,
    checkpoint: str | PathLike | None = None,
    unlabeled: Any = AUTO,
    random_state: int = 0,
    n_jobs: int | None = None,
    **search_options: Any,
) -> Comparison:
    """Score every combination of graph, k, weights, method, label budget and noise on the same splits.

    Features are raw and graphs pure unless asked otherwise, one neighbour search serves all, and an unreached
    row counts as wrong. Logistic regression and the nearest label are always included.

    Args:
        X: Dense or sparse features.
        y_true: The true classes. Rows without one are never shown or scored.
        graphs: Names or constructors. The first is the reference for paired differences and edge counts.
        methods: Names or methods; also the names in `graphssl.families.FAMILIES`, which use no graph.
        k: One value or several; by default each constructor's own. Likewise `weights`.
        labels_per_class: Budgets to draw splits for; by default 1 and 5.
        repeats: Splits per budget; by default 10.
        splits: Lists of labelled rows to use instead. Those of equal length are repeats of one budget.
        noise: Shares of the labels to move to another class.
        noise_kind: "uniform" moves a label to any other class, "pair" always to the next one.
        match_edges: Resize the other graphs towards the first one's edge count.
        features: "auto" prepares them as `propagate` does.
        connect: Join stranded components, as `propagate` does.
        checkpoint: A file that records each run, so that calling again resumes.
        **search_options: `metric`, `backend` and `recall`.
    """
    with use_threads(n_jobs), stage("compare"):
        source = check_features(encode_input(X, features)[0])
        truth = encode_labels(y_true, source.shape[0], unlabeled).codes
        if splits is None:
            budgets = _listed("labels_per_class", DEFAULT_BUDGETS if labels_per_class is None else labels_per_class)
            repeats = DEFAULT_REPEATS if repeats is None else repeats
            splits = [rows for budget in budgets for rows in draw_splits(truth, budget, repeats, random_state)]
        elif labels_per_class is not None or repeats is not None:
            raise InputError("labels_per_class and repeats do not apply: the splits are given.")
        trials = list(
            make_trials(truth, check_splits(splits, truth), _listed("noise", noise), noise_kind, random_state)
        )
        groups = expand_graphs(_listed("graphs", graphs), _listed("k", k), _listed("weights", weights))
        specs = _listed("methods", methods)
        families = [*BASELINES, *(spec for spec in specs if isinstance(spec, str) and spec in FAMILIES)]
        solvers = [Method.create(spec, {}) for spec in specs if spec not in families]

        metric = search_options.get("metric")
        search = take_search(search_options, None, random_state)
        if search_options:
            raise InputError(
                f"compare has no option {next(iter(search_options))}; set it on a graph or method instance."
            )
        points = prepared_points(source, None, search, features, metric)
        saved = Checkpoint(checkpoint, (points.fingerprint, truth, points.search, features, connect))
        bench = Bench(points, truth, connect, saved, groups, match_edges)
        runs = bench.run_graphs(solvers, trials) + bench.run_families(list(dict.fromkeys(families)), trials)
    return Comparison.from_runs(pd.DataFrame(runs))


def _listed(name: str, values: Any) -> list[Any]:
    listed = list(values) if isinstance(values, list | tuple | range | np.ndarray) else [values]
    if not listed or any(value in listed[:place] for place, value in enumerate(listed)):
        raise InputError(f"{name} must list at least one value, and none twice.")
    return listed


class Bench:
    """Builds a graph only when a run that is not in the checkpoint needs it."""

    def __init__(
        self, points: Points, truth: np.ndarray, connect: bool, saved: Checkpoint, groups: list[list[Constructor]],
        match_edges: bool,
    ) -> None:  # fmt: skip
        self.points, self.truth, self.connect, self.saved = points, truth, connect, saved
        self.groups, self.match_edges = groups, match_edges
        self._width = max(c.list_length for group in groups for c in group)
        if match_edges:
            self._width = max(self._width, *(WIDEST * group[0].k for group in groups))
        self._built: tuple[Any, Graph, float] | None = None

    def run_graphs(self, methods: list[Method], trials: list[Trial]) -> list[dict[str, Any]]:
        runs: list[dict[str, Any]] = []
        total = sum(map(len, self.groups)) * len(trials) * len(methods)
        for constructor in self._constructors(trials[0]) if methods else ():
            name = constructor.describe(without=("k", "weights"))
            columns = {"graph": name, "k": constructor.k, "weights": constructor.weights}
            for trial in trials:
                for method in methods:
                    identity = _identity(constructor), _identity(method), self._width, trial.codes
                    with quiet():
                        measures = self.saved.get(identity, partial(self._run_graph, constructor, method, trial))
                    runs.append(columns | _columns(method.describe(), trial) | measures)
                    report_progress(len(runs) / total)
        return runs

    def run_families(self, names: list[str], trials: list[Trial]) -> list[dict[str, Any]]:
        def run(name: str, trial: Trial) -> dict[str, float]:
            model = (BASELINES | FAMILIES)[name](self.points.search)
            return self._measure(trial, lambda: model.fit(self.points.features, trial.codes).transduction_)

        return [
            NO_GRAPH | _columns(name, trial) | self.saved.get((name, trial.codes), partial(run, name, trial))
            for name in names
            if self.points.search.metric != "precomputed" or name == "nearest-label"
            for trial in trials
        ]

    def _constructors(self, trial: Trial) -> list[Constructor]:
        constructors = []
        for reference, *others in self.groups:
            if self.match_edges:
                with quiet():
                    wanted = self._graph(reference, trial)[0].n_edges
                    others = [matched(other, self.points, wanted, reference.k) for other in others]
            constructors += [c for c in (reference, *others) if c not in constructors]
        return constructors

    def _graph(self, constructor: Constructor, trial: Trial) -> tuple[Graph, float]:
        """The graph and the seconds that it took, without the shared search."""
        self.points.neighbors(self._width)
        self.points.labelled = trial.codes >= 0
        key = constructor, self.points.labelled.tobytes() if constructor.uses_labels else None
        if self._built is None or self._built[0] != key:
            started = time.perf_counter()
            self._built = key, constructor.build(self.points), time.perf_counter() - started
        return self._built[1:]

    def _run_graph(self, constructor: Constructor, method: Method, trial: Trial) -> dict[str, float]:
        graph, seconds = self._graph(constructor, trial)
        rows = np.flatnonzero(trial.codes >= 0)
        graph = connect_graph(graph, self.points, rows) if self.connect else graph
        classes, codes = np.unique(trial.codes, return_inverse=True)
        setup = Setup(Labels(classes[1:], codes - 1, -1), graph, method, self.points, self.points.search.random_state)
        measures = self._measure(trial, lambda: classify(setup).labels)
        return measures | {"edges": graph.n_edges, "graph_seconds": seconds}

    def _measure(self, trial: Trial, predict: Callable[[], np.ndarray]) -> dict[str, float]:
        started = time.perf_counter()
        # Noise can leave a single class on show, and then there is only one answer.
        predicted = predict() if len(np.unique(trial.codes)) > 2 else np.full_like(self.truth, trial.codes.max())
        seconds = time.perf_counter() - started
        scored = (trial.codes < 0) & (self.truth >= 0)
        truth, is_right = self.truth[scored], predicted[scored] == self.truth[scored]
        sizes = np.bincount(truth)
        return {
            "accuracy": float(is_right.mean()),
            "balanced_accuracy": float((np.bincount(truth, is_right)[sizes > 0] / sizes[sizes > 0]).mean()),
            "coverage": float((predicted[scored] >= 0).mean()),
            "solve_seconds": seconds,
        }


def _identity(component: Constructor | Method) -> tuple[str, str, dict[str, Any]]:
    return type(component).__module__, type(component).__qualname__, component.get_params()


def _columns(method: str, trial: Trial) -> dict[str, Any]:
    return {"method": method, "labels": trial.labels, "noise": trial.noise, "repeat": trial.repeat}
