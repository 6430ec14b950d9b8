"""Every graph, method and workflow through each interface, beside its fastest baseline, worst ratio first.

A case is a data set's name, or part of a job's name. The data is synthetic, so the folder is not read.
"""

import contextlib
import signal
import tempfile
import time
import warnings
from collections import defaultdict
from functools import cache, cached_property
from pathlib import Path

import baselines
import datasets
import numpy as np
import pandas as pd
import scipy.sparse as sp
from harness import arguments, header, row
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

import graphssl
from graphssl.cli import main
from graphssl.confidence.folds import folds
from graphssl.graphs import Constructor
from graphssl.methods import Method, Problem

SHAPES = [(300, 3, 2), (300, 50, 2), (300, 1024, 2), (5000, 3, 2), (5000, 50, 200), (5000, 1024, 2)]
SHAPES += [(200_000, 3, 2), (200_000, 50, 2), (200_000, 1024, 2)]
SETS = {"{}x{}x{}".format(*shape): lambda shape=shape: datasets.blobs(*shape) for shape in SHAPES}
SETS |= {"text": lambda: datasets.topics(5000, 8), "power-law": lambda: datasets.power_law(200_000)}
NEED_FEATURES = ("laprls", "lapsvm", "correct-and-smooth")
LARGE = 20_000
PATIENCE = 8  # a baseline is stopped at this many times graphssl's time, within 1 to 12 s, but never before that time


class Late(BaseException):
    pass


def _stop(*_):
    raise Late


def seconds(call, limit=0.0):
    """The best of up to five runs, fewer if they are long; the limit if it comes first."""
    times = []
    signal.signal(signal.SIGALRM, _stop)
    while len(times) < 5 and sum(times) < 0.15:
        started = time.perf_counter()
        with contextlib.suppress(Late):
            signal.setitimer(signal.ITIMER_REAL, limit)
            call()
            signal.setitimer(signal.ITIMER_REAL, 0)
        times.append(time.perf_counter() - started)
    return min(times)


class Case:
    """A data set, with the baselines' times for the stages that several jobs share."""

    def __init__(self, name, folder):
        self.X, self.truth = SETS[name]()
        self.y = datasets.reveal(self.truth, datasets.per_class(self.truth, 10 if self.truth.max() < 100 else 3))
        self.is_graph, self.is_large = isinstance(self.X, graphssl.Graph), len(self.y) > LARGE
        self.metric = "cosine" if sp.issparse(self.X) else "euclidean"
        self.features = None if self.is_graph else self.X
        self.graph = self.X if self.is_graph else graphssl.build_graph(self.X, metric=self.metric, connect=True)
        self.folder, self._solves = Path(folder), {}
        self.search, self.building = cache(self._search), cache(self._building)

    def _search(self, k):
        """The fastest search that reaches recall 0.98, and its lists."""
        truth, best, found = graphssl.find_neighbors(self.X, k, metric=self.metric, recall=0.999), (np.inf, None), []
        for search in baselines.searches(self.X, k):
            taken = seconds(lambda search=search: found.append(search()))
            if (found[-1][1][:, 1 : k + 1] <= truth.distances[:, -1:] * 1.001 + 1e-6).mean() >= 0.98:
                best = min(best, (taken, [part[:, : k + 1] for part in found[-1]]), key=lambda pair: pair[0])
                if self.is_large:
                    break
        return best

    def _building(self, name):
        if self.is_graph:
            return 0.0
        taken, lists = self.search(min(Constructor.create(name, {}).list_length, 20) if name != "knn" else 10)
        return taken + seconds(baselines.graph(name, lists, self.X, self.y))

    def solving(self, name, ours):
        name = {"propagation": "harmonic", "camlp": "parw"}.get(name, name)
        if name not in self._solves:
            rivals = baselines.method(name, self.graph.weights.astype(float), self.features, self.y)
            self._solves[name] = min(
                seconds(rival, np.clip(PATIENCE * ours, 1, max(12, 1.2 * ours))) for rival in rivals
            )
            time.sleep(0.1)  # lets BLAS's idle threads stop spinning
        return self._solves[name]

    def fits(self, name):
        """How often graphssl fits a method to calibrate its confidence, which a baseline would have to as well."""
        rows = np.flatnonzero(self.y >= 0)
        problem = Problem(self.graph, rows, np.eye(self.y.max() + 1)[self.y[rows]], np.ones(len(rows)))
        return 1 + len(list(folds(problem, Method.lookup(name).cost)))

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
    def filing(self):
        """Reading the input with NumPy, and writing the table with pandas."""
        table, path = {"label": self.y, "confidence": np.linspace(0, 1, len(self.y)).round(4)}, self.path
        return seconds(lambda: (dict(np.load(path)), pd.DataFrame(table).to_csv(self.folder / "peer.csv")))

    def command(self, name, *flags):
        """Without Python's start, which footprint.py times."""
        words = [name, self.path, "--labels", self.folder / "y.npy", "-q", "-o", self.folder / f"{name}.csv", *flags]

        def call():
            assert not main(list(map(str, words)))

        return call


