"""Greedy batches from a pool of candidates. Each pick changes what the next is worth, which keeps a batch varied."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from graphssl.graphs import Graph
from graphssl.linalg import LaplacianSystem
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import run_tasks, spans

JUDGED_ROWS = 4096  # a criterion that sums over all rows is estimated on this many
FIELD_GROUND = 1e-3
SOLVED_SCORES = 2**23
GAIN_POWER = 2
FAINT = 0.2


class Situation(NamedTuple):
    graph: Graph
    known: np.ndarray  # the labelled rows, and those already chosen
    pool: np.ndarray
    wanted: int  # how many to choose
    doubt: np.ndarray  # each row's chance of being wrong
    probabilities: np.ndarray | None


def _columns(system: LaplacianSystem, pool: np.ndarray, rows: np.ndarray, tol: float) -> np.ndarray:
    """(pool, rows) of the system's inverse."""
    parts = spans(len(pool), 16 * max(1, SOLVED_SCORES // 16 // system.size))
    return np.vstack([system.solve(pool[part], np.eye(len(pool[part])), tol).x[rows].T for part in parts])


def expected_gain(situation: Situation) -> list[int]:
    """The doubt that a candidate would clear: each row's doubt, times the candidate's share of the say over it."""
    graph, known, pool, count, doubt, _ = situation
    rows = sample_rows(np.arange(len(graph)), JUDGED_ROWS)
    ground = np.clip((len(known) + count) / len(graph), 1e-3, 0.5)
    system = LaplacianSystem(graph.weights, ground * graph.degrees, graph.degrees > 0)
    say = np.maximum(_columns(system, pool, rows, 3e-2), 0)
    held = np.maximum(system.solve(known, np.ones((len(known), 1)), 1e-3).x[rows, 0], 0) if len(known) else 0 * rows
    # As if each row had already heard faintly from a label, so that the first pick is a central one.
    held = held + FAINT * say.mean() + 1e-300
    say, held, doubt = (
        (say / held.mean()).astype(np.float32),
        (held / held.mean()).astype(np.float32),
        doubt[rows].astype(np.float32),
    )
    picks: list[int] = []
    bounds = np.full(len(pool), np.inf)
    while len(picks) < count:
        # Gains only shrink, so only the candidates that might still lead are brought up to date.
        stale, best = np.argsort(-bounds, kind="stable")[: len(pool) - len(picks)], -1.0
        for part in spans(len(stale), 32):
            if bounds[stale[part.start]] <= best:
                break
            bounds[stale[part]] = (say[stale[part]] / (say[stale[part]] + held)) ** GAIN_POWER @ doubt
            best = max(best, bounds[stale[part]].max())
        picks.append(pick := int(bounds.argmax()))
        doubt *= 1 - (say[pick] / (say[pick] + held)) ** GAIN_POWER
        held += say[pick]
        bounds[pick] = -np.inf
    return picks


def _conditioning(
    value: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray],
) -> Callable[[Situation], list[int]]:
    """A criterion on the covariance C of the Gaussian field given the labels, with a rank-one update per pick."""

    def choose(situation: Situation) -> list[int]:
        graph, known, pool, count, _, probabilities = situation
        is_free = graph.degrees > 0
        is_free[known] = False
        rows = np.r_[pool, np.setdiff1d(sample_rows(np.arange(len(graph)), JUDGED_ROWS), pool)]
        system = LaplacianSystem(graph.weights, FIELD_GROUND * graph.degrees, is_free)
        covariance = _columns(system, pool, rows, 1e-2 if len(graph) > 2000 else 1e-6)
        # The pool is a larger part of these rows than of all, so it is weighed down to match.
        shares = np.r_[
            np.full(len(pool), (len(rows) - len(pool) + 1) / (len(graph) - len(pool) + 1)),
            np.ones(len(rows) - len(pool)),
        ]
        picks: list[int] = []
        for _ in range(count):
            variances = np.maximum(covariance.diagonal(), 1e-300)
            worth = value(covariance, variances, shares, np.empty(0) if probabilities is None else probabilities[rows])
            worth[picks] = -np.inf
            picks.append(pick := int(worth.argmax()))
            covariance -= np.outer(covariance[:, pick] / variances[pick], covariance[pick])
        return picks

    return choose


@_conditioning
def v_optimality(covariance: np.ndarray, variances: np.ndarray, shares: np.ndarray, _: np.ndarray) -> np.ndarray:
    """‖C_k‖² / C_kk. Ji and Han (2012), "A variance minimization criterion to active learning on graphs"."""
    return np.asarray(np.square(covariance) @ shares / variances)


@_conditioning
def sigma_optimality(covariance: np.ndarray, variances: np.ndarray, shares: np.ndarray, _: np.ndarray) -> np.ndarray:
    """(Σ_i C_ik)² / C_kk. Ma, Garnett and Schneider (2013).

    "Σ-optimality for active learning on Gaussian random fields".
    """
    return np.asarray(np.square(covariance @ shares) / variances)


@_conditioning
def expected_risk(covariance: np.ndarray, variances: np.ndarray, shares: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Σ_y F_ky Σ_i max_j F⁺_ij, where F⁺ = F + (C_k / C_kk)(e_y - F_k) is the answer once k is known to be y.

    Zhu, Lafferty and Ghahramani (2003), "Combining active learning and semi-supervised learning using Gaussian
    fields and harmonic functions". Raising one class cannot lower the best, so each y needs only a comparison.
    """

    def certainty(candidate: int) -> float:
        pull = covariance[candidate, :, None] / variances[candidate]
        lowered = scores - pull * scores[candidate]
        return float(shares @ np.maximum(lowered + pull, lowered.max(axis=1, keepdims=True)) @ scores[candidate])

    return np.array(run_tasks(certainty, range(len(covariance))))
