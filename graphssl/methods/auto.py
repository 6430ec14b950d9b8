"""The automatic default: two graphs and a linear model, weighed by held-out labels."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from graphssl.graphs import KNN, Graph, Points
from graphssl.graphs.connect import connect_graph
from graphssl.inputs.features import ordinary_rows, sample_rows
from graphssl.inputs.prepare import LIFT, WIDE, choose_preparation
from graphssl.inputs.spectrum import COMPONENTS
from graphssl.inputs.targets import CLASSES
from graphssl.methods.discriminant import Linear, fit_guesses, fit_labels
from graphssl.methods.folds import folds
from graphssl.methods.method import LABEL_WEIGHTS, SOFT_LABELS, Method, Problem, Solution
from graphssl.methods.wnll import WNLL
from graphssl.neighbors.space import FAST_METRICS, make_space
from graphssl.runtime.progress import quiet
from graphssl.runtime.threads import run_tasks, spans

DEFAULT_GRAPH = KNN(k=15, weights="self-tuning")
SAMPLE_ROWS = 8192
FLOOR_PERCENTILE = 3
RELATIVE_WEIGHT = 0.4
GUESSED_MODEL_WEIGHT = 0.2
# Shares of the vote that the labels-only model may get, the prior odds of each, and how far one more
# held-out label right shifts the odds' logarithm.
MODEL_SHARES = np.array([0.0, 0.25, 0.5, 0.75, 1.0])
SHARE_ODDS = np.array([1, 0.15, 0.05, 0.02, 0.02])
# In a table of mixed units, nearness says less: any column may be beside the point.
TABLE_SHARE_ODDS = np.array([0.3, 0.5, 1, 1, 1])
EVIDENCE = 0.7


class Auto(Method, name="auto"):
    """Blends `wnll`, corrected for few labels, with linear models of the features; docs/defaults.md explains it.

    The scores are the blend: signed, and of about unit size.

    Options:
        second_graph: Also solve on a graph rebuilt in the metric that the first answer suggests. By default
            it does so where the graph was left to choose too.
    """

    supports: ClassVar[frozenset[str]] = frozenset({CLASSES, SOFT_LABELS, LABEL_WEIGHTS})

    second_graph: bool | None = None

    def solve(self, problem: Problem) -> Solution:
        solution, points = _on_graph(problem), problem.points
        if points is None or points.features is None or points.search.metric not in FAST_METRICS:
            return solution
        view, labels_only = compact_view(points), _LabelsOnly(problem)
        share, solution.checks = _weigh(problem, view, labels_only)
        scores = solution.scores
        if share > 0.05:
            scores *= 1 - share
            scores += share * _votes(labels_only.log_odds(problem, np.arange(len(view))))
        model, stretch = _fit_to_answer(problem, scores, view)
        if self.second_graph and len(problem.rows) < len(problem.graph):
            second = _on_graph(replace(problem, graph=_rebuild(problem, points, view, stretch)))
            scores += (1 - share) * second.scores
            scores /= 2 - share
            solution.convergence = solution.convergence.worst(second.convergence)
        scores += GUESSED_MODEL_WEIGHT * _votes(model(view))
        solution.second_opinion = partial(_without_the_graph, problem, view)
        solution.description = _describe(share, bool(self.second_graph))
        return solution


def _on_graph(problem: Problem) -> Solution:
    """WNLL's scores, each class measured from its own background level and against its own mean.

    With few labels, much of a class's score is a constant that only reflects how well linked its labels are.
    Removing the level that it has outside its own rows leaves the classes free to differ in size; dividing by
    its mean keeps small ones alive.
    """
    solution = WNLL(tol=1e-3 if len(problem.graph) > 2000 else 1e-5).solve(problem)
    scores = solution.scores
    inferred = np.flatnonzero(problem.is_reached & ~problem.is_labelled)
    sample = scores[sample_rows(inferred, SAMPLE_ROWS // 4) if len(inferred) > 1 else problem.rows]
    floor, mean = np.percentile(sample, FLOOR_PERCENTILE, axis=0), np.maximum(sample.mean(axis=0), 0.3 / len(scores))
    # The more of the scores is background, the less they say about the classes' sizes.
    weight = RELATIVE_WEIGHT + (1 - RELATIVE_WEIGHT) * min(1, floor.sum())
    lifted, relative = (1 - weight) / _size(sample - floor), weight / _size(sample / mean)
    scores *= lifted + relative / mean
    scores -= lifted * floor
    return Solution(scores, solution.convergence, is_signed=True)


def _without_the_graph(problem: Problem, view: np.ndarray) -> np.ndarray:
    """Each row's class by the labels alone: a witness that owes nothing to the graph."""
    known = view[problem.rows].astype(float)
    origin = known.mean(axis=0)
    model = fit_labels(known - origin, problem.targets, np.ones(view.shape[1]))
    model.intercepts -= origin @ model.slopes
    return np.asarray(model(view).argmax(axis=1))


def _size(scores: np.ndarray) -> float:
    return float(np.abs(scores - scores.mean(axis=1, keepdims=True)).mean()) or 1.0


def _votes(log_odds: np.ndarray) -> np.ndarray:
    """Probabilities, softened where the model is too sure, on the scale of the graph's scores."""
    sample = sample_rows(log_odds, 1024)
    log_odds /= max(1, _size(sample[ordinary_rows(sample)]) / 8)
    shares = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares / _size(sample_rows(shares, 1024))


