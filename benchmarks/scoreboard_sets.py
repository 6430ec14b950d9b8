"""The sets that the defaults are scored and fitted on, the draws of their labels, and the points for an answer."""

import csv
from dataclasses import dataclass, replace
from pathlib import Path

import datasets
import numpy as np
import scipy.sparse as sp

import graphssl

MOST_ROWS = 6_000  # larger sets are sampled, except graphs
SEEDS = 3
GROUPS = 5  # the sets of each kind are dealt into this many groups, which are left out of the fit in turn
TAG_CLASSES = range(5, 12)  # sets with so many classes are also used as tags
LARGE = ("mnist", "letter", "magic", "covertype15k", "pendigits")
FEWEST_NUMBERS = 20
FEWEST_PER_CLASS = {"2%": 3, "10%": 6}  # on average, so that a small set's share is not one label per class


@dataclass(frozen=True)
class Case:
    """A data set. `truth` is (n,) classes from 0, (n,) numbers, or (n, m) tags."""

    name: str
    kind: str
    group: int
    X: np.ndarray | sp.csr_matrix
    truth: np.ndarray
    links: sp.csr_matrix | None = None

    @property
    def task(self):
        if self.truth.ndim == 2:
            return "multilabel"
        return "regression" if self.kind == "regression" else "classification"

    def draws(self):
        """Each budget's labelled rows: one or five per class, or a share of all rows."""
        for budget in ("1", "5", "2%", "10%") if self.task == "classification" else ("2%", "10%"):
            for seed in range(SEEDS):
                yield budget, np.sort(self._draw(budget, np.random.default_rng(seed)))

    def _draw(self, budget, rng):
        count = len(self.truth)
        if self.task != "classification":
            return rng.choice(count, max(FEWEST_NUMBERS, count * int(budget[:-1]) // 100), replace=False)
        classes = [np.flatnonzero(self.truth == label) for label in range(self.truth.max() + 1)]
        if budget not in FEWEST_PER_CLASS:
            sizes = np.clip([len(rows) // 2 for rows in classes], 1, int(budget))
            return np.concatenate([rng.choice(*pair, replace=False) for pair in zip(classes, sizes, strict=True)])
        one_each = [rng.choice(rows) for rows in classes]
        fewest = min(FEWEST_PER_CLASS[budget] * len(classes), count // 2)
        more = max(fewest, count * int(budget[:-1]) // 100) - len(classes)
        return np.append(one_each, rng.choice(np.delete(np.arange(count), one_each), more, replace=False))

    def labels(self, rows):
        y = np.full(self.truth.shape, -1 if self.task == "classification" else np.nan)
        y[rows] = self.truth[rows]
        return y

    def propagate(self, rows, **options):
        if self.links is not None:
            options["graph"] = graphssl.Graph.from_scipy(self.links)
        return graphssl.propagate(self.X, self.labels(rows), task=self.task, **options)

    def points(self, answer, labelled):
        """In %, on the other rows: the mean of plain and balanced accuracy; R², at least 0; or the tags' mean F1."""
        return points(np.delete(self.truth, labelled, axis=0), np.delete(answer, labelled, axis=0), self.task)

    def as_tags(self):
        """Each class as a tag, and as many tags again that each join a random third of the classes."""
        classes = self.truth.max() + 1
        unions = np.random.default_rng(0).permuted(np.tile(np.arange(classes) % 3 == 0, (classes, 1)), axis=1)
        return replace(self, kind="tags", truth=np.hstack([np.eye(classes), unions.T])[self.truth])


def points(truth, answer, task):
    if task == "regression":
        return 100 * max(0, 1 - np.square(answer - truth).mean() / truth.var())
    if task == "multilabel":
        found = answer == 1
        return 100 * np.mean(2 * (truth * found).sum(axis=0) / np.maximum((truth + found).sum(axis=0), 1))
    return 100 * row_weights(truth) @ (answer == truth)


def row_weights(classes):
    """Under these, the share that is right is the mean of accuracy and balanced accuracy."""
    counts = np.bincount(classes)
    return (1 / len(classes) + 1 / (np.count_nonzero(counts) * counts[classes])) / 2


def read_cases(folder, wanted=()):
    """The sets of DATA/index.csv; only those whose name or kind is wanted, if any is."""
    with (Path(folder) / "index.csv").open(encoding="utf-8", newline="") as file:
        entries = sorted((entry["kind"], entry["name"]) for entry in csv.DictReader(file))
    for place, (kind, name) in enumerate(entries):
        if not wanted or kind in wanted or name in wanted:
            yield _read_case(folder, name, kind, place % GROUPS)


def _read_case(folder, name, kind, group):
    X, truth = datasets.load(folder, name, None if kind == "graph" else MOST_ROWS)
    with np.load(Path(folder) / f"{name}.npz") as file:
        if kind == "regression":
            truth = file["y_true"][datasets.kept_rows(len(file["y_true"]), MOST_ROWS)].astype(float)
        links = graphssl.Graph.from_edges(file["edges"], n=len(truth)).weights if kind == "graph" else None
    return Case(name, kind, group, X, truth, links)


def large_cases(folder):
    """Some sets in full, so that the priors see what more rows do. Each stays in the group of its sample."""
    for case in read_cases(folder, LARGE):
        X, truth = datasets.load(folder, case.name)
        yield Case(f"{case.name} in full", "large", case.group, X, truth)


def shapes():
    """Generated sets of few dimensions. No public set is like them, yet the defaults must do well on such data too."""
    from sklearn.datasets import make_blobs, make_circles, make_moons, make_swiss_roll

    roll, along = make_swiss_roll(1500, noise=0.3, random_state=0)
    rng = np.random.default_rng(0)
    arms = np.arange(1500) % 3
    turns = rng.uniform(1, 7, len(arms))
    spiral = turns * np.exp(1j * (turns + 2 * np.pi * arms / 3)) + rng.normal(0, 0.1, (len(arms), 2)) @ [1, 1j]
    sets = {
        "moons": make_moons(1000, noise=0.07, random_state=0),
        "noisy moons": make_moons(600, noise=0.14, random_state=0),
        "circles": make_circles(800, noise=0.05, factor=0.5, random_state=0),
        "spirals": (np.column_stack([spiral.real, spiral.imag]), arms),
        "roll": (roll, np.searchsorted(np.quantile(along, [0.25, 0.5, 0.75]), along)),
        "unequal blobs": make_blobs([1200, 80], centers=5 * np.eye(2, 4) / np.sqrt(2), random_state=0),
        "uneven blobs": make_blobs([900, 300, 60], centers=5 * np.eye(3), cluster_std=[1.3, 1, 0.5], random_state=0),
    }
    for place, (name, (X, truth)) in enumerate(sets.items()):
        yield Case(name, "shapes", place % GROUPS, X, truth)
    yield Case("along the roll", "regression", 0, roll, along)
    yield Case("along the spirals", "regression", 1, sets["spirals"][0], turns + 6 * arms)
