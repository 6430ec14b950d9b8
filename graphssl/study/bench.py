"""Runs a comparison's grid, here or on a cluster."""

import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from graphssl.data.labels import Labels
from graphssl.families import BASELINES, FAMILIES
from graphssl.graphs import Constructor, Graph, Points
from graphssl.graphs.connect import connect_graph
from graphssl.methods import Method
from graphssl.pipelines.plan import make_solver
from graphssl.pipelines.scores import score_classes
from graphssl.pipelines.stages import LabelledGraph
from graphssl.runtime.progress import quiet
from graphssl.runtime.rows import whole
from graphssl.runtime.workers import Workers
from graphssl.study.checkpoint import Checkpoint
from graphssl.study.graphs import WIDEST
from graphssl.study.graphs import match_edges as matched
from graphssl.study.table import NO_GRAPH
from graphssl.study.trials import Trial

Measures = dict[str, float]


class Run(NamedTuple):
    columns: dict[str, Any]
    identity: Any  # everything that decides the measures
    start: Callable[[], Any]  # returns a handle on them


class Bench:
    """Searches, and builds a graph, only when a run that is not in the checkpoint needs it."""

    def __init__(
        self, points: Points, truth: np.ndarray, connect: bool, groups: list[list[Constructor]], match_edges: bool
    ) -> None:
        self.points, self.connect, self.groups, self.match_edges = points, connect, groups, match_edges
        self._workers = workers = Workers.current()
        self._width = max(c.list_length for group in groups for c in group)
        if match_edges:
            self._width = max(self._width, *(WIDEST * group[0].k for group in groups))
        self._truth, self._shared = workers.share(truth), cache(lambda: workers.share(points))
        self._built: tuple[Any, Any] = None, None

    def run(self, runs: list[Run], saved: Checkpoint) -> list[dict[str, Any]]:
        def start(run: Run) -> Any:
            with quiet():
                return run.start()

        known = [saved.find(run.identity) for run in runs]
        missing = [place for place, measures in enumerate(known) if measures is None]
        results = self._workers.results((start(runs[place]) for place in missing), len(missing))
        for place, measures in zip(missing, results, strict=True):
            saved.add(runs[place].identity, measures)
            known[place] = measures
        return [run.columns | (measures or {}) for run, measures in zip(runs, known, strict=True)]

    def graph_runs(self, methods: list[Method], trials: list[Trial]) -> Iterator[Run]:
        for constructor in self._constructors(trials[0]) if methods else ():
            name = constructor.describe(without=("k", "weights"))
            columns = {"graph": name, "k": constructor.k, "weights": constructor.weights}
            for trial in trials:
                for method in methods:
                    identity = _identity(constructor), _identity(method), self._width, trial.codes
                    start = partial(self._start_graph_run, constructor, method, trial)
                    yield Run(columns | _columns(method.describe(), trial), identity, start)

    def family_runs(self, names: list[str], trials: list[Trial]) -> Iterator[Run]:
        def start(name: str, codes: np.ndarray) -> Any:
            return self._workers.submit(_run_family, self._shared(), name, codes, self._truth)

        for name in names:
            for trial in trials if self.points.search.metric != "precomputed" or name == "nearest-label" else ():
                yield Run(NO_GRAPH | _columns(name, trial), (name, trial.codes), partial(start, name, trial.codes))

    def _constructors(self, trial: Trial) -> list[Constructor]:
        constructors = []
        for reference, *others in self.groups:
            if self.match_edges:
                with quiet():
                    self.points.neighbors(self._width)
                    points = self.points.with_labelled(trial.codes >= 0)
                    wanted = reference.build(points).n_edges
                    others = [matched(other, points, wanted, reference.k) for other in others]
            constructors += [c for c in (reference, *others) if c not in constructors]
        return constructors

    def _start_graph_run(self, constructor: Constructor, method: Method, trial: Trial) -> Any:
        self.points.neighbors(self._width)
        key, submit = (
            (constructor, (trial.codes >= 0).tobytes() if constructor.uses_labels else None),
            self._workers.submit,
        )
        if self._built[0] != key:
            self._built = key, submit(_build, self._shared(), self._workers.share(constructor), trial.codes)
        solver = self._workers.share(method)
        return submit(_run_method, self._shared(), self._built[1], solver, self.connect, trial.codes, self._truth)


def _build(points: Points, constructor: Constructor, codes: np.ndarray) -> tuple[Graph, float]:
    """The graph and the seconds that it took, without the shared search."""
    started = time.perf_counter()
    return constructor.build(points.with_labelled(codes >= 0)), time.perf_counter() - started


def _run_method(
    points: Points, built: tuple[Graph, float], method: Method, connect: bool, shown: np.ndarray, truth: np.ndarray
) -> Measures:
    graph = connect_graph(built[0], points, np.flatnonzero(shown >= 0)) if connect else built[0]
    classes, codes = np.unique(shown, return_inverse=True)
    labels = Labels(classes[1:], codes - 1, -1)
    linked = LabelledGraph(labels, graph, points, points.search.random_state)
    measures = _measure(shown, truth, lambda: labels.decode(score_classes(linked, make_solver(method)).codes))
    return measures | {"edges": graph.n_edges, "graph_seconds": built[1]}


def _run_family(points: Points, name: str, shown: np.ndarray, truth: np.ndarray) -> Measures:
    model = (BASELINES | FAMILIES)[name](points.search)
    return _measure(shown, truth, lambda: model.fit(whole(points.features), shown).transduction_)


def _measure(shown: np.ndarray, truth: np.ndarray, predict: Callable[[], np.ndarray]) -> Measures:
    started = time.perf_counter()
    # Noise can leave a single class on show, and then there is only one answer.
    predicted = predict() if len(np.unique(shown)) > 2 else np.full_like(truth, shown.max())
    seconds, scored = time.perf_counter() - started, (shown < 0) & (truth >= 0)
    is_right, sizes = predicted[scored] == truth[scored], np.bincount(truth[scored])
    return {
        "accuracy": float(is_right.mean()),
        "balanced_accuracy": float((np.bincount(truth[scored], is_right)[sizes > 0] / sizes[sizes > 0]).mean()),
        "coverage": float((predicted[scored] >= 0).mean()),
        "solve_seconds": seconds,
    }


def _identity(component: Constructor | Method) -> tuple[str, str, dict[str, Any]]:
    return type(component).__module__, type(component).__qualname__, component.get_params()


def _columns(method: str, trial: Trial) -> dict[str, Any]:
    return {"method": method, "labels": trial.labels, "noise": trial.noise, "repeat": trial.repeat}
