"""One data set of the speed matrix: its files, and its baselines' times and answers."""

import signal
import time
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

import baseline_graphs
import datasets
import numpy as np
import pandas as pd
import scipy.sparse as sp
from baselines import Baselines

import graphssl
from graphssl.cli import main
from graphssl.confidence.folds import folds
from graphssl.graphs import Constructor
from graphssl.methods import Method, Problem

LARGE_ROWS = 20_000
RECALL = 0.98
# One rule for both sides: a run that is short gets a second try, and one that is very short up to five.
MOST_TRIES = 5
VERY_SHORT = 0.15
SHORT = 1.0
# A baseline is stopped at this many times graphssl's time, within 1 to 12 s, but never before that time.
PATIENCE = 8
SAME_BASELINE = {"propagation": "harmonic", "camlp": "parw"}
REFIT_BASELINE = {"grf": "grf without variances"}  # graphssl's refits skip them too


class Timing(NamedTuple):
    seconds: float
    answer: object = None  # None if the run was stopped, or solves another problem than graphssl's


class Late(BaseException):
    """Not an Exception, so that no library catches it."""


def _stop(*_):
    raise Late


def _run_once(call, limit):
    signal.signal(signal.SIGALRM, _stop)
    started = time.perf_counter()
    try:
        signal.setitimer(signal.ITIMER_REAL, limit)
        answer = call()
        signal.setitimer(signal.ITIMER_REAL, 0)
    except Late:
        answer = None
    return Timing(time.perf_counter() - started, answer)


def fastest(timings):
    return min(timings, key=lambda timing: timing.seconds)


def measure(call, limit=0.0):
    """The best of a few runs, each stopped at the limit if there is one."""
    runs = [_run_once(call, limit)]
    if runs[0].seconds < SHORT:
        runs.append(_run_once(call, limit))
    while len(runs) < MOST_TRIES and sum(run.seconds for run in runs) < VERY_SHORT:
        runs.append(_run_once(call, limit))
    return fastest(runs)


class Case:
    """Stages that several jobs share are timed once."""

    def __init__(self, X, truth, folder):
        self.X = X
        self.truth = truth
        self.y = datasets.reveal(truth, datasets.per_class(truth, 10 if truth.max() < 100 else 3))
        self.folder = Path(folder)
        self.is_graph = isinstance(X, graphssl.Graph)
        self.is_large = len(truth) > LARGE_ROWS
        self.metric = baseline_graphs.metric_of(X)
        self.graph = X if self.is_graph else graphssl.build_graph(X, metric=self.metric, connect=True)
        self._baselines = Baselines(self.graph, None if self.is_graph else X, self.y)
        self._solves = {}
        self.searching = cache(self._searching)
        self.building = cache(self._building)

    def _searching(self, k):
        """The fastest search that reaches the recall."""
        radii = graphssl.find_neighbors(self.X, k, metric=self.metric, recall=0.999).distances[:, -1:]
        good = []
        for search in baseline_graphs.searches(self.X, k):
            timing = measure(search)
            if (timing.answer.distances[:, 1:] <= radii * 1.001 + 1e-6).mean() >= RECALL:
                good.append(timing)
                if self.is_large:  # its searches come in order of cost
                    break
        return fastest(good)

    def _building(self, name):
        if self.is_graph:
            return Timing(0.0)
        search = self.searching(10 if name == "knn" else min(Constructor.create(name, {}).list_length, 20))
        build = measure(partial(baseline_graphs.constructor(name, self.X, self.y), search.answer))
        return Timing(search.seconds + build.seconds, build.answer if name in baseline_graphs.SAME_GRAPH else None)

    def solving(self, name, our_seconds):
        name = SAME_BASELINE.get(name, name)
        if name not in self._solves:
            limit = np.clip(PATIENCE * our_seconds, 1, max(12, 1.2 * our_seconds))
            timings = []
            for rival in self._baselines.rivals(name):
                timing = measure(rival.call, limit)
                timings.append(timing if rival.is_same else Timing(timing.seconds))
            self._solves[name] = fastest(timings)
            time.sleep(0.1)  # lets BLAS's idle threads stop spinning
        return self._solves[name]

    def calibrating(self, method, baseline, our_seconds):
        """A solve, and as many refits as graphssl makes to calibrate the method's confidence."""
        rows = np.flatnonzero(self.y >= 0)
        problem = Problem(self.graph, rows, np.eye(self.y.max() + 1)[self.y[rows]], np.ones(len(rows)))
        refits = len(list(folds(problem, Method.lookup(method).cost)))
        share = our_seconds / (1 + refits)
        refit = self.solving(REFIT_BASELINE.get(baseline, baseline), share)
        return self.solving(baseline, share).seconds + refits * refit.seconds

    @cached_property
    def path(self):
        path = self.folder / "data.npz"
        if self.is_graph:
            self.X.save(path)
        elif sp.issparse(self.X):
            sp.save_npz(path, self.X, compressed=False)
        else:
            np.savez(path, X=self.X)
        np.save(self.folder / "y.npy", self.y)
        return path

    @cached_property
    def filing_seconds(self):
        """Reading the input with NumPy, and writing the table with pandas."""
        path = self.path
        table = {"label": self.y, "confidence": np.linspace(0, 1, len(self.y)).round(4)}

        def read_and_write():
            with np.load(path) as file:
                dict(file)
            pd.DataFrame(table).to_csv(self.folder / "peer.csv")

        return measure(read_and_write).seconds

    def command(self, name, *flags):
        """Without Python's start, which footprint.py times."""
        words = [name, self.path, "--labels", self.folder / "y.npy", "-q", "-o", self.folder / f"{name}.csv", *flags]

        def call():
            status = main([str(word) for word in words])
            assert not status

        return call
