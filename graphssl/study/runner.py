"""Runs a comparison's grid, here or on a cluster."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from graphssl.graphs import Graph, Points
from graphssl.methods import Method
from graphssl.pipelines.config import Config
from graphssl.pipelines.memory import check_memory
from graphssl.pipelines.solver import Solver
from graphssl.runtime.lazy import lazy
from graphssl.runtime.progress import quiet
from graphssl.runtime.workers import Handle, Workers
from graphssl.study import measure
from graphssl.study.checkpoint import Checkpoint
from graphssl.study.grid import GraphSetting, repeat_suffixes, search_width, with_matched_edges
from graphssl.study.table import NO_GRAPH
from graphssl.study.trials import Trial

Record = dict[str, str | float]


class Run(NamedTuple):
    """One method on one graph and one trial."""

    columns: Record  # its place in the table
    identity: object  # all that decides its measures, besides what every run shares
    start: Callable[[], Handle]  # returns a handle on them


class _Builds(NamedTuple):
    """Handles on the graphs of the setting that is being run."""

    setting: GraphSetting
    first: Handle
    latest: Handle
    is_labelled: np.ndarray  # in the latest


class Runner:
    """Lists the runs and starts them. It searches, and builds a graph, only when a run that is started needs it.

    Args:
        points: None where the input is a graph without features.
        given_graph: The input's own graph, if it has one.
        truth: (n,) class codes.
        config: The options that all runs share.
        workers: Where the runs go.
    """

    def __init__(
        self, points: Points | None, given_graph: Graph | None, truth: np.ndarray, config: Config, workers: Workers
    ) -> None:
        self._points = points
        self._workers = workers
        self._given_graph = workers.share(given_graph and measure.BuiltGraph(given_graph, np.nan, False))
        self._truth = workers.share(truth)
        self._config = workers.share(config)
        self._builds: _Builds | None = None

    @lazy
    def _shared_points(self) -> Handle:
        """Sent at the first use, which for a graph is after the search, so that the lists travel with them."""
        return self._workers.share(self._points)

    def graph_runs(
        self, settings: list[GraphSetting], methods: Sequence[Method], trials: Sequence[Trial], match_edges: bool
    ) -> Iterator[Run]:
        """Graph by graph and then trial by trial, so that only one graph is needed at a time."""
        if not methods:
            return
        width = search_width(settings, match_edges)
        if match_edges and self._points is not None:
            check_memory(len(self._points), width)
            with quiet():
                self._points.neighbors(width)
                settings = with_matched_edges(settings, self._points.with_labelled(trials[0].codes >= 0))
        descriptions = [method.describe() for method in methods]
        method_names = [name + suffix for name, suffix in zip(descriptions, repeat_suffixes(descriptions), strict=True)]
        graph_suffixes = repeat_suffixes([setting.columns() for setting in settings])

        for setting, suffix in zip(settings, graph_suffixes, strict=True):
            name, k, weights = setting.columns()
            columns: Record = {"graph": name + suffix, "k": k, "weights": weights}
            for trial in trials:
                for method, method_name, solver in zip(methods, method_names, setting.solvers, strict=True):
                    yield Run(
                        columns | _trial_columns(method_name, trial, setting.group),
                        (setting.constructor, setting.is_default, method, width, trial.codes),
                        partial(self._start_method, setting, width, solver, trial.codes),
                    )

    def family_runs(self, names: Sequence[str], trials: Sequence[Trial]) -> Iterator[Run]:
        """These belong to the first group, so they are paired with the very first graph."""
        for name in names:
            for trial in trials:
                columns: Record = {"graph": NO_GRAPH, "k": 0, "weights": NO_GRAPH}
                start = partial(self._start_family, name, trial.codes)
                yield Run(columns | _trial_columns(name, trial, 0), (name, trial.codes), start)

    def finish(self, runs: Sequence[Run], checkpoint: Checkpoint | None) -> list[Record]:
        """Each run's columns and measures, from the checkpoint where it has them."""
        keys = [checkpoint.key(run.identity) if checkpoint else "" for run in runs]
        measures = [checkpoint.find(key) if checkpoint else None for key in keys]
        missing = [number for number, found in enumerate(measures) if found is None]
        results = self._workers.results((_start_quietly(runs[number]) for number in missing), len(missing))
        for number, result in zip(missing, results, strict=True):
            measures[number] = result
            if checkpoint:
                checkpoint.add(keys[number], result)
        return [{**run.columns, **(found or {})} for run, found in zip(runs, measures, strict=True)]

    def _start_method(self, setting: GraphSetting, width: int, solver: Solver, shown: np.ndarray) -> Handle:
        if setting.constructor is not None and self._points is not None:
            setting.constructor.check_memory(len(self._points))
            self._points.neighbors(width)
        graph = self._graph(setting, shown)
        shared_solver = self._workers.share(solver)
        return self._workers.submit(
            measure.run_method, self._shared_points, graph, shared_solver, self._config, shown, self._truth
        )

    def _start_family(self, name: str, shown: np.ndarray) -> Handle:
        return self._workers.submit(measure.run_family, self._shared_points, name, shown, self._truth)

    def _graph(self, setting: GraphSetting, shown: np.ndarray) -> Handle:
        """Whether a new split needs a new graph shows only in the first build, so the task itself decides."""
        if setting.constructor is None:
            return self._given_graph
        is_labelled = shown >= 0
        first = None
        if self._builds is not None and self._builds.setting is setting:
            if np.array_equal(self._builds.is_labelled, is_labelled):
                return self._builds.latest
            first = self._builds.first
        constructor = self._workers.share(setting.constructor)
        latest = self._workers.submit(measure.build, self._shared_points, constructor, shown, first)
        self._builds = _Builds(setting, latest if first is None else first, latest, is_labelled)
        return latest


def _start_quietly(run: Run) -> Handle:
    with quiet():
        return run.start()


def _trial_columns(method: str, trial: Trial, group: int) -> Record:
    return {"method": method, "labels": trial.labels, "noise": trial.noise, "repeat": trial.repeat, "group": group}
