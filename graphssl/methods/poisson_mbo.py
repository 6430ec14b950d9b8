"""Poisson learning sharpened into a graph cut."""

from typing import ClassVar

import numpy as np

from graphssl.data.targets import CLASSES
from graphssl.errors import check_count, check_number
from graphssl.learners.shares import SHARE_ERROR, match_shares
from graphssl.linalg.polynomial import LaplacianFilter
from graphssl.methods.method import LABEL_WEIGHTS, SOFT_LABELS, Problem, Solution
from graphssl.methods.poisson import Poisson, centred_sources


class PoissonMBO(Poisson, name="poisson-mbo"):
    """From Poisson's classes, alternates steps of U ← U - (LU - μB) / max degree with rounding U to one-hot rows.

    The rounding holds the classes to `class_prior`. Without one, each share may settle anywhere between its
    share of the labels and of Poisson's answer. The scores are U before the last rounding.
    Calder, Cook, Thorpe and Slepčev (2020), "Poisson learning".

    Options:
        mu: μ, the pull of the labels.
        steps: Diffusion steps per round.
        rounds: The most rounds; it stops sooner once fewer than one row in 2,000 changes.
    """

    supports: ClassVar[frozenset[str]] = frozenset({CLASSES, SOFT_LABELS, LABEL_WEIGHTS})
    cost: ClassVar[float] = 5

    mu: float = 1.0
    steps: int = 40
    rounds: int = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("mu", self.mu, ends="[)")
        check_count("steps", self.steps)
        check_count("rounds", self.rounds)

    def solve(self, problem: Problem) -> Solution:
        start, graph = super().solve(problem), problem.graph
        laplacian, rate = LaplacianFilter(graph.weights, graph.degrees), 1 / (graph.degrees.max() or 1)
        order, powers = laplacian.order, np.arange(self.steps)[:, None]
        sources = np.zeros(start.scores.shape)
        sources[problem.rows] = self.mu * rate * centred_sources(problem)[0]
        pull = laplacian.apply(
            laplacian.series(lambda x: ((1 - rate * x) ** powers).sum(axis=0), self.steps), sources[order]
        )
        diffusion = laplacian.series(lambda x: (1 - rate * x) ** self.steps, self.steps)

        allowed = None if start.allowed is None else start.allowed[order]
        barred = 0 if allowed is None else np.where(allowed == allowed.max(axis=1, keepdims=True), 0, np.float32(-1e3))
        reached = slice(None) if problem.is_reached.all() else problem.is_reached[order]
        winners, bias = (start.scores[order] + barred).argmax(axis=1), np.zeros(problem.targets.shape[1])
        one_hot = np.eye(len(bias), dtype=np.float32)
        guesses = _shares_of(winners[reached], len(bias)), problem.targets.mean(axis=0)
        for _ in range(self.rounds):
            scores = laplacian.apply(diffusion, one_hot.take(winners, axis=0)) + pull
            free, shares = (scores + barred)[reached], problem.shares
            if shares is None:
                shares = _within(_shares_of(free.argmax(axis=1), len(bias)), np.min(guesses, 0), np.max(guesses, 0))
            bias, rounded = match_shares(free, shares, bias)
            if (rounded != winners[reached]).mean() < SHARE_ERROR / 2:  # the rounding alone stirs this many
                break
            winners[reached] = rounded
        start.scores[order] = scores
        start.evidence = start.scores + bias
        return start


def _shares_of(winners: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(winners, minlength=classes) / len(winners)


def _within(shares: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Clip to the bounds, and spread what that adds or removes over the classes that have room."""
    shares = np.clip(shares, low, high)
    missing = 1 - shares.sum()
    room = high - shares if missing > 0 else shares - low
    return np.asarray(shares + missing * room / (room.sum() or 1))
