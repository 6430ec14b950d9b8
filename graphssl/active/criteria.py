"""Greedy batches from a pool of candidates. Each pick changes what the next is worth, which keeps a batch varied.

Every criterion takes a `Situation` and returns positions in its pool, best first. All rest on the columns of
C = (L + τD)⁻¹, the covariance of a Gaussian field on the graph: C_ik says how much a label on k tells of row i.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphssl.graphs import Graph
from graphssl.linalg import LaplacianSystem
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import run_tasks, spans

JUDGED_ROWS = 4096  # a criterion that sums over all rows is estimated on this many
FIELD_SHIFT = 1e-3  # τ of the published criteria: near their τ = 0, but defined on a component without a label
MAX_SHIFT = 0.5  # τ of the default, so that a label informs more than its own row even when most are labelled
SMALL_GRAPH = 2000  # rows up to which a tight tolerance costs next to nothing
SOLVED_SCORES = 2**23  # rows × columns of one solve: 64 MB per array
COLUMN_MULTIPLE = 16  # the solver works on whole vectors of columns
# The default's two constants; `benchmarks/labelling.py` measures their effect.
GAIN_POWER = 2  # above 1, so that deciding a few rows counts for more than touching many
PRIOR_COVERAGE = 0.2  # of a candidate's mean influence; with none, any first pick would clear all the doubt it reaches
LAZY_BATCH = 32  # candidates whose gains are refreshed in one array operation


class Situation(NamedTuple):
    """What a criterion chooses from."""

    graph: Graph
    known: np.ndarray  # the labelled rows, and those already chosen
    pool: np.ndarray  # the candidate rows
    wanted: int  # how many to choose
    doubt: np.ndarray  # (n,) higher where a row's label is more likely to be wrong
    probabilities: np.ndarray | None  # (n, classes), if there are labels of two classes


def expected_gain(situation: Situation) -> list[int]:
    """The doubt that a candidate k would clear: Σ_i doubt_i (C_ik / (C_ik + coverage_i))².

    A row's coverage is the sum of C over the known rows, so the ratio is k's share of all the influence on it.
    τ is the share of the rows that will be labelled, so that a label reaches about as far as the next.
    """
    graph = situation.graph
    known = situation.known
    rows = sample_rows(np.arange(len(graph)), JUDGED_ROWS)
    shift = np.clip((len(known) + situation.wanted) / len(graph), FIELD_SHIFT, MAX_SHIFT)
    system = LaplacianSystem(graph.weights, shift * graph.degrees, graph.degrees > 0)
    influence = np.maximum(_covariance(system, situation.pool, rows, 3e-2), 0)  # only the ranking matters
    coverage = np.zeros(len(rows))
    if len(known):
        coverage = np.maximum(system.solve(known, np.ones((len(known), 1)), 1e-3).x[rows, 0], 0)
    coverage = coverage + PRIOR_COVERAGE * influence.mean() + 1e-300
    unit = coverage.mean()  # brings any unit of weights within float32
    return _lazy_greedy(
        (influence / unit).astype(np.float32),
        (coverage / unit).astype(np.float32),
        situation.doubt[rows].astype(np.float32),
        situation.wanted,
    )


def _lazy_greedy(influence: np.ndarray, coverage: np.ndarray, doubt: np.ndarray, wanted: int) -> list[int]:
    """Pick by expected gain, from (pool, rows) `influence`. The (rows,) `coverage` and `doubt` are used up.

    Gains only shrink, so an old one is an upper bound, and only the candidates that might still lead are refreshed.
    """

    def cleared_share(candidates: np.ndarray | int) -> np.ndarray:
        return (influence[candidates] / (influence[candidates] + coverage)) ** GAIN_POWER

    picks: list[int] = []
    bounds = np.full(len(influence), np.inf)
    while len(picks) < wanted:
        by_bound = np.argsort(-bounds, kind="stable")[: len(bounds) - len(picks)]
        best_gain = -1.0
        for span in spans(len(by_bound), LAZY_BATCH):
            batch = by_bound[span]
            if bounds[batch[0]] <= best_gain:
                break
            bounds[batch] = cleared_share(batch) @ doubt
            best_gain = max(best_gain, bounds[batch].max())
        pick = int(bounds.argmax())
        picks.append(pick)
        bounds[pick] = -np.inf
        doubt *= 1 - cleared_share(pick)
        coverage += influence[pick]
    return picks


class _Field(NamedTuple):
    """The Gaussian field given the known rows, on a sample of rows that starts with the pool."""

    covariance: np.ndarray  # (pool, sample)
    row_weights: np.ndarray  # (sample,) a weighted sum over the sample estimates one over all rows, up to a factor
    rows: np.ndarray  # (sample,)

    def variances(self) -> np.ndarray:
        """(pool,) C_kk, which is 0 only for a row that is isolated or already picked."""
        return np.maximum(self.covariance.diagonal(), 1e-300)


def v_optimality(situation: Situation) -> list[int]:
    """The fall in total variance, Σ_i C_ik² / C_kk.

    Ji and Han (2012), "A variance minimization criterion to active learning on graphs".
    """
    return _pick_and_condition(situation, lambda field: field.covariance**2 @ field.row_weights / field.variances())


def sigma_optimality(situation: Situation) -> list[int]:
    """The fall in the variance of the total, (Σ_i C_ik)² / C_kk.

    Ma, Garnett and Schneider (2013), "Σ-optimality for active learning on Gaussian random fields".
    """
    return _pick_and_condition(situation, lambda field: (field.covariance @ field.row_weights) ** 2 / field.variances())


def expected_risk(situation: Situation) -> list[int]:
    """The expected accuracy Σ_y F_ky Σ_i max_j F⁺_ij, where F⁺ = F + (C_k / C_kk)(e_y - F_k) follows k's label y.

    Zhu, Lafferty and Ghahramani (2003), "Combining active learning and semi-supervised learning using Gaussian
    fields and harmonic functions".
    """
    probabilities = situation.probabilities
    assert probabilities is not None

    def expected_accuracies(field: _Field) -> np.ndarray:
        scores = probabilities[field.rows]
        variances = field.variances()

        def expected_accuracy(candidate: int) -> float:
            pull = field.covariance[candidate, :, None] / variances[candidate]
            lowered = scores - pull * scores[candidate]
            # The label y raises class y alone, so a row's best is then that or its best before: (sample, y).
            best = np.maximum(lowered + pull, lowered.max(axis=1, keepdims=True))
            return float(field.row_weights @ best @ scores[candidate])

        return np.array(run_tasks(expected_accuracy, range(len(variances))))

    return _pick_and_condition(situation, expected_accuracies)


def _pick_and_condition(situation: Situation, criterion: Callable[[_Field], np.ndarray]) -> list[int]:
    """Take the candidate with the highest value, condition the field on it by a rank-one update, and repeat."""
    field = _condition_on_known(situation)
    covariance = field.covariance
    picks: list[int] = []
    for _ in range(situation.wanted):
        values = criterion(field)
        values[picks] = -np.inf
        pick = int(values.argmax())
        picks.append(pick)
        covariance -= np.outer(covariance[:, pick] / field.variances()[pick], covariance[pick])
    return picks


def _condition_on_known(situation: Situation) -> _Field:
    graph = situation.graph
    pool = situation.pool
    others = np.setdiff1d(sample_rows(np.arange(len(graph)), JUDGED_ROWS), pool)
    rows = np.concatenate([pool, others])
    # The whole pool is in the sample, but only a share of the other rows, so the pool is weighed down to match.
    row_weights = np.ones(len(rows))
    row_weights[: len(pool)] = (len(others) + 1) / (len(graph) - len(pool) + 1)
    is_free = graph.degrees > 0
    is_free[situation.known] = False
    system = LaplacianSystem(graph.weights, FIELD_SHIFT * graph.degrees, is_free)
    tol = 1e-6 if len(graph) <= SMALL_GRAPH else 1e-2
    return _Field(_covariance(system, pool, rows, tol), row_weights, rows)


def _covariance(system: LaplacianSystem, pool: np.ndarray, rows: np.ndarray, tol: float) -> np.ndarray:
    """(pool, rows) of the system's inverse, solved for a part of the pool at a time."""
    part_size = COLUMN_MULTIPLE * max(1, SOLVED_SCORES // COLUMN_MULTIPLE // system.size)
    parts = [pool[span] for span in spans(len(pool), part_size)]
    return np.vstack([system.solve(part, np.eye(len(part)), tol).x[rows].T for part in parts])