def compact_view(points: Points) -> np.ndarray:
    """Dense features that are narrow enough for a full covariance."""
    features: Any = points.features
    if sp.issparse(features) or features.shape[1] > COMPONENTS + 1:
        features = choose_preparation(features, "auto", None).apply(features)
    if sp.issparse(features) or features.shape[1] > COMPONENTS + 1:  # too few rows, or all alike, to prepare
        features = features[:, : COMPONENTS + 1]
    return make_space(features.toarray() if sp.issparse(features) else features, "euclidean").rows


def _fit_to_answer(problem: Problem, scores: np.ndarray, view: np.ndarray) -> tuple[Linear, np.ndarray]:
    rows = np.union1d(
        sample_rows(np.flatnonzero(problem.is_reached), SAMPLE_ROWS), problem.rows[problem.targets.argmax(axis=0)]
    )
    guesses = scores[rows].argmax(axis=1)
    is_given = problem.is_labelled[rows]
    guesses[is_given] = problem.targets[np.searchsorted(problem.rows, rows[is_given])].argmax(axis=1)
    return fit_guesses(view[rows], guesses, scores.shape[1])


def _rebuild(problem: Problem, points: Points, view: np.ndarray, stretch: np.ndarray) -> Graph:
    sample = sample_rows(view, 1024)
    rows = Linear(stretch, (-sample[ordinary_rows(sample)].mean(axis=0) @ stretch).astype(np.float32))(view)
    if view.shape[1] >= WIDE:
        rows /= np.sqrt(
            np.vecdot(rows, rows) + LIFT**2 * np.square(sample_rows(rows, 1024)).sum(axis=1).mean() + 1e-30
        )[:, None]
    # This graph is one vote of several, so a rougher search serves.
    moved = Points(
        rows, replace(points.search, metric="euclidean", backend="auto", recall=min(points.search.recall, 0.9))
    )
    return connect_graph(DEFAULT_GRAPH.build(moved), moved, problem.rows)


class _LabelsOnly:
    """A model of the labelled rows alone, on features that have lost nothing to a projection."""

    def __init__(self, problem: Problem) -> None:
        assert problem.points is not None
        self._full = problem.points.unreduced
        sample = self._full(sample_rows(np.arange(len(problem.graph)), 1024))
        self._spread = np.ones(sample.shape[1])
        if not sp.issparse(sample):
            spread = sample[ordinary_rows(sample)].std(axis=0, dtype=float)
            self._spread = np.maximum(spread, 0.3 * np.median(spread[spread > 0])) if spread.any() else self._spread

    def log_odds(self, problem: Problem, rows: np.ndarray) -> np.ndarray:
        # It takes no weights, so it leaves out the labels that count for much less than their class's best.
        is_heard = (problem.weighted_targets >= 0.1 * problem.weighted_targets.max(axis=0)).any(axis=1)
        known = self._full(problem.rows[is_heard])
        origin = 0 if sp.issparse(known) else known.mean(axis=0)
        model = fit_labels(known - origin, problem.targets[is_heard], self._spread)
        return np.concatenate(run_tasks(lambda part: model(self._full(rows[part]) - origin), spans(len(rows), 2048)))


def _weigh(problem: Problem, view: np.ndarray, labels_only: _LabelsOnly) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
    """The labels-only model's share of the vote; and the held-out labels' places, with whether the blend gets each."""
    places, graph_votes, model_votes = [np.empty(0, int)], [], []
    others = sample_rows(np.arange(len(view)), 256)  # they set the votes' scale
    for part, hidden in folds(problem):
        with quiet():
            scores = _on_graph(part).scores
        rows = np.r_[problem.rows[hidden], others]
        guessed = _votes(_fit_to_answer(part, scores, view)[0](view[rows]))
        graph_votes.append((scores[rows] + GUESSED_MODEL_WEIGHT * guessed)[: len(hidden)])
        model_votes.append(_votes(labels_only.log_odds(part, rows))[: len(hidden)])
        places.append(hidden)
    held = np.concatenate(places)
    if not len(held):
        return 0.0, (held, np.empty(0, bool))
    graph, model, truth = np.concatenate(graph_votes), np.concatenate(model_votes), problem.targets[held].argmax(axis=1)

    def is_right(share: float) -> np.ndarray:
        return np.asarray(((1 - share) * graph + share * model).argmax(axis=1) == truth)

    right = np.array([is_right(share) @ problem.trust[held] / problem.trust.mean() for share in MODEL_SHARES])
    is_table = problem.points is not None and problem.points.preparation.gain is not None
    odds = (TABLE_SHARE_ODDS if is_table else SHARE_ODDS) * np.exp(EVIDENCE * (right - right.max()))
    share = float(odds @ MODEL_SHARES / odds.sum())
    return share, (held, is_right(share))


def _describe(share: float, has_second_graph: bool) -> str:
    graphs = "wnll on this graph and one in a learned metric" if has_second_graph else "wnll"
    if share > 0.75:
        return f"auto: the graph does not help here, so a linear model of the labels has {share:.0%} of the vote"
    return f"auto: {graphs}" + (
        f", with {share:.0%} of the vote to a linear model of the labels" if share > 0.05 else ""
    )
