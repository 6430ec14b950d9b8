"""The automatic default: two graphs and a linear model, weighed by held-out labels."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from graphssl.confidence.folds import folds
from graphssl.data.targets import CLASSES
from graphssl.features.outliers import ordinary_rows
from graphssl.features.prepare import LIFT, WIDE
from graphssl.graphs import KNN, Graph, Points
from graphssl.graphs.connect import connect_graph
from graphssl.learners.discriminant import Linear, fit_guesses, fit_labels
from graphssl.methods.method import LABEL_WEIGHTS, SOFT_LABELS, Method, Problem, Solution
from graphssl.methods.wnll import WNLL
from graphssl.neighbors.space import FAST_METRICS
from graphssl.runtime.progress import quiet
from graphssl.runtime.rows import Matrix, Step, collect, map_rows, row_blocks, sample_rows, visit
from graphssl.runtime.tensors import as_float32, beside, namespace
from graphssl.runtime.threads import run_tasks

DEFAULT_GRAPH = KNN(k=15, weights="self-tuning")
SECOND_GRAPH_ROWS = 4_000_000  # beyond, the point or so that it gains is not worth twice the time and more memory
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
            it does so where the graph was left to choose too, up to SECOND_GRAPH_ROWS rows.
    """

    supports: ClassVar[frozenset[str]] = frozenset({CLASSES, SOFT_LABELS, LABEL_WEIGHTS})

    second_graph: bool | None = None

    def solve(self, problem: Problem) -> Solution:
        solution, points = _on_graph(problem), problem.points
        if points is None or points.features is None or points.search.metric not in FAST_METRICS:
            return solution
        view, labels_only = points.compact, _LabelsOnly(problem)
        share, solution.checks = _weigh(problem, labels_only)
        scores = solution.scores
        if share > 0.05:
            scores *= 1 - share
            _add_votes(scores, share, points.source, labels_only.model(problem))
        model, stretch = _fit_to_answer(problem, scores, view)
        has_second = bool(self.second_graph) and len(problem.rows) < len(problem.graph)
        if has_second:
            second = _on_graph(replace(problem, graph=_rebuild(problem, points, stretch)))
            second.scores *= 1 - share
            scores += second.scores
            scores /= 2 - share
            solution.convergence = solution.convergence.worst(second.convergence)
        _add_votes(scores, GUESSED_MODEL_WEIGHT, view, model)
        solution.second_opinion = partial(_without_the_graph, problem, view)
        solution.description = _describe(share, has_second)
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
    gain, shift = (lifted + relative / mean).astype(scores.dtype), (lifted * floor).astype(scores.dtype)
    run_tasks(lambda rows: np.subtract(scores[rows] * gain, shift, out=scores[rows]), row_blocks(scores))
    return Solution(scores, solution.convergence, is_signed=True)


def _without_the_graph(problem: Problem, view: Matrix) -> np.ndarray:
    """Each row's class by the labels alone: a witness that owes nothing to the graph."""
    known = view[problem.rows].astype(float)
    origin = known.mean(axis=0)
    model = fit_labels(known - origin, problem.targets, np.ones(view.shape[1]))
    model.intercepts -= origin @ model.slopes
    return collect(view, lambda block: model(block).argmax(axis=1))


def _size(scores: np.ndarray) -> float:
    return float(np.abs(scores - scores.mean(axis=1, keepdims=True)).mean()) or 1.0


def _voter(log_odds: np.ndarray) -> Step:
    """From a sample of a model's log-odds: probabilities, softened if it is too sure, on the graph scores' scale."""
    sharpness = 1 / max(1, _size(log_odds[ordinary_rows(log_odds)]) / 8)
    return partial(_softmax, sharpness, 1 / _size(_softmax(sharpness, 1, log_odds)))


def _softmax(sharpness: float, total: float, log_odds: Any) -> Any:
    xp = namespace(log_odds)
    shares = xp.exp(as_float32(sharpness * (log_odds - xp.amax(log_odds, axis=1, keepdims=True))))
    return shares * (total / shares.sum(axis=1, keepdims=True))


def _add_votes(scores: np.ndarray, weight: float, features: Matrix, model: Step) -> None:
    vote = _voter(model(sample_rows(features, 1024)))
    visit(features, lambda block: weight * vote(model(block)), lambda rows, votes: scores[rows].__iadd__(votes))