def labelling_jobs(case, job, graph, method, peer):
    """Features to calibrated labels, through the estimator and the command."""
    options = {} if method == "auto" else {"graph": graph, "method": method, "metric": case.metric}
    options = {"method": method} if case.is_graph else options

    def theirs(ours):
        return case.building(graph) + case.fits(method) * case.solving(peer, ours / case.fits(method))

    if not case.is_graph:
        yield job, "estimator", lambda: graphssl.GraphClassifier(**options).fit(case.X, case.y), theirs
    flags = [f"--{name}={value}" for name, value in options.items()]
    yield job, "command", case.command("propagate", *flags), lambda ours: theirs(ours) + case.filing
    if method == "auto":
        yield job, "function", lambda: graphssl.propagate(case.X, case.y).confidence, theirs


def jobs(case):
    """Name, interface, graphssl's call, and the baseline's time given graphssl's."""
    X, y, metric = case.X, case.y, {} if case.is_graph else {"metric": case.metric}
    is_wide = case.is_large and not case.is_graph and X.shape[1] > 100  # only its search differs from the narrow set's
    for name in () if case.is_graph else ["knn"] if is_wide else Constructor.registry:
        build = lambda name=name: graphssl.build_graph(X, name, y=y, **metric)  # noqa: E731
        yield f"graph {name}", "function", build, lambda _, name=name: case.building(name)
        if not case.is_large and name != "knn":
            yield from labelling_jobs(case, f"graph {name}", name, "poisson", "poisson")
    for name in ["poisson"] if is_wide else Method.registry:
        if name == "auto" or (case.is_graph and name in NEED_FEATURES) or (name == "gtam" and len(y) > 300):
            continue

        def solve(name=name):
            graph = graphssl.Graph(case.graph.weights, case.graph.lengths)
            given = {"X": X, "graph": graph, "features": "raw"} if name in NEED_FEATURES else {"X": graph}
            return graphssl.propagate(y=y, method=name, **given)

        yield f"method {name}", "function", solve, lambda ours, name=name: case.solving(name, ours)
        if not case.is_large or name == "poisson":
            yield from labelling_jobs(case, f"method {name}", "knn", name, name)
    yield from labelling_jobs(case, "defaults", "knn", "auto", "poisson")
    for name, call in () if is_wide else {"audit": graphssl.audit_labels, "suggest": graphssl.suggest_labels}.items():

        def theirs(ours, name=name):
            return case.building("knn") + case.solving(name, ours)

        yield name, "function", lambda call=call: call(X, y), theirs
        yield name, "command", case.command(name), lambda ours, theirs=theirs: theirs(ours) + case.filing
    if case.is_graph or is_wide:
        return
    model, new = graphssl.GraphClassifier(**metric).fit(X, y), X[: len(y) // 5] * 1.01
    voter = KNeighborsClassifier(10, weights="distance", n_jobs=-1 if case.is_large else None, **metric).fit(
        X, case.truth
    )
    yield "predict", "estimator", lambda: model.predict(new), lambda _: seconds(lambda: voter.predict(new))
    if not case.is_large:
        grid = {"graphs": "knn", "methods": "poisson", "labels_per_class": int((y == 0).sum()), "repeats": 3}

        def studying(ours):
            fit = seconds(
                lambda: [
                    m.fit(X[y >= 0], y[y >= 0]).predict(X) for m in (LogisticRegression(), KNeighborsClassifier(1))
                ]
            )
            return case.building("knn") + 3 * (fit + case.solving("poisson", ours))

        yield "compare", "function", lambda: graphssl.compare(X, case.truth, **grid, **metric), studying


def warm_up(has_large):
    """Compiles the kernels, and pynndescent's if they will be needed."""
    X, truth = datasets.blobs(30_000, 300, 2)
    y = datasets.reveal(truth, datasets.per_class(truth, 10))
    graphssl.GraphClassifier().fit(X, y).predict(X[:100])
    for name in Constructor.registry:
        graphssl.build_graph(X[:500], name, y=truth[:500])
    for name in Method.registry:
        graphssl.propagate(X[:1000], np.where(np.arange(1000) < 20, truth[:1000], -1), method=name)
    if has_large:
        baselines.NNDescent(X[:3000], n_neighbors=16)


def run():
    args = arguments(__doc__, SETS)
    names, wanted, cells = [c for c in args.cases if c in SETS] or SETS, [c for c in args.cases if c not in SETS], []
    warm_up(any(name.startswith("200000") for name in names))
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            case = Case(name, folder)
            for job, interface, call, baseline in jobs(case):
                if not wanted or any(part in job for part in wanted):
                    ours = seconds(call)
                    ours = min(ours, seconds(call)) if 0.15 < ours < 1 else ours  # the first may compile
                    cells.append((baseline(ours) / ours, job, interface, name, ours))
    groups = defaultdict(list)
    header("Job", "Interface", "Rows × columns × classes", "graphssl, ms", "Baseline, ms", "Ratio")
    for ratio, job, interface, name, ours in sorted(cells):
        row(job, interface, name, f"{1e3 * ours:,.1f}", f"{1e3 * ours * ratio:,.1f}", f"{ratio:.2f}")
        for group in ("all", interface, name):
            groups[group].append((ratio, ours * (1 - ratio) > max(0.005, 0.1 * ours * ratio)))
    print()
    header("Cells", "Number", "Geometric mean", "Slower by over 10% and 5 ms")
    for group in ("all", "function", "estimator", "command", *names):
        if groups[group]:
            ratios, is_slow = np.transpose(groups[group])
            row(group, len(ratios), f"{np.exp(np.log(ratios).mean()):.1f}×", int(is_slow.sum()))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers warn of few labels and of their own iteration limits
    run()