def _fit_to_answer(problem: Problem, scores: np.ndarray, view: Matrix) -> tuple[Linear, np.ndarray]:
    rows = np.union1d(
        sample_rows(np.flatnonzero(problem.is_reached), SAMPLE_ROWS), problem.rows[problem.targets.argmax(axis=0)]
    )
    guesses = scores[rows].argmax(axis=1)
    is_given = problem.is_labelled[rows]
    guesses[is_given] = problem.targets[np.searchsorted(problem.rows, rows[is_given])].argmax(axis=1)
    return fit_guesses(view[rows], guesses, scores.shape[1])


def _rebuild(problem: Problem, points: Points, stretch: np.ndarray) -> Graph:
    sample = sample_rows(points.compact, 1024)
    move = Linear(stretch, (-sample[ordinary_rows(sample)].mean(axis=0) @ stretch).astype(np.float32))
    lift = LIFT**2 * float(np.square(move(sample)).sum(axis=1).mean()) + 1e-30

    def to_directions(block: Any) -> Any:
        moved, xp = move(block), namespace(block)
        return moved / xp.sqrt(xp.linalg.vecdot(moved, moved) + lift)[:, None]

    rows = map_rows(points.compact, to_directions if sample.shape[1] >= WIDE else move)
    # This graph is one vote of several, so a rougher search serves.
    moved = Points(
        rows, replace(points.search, metric="euclidean", backend="auto", recall=min(points.search.recall, 0.9))
    )
    return replace(connect_graph(DEFAULT_GRAPH.build(moved), moved, problem.rows), lengths=None)


class _LabelsOnly:
    """A model of the labelled rows alone, on features that have lost nothing to a projection."""

    def __init__(self, problem: Problem) -> None:
        assert problem.points is not None
        self._full, source = problem.points.unreduced, problem.points.source
        self._rows, self._known = problem.rows, self._full(source[problem.rows])
        sample = self._full(sample_rows(source, 1024))
        self._spread, self._others = np.ones(sample.shape[1]), sample_rows(sample, 256)
        if not sp.issparse(sample):
            spread = sample[ordinary_rows(sample)].std(axis=0, dtype=float)
            self._spread = np.maximum(spread, 0.3 * np.median(spread[spread > 0])) if spread.any() else self._spread

    def model(self, problem: Problem) -> Step:
        """Log-odds for rows of the source."""
        fitted, full = self._fit(problem), self._full
        return lambda block: fitted(full(block))

    def held_out_votes(self, problem: Problem, hidden: np.ndarray) -> np.ndarray:
        fitted = self._fit(problem)
        return np.asarray(_voter(fitted(self._others))(fitted(self._known[hidden])))

    def _fit(self, problem: Problem) -> Step:
        # It takes no weights, so it leaves out the labels that count for much less than their class's best.
        is_heard = (problem.weighted_targets >= 0.1 * problem.weighted_targets.max(axis=0)).any(axis=1)
        known = self._known[np.searchsorted(self._rows, problem.rows[is_heard])]
        origin = 0 if sp.issparse(known) else known.mean(axis=0)
        model = fit_labels(known - origin, problem.targets[is_heard], self._spread)
        return lambda rows: model(rows - beside(rows, origin))


def _weigh(problem: Problem, labels_only: _LabelsOnly) -> tuple[float, tuple[np.ndarray, np.ndarray]]:
    """The labels-only model's share of the vote; and the held-out labels' places, with whether the blend gets each."""
    assert problem.points is not None
    places, graph_votes, model_votes, view = [np.empty(0, int)], [], [], problem.points.compact
    others = sample_rows(view, 256)  # they set the votes' scale
    for part, hidden in folds(problem):
        with quiet():
            scores = _on_graph(part).scores
        rows, guesser = problem.rows[hidden], _fit_to_answer(part, scores, view)[0]
        graph_votes.append(scores[rows] + GUESSED_MODEL_WEIGHT * _voter(guesser(others))(guesser(view[rows])))
        model_votes.append(labels_only.held_out_votes(part, hidden))
        places.append(hidden)
        del scores
    held = np.concatenate(places)
    if not len(held):
        return 0.0, (held, np.empty(0, bool))
    graph, model, truth = np.concatenate(graph_votes), np.concatenate(model_votes), problem.targets[held].argmax(axis=1)

    def is_right(share: float) -> np.ndarray:
        return np.asarray(((1 - share) * graph + share * model).argmax(axis=1) == truth)

    right = np.array([is_right(share) @ problem.trust[held] / problem.trust.mean() for share in MODEL_SHARES])
    is_table = problem.points.preparation.gain is not None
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
