"""Poisson learning sharpened into a graph cut."""

from dataclasses import replace
from typing import ClassVar

import numpy as np

from graphssl.data.targets import CLASSES
from graphssl.errors import check_count, check_number
from graphssl.linalg.polynomial import LaplacianFilter
from graphssl.linalg.shares import SHARE_ERROR, match_shares
from graphssl.methods.method import LABEL_WEIGHTS, SOFT_LABELS, Problem, Solution
from graphssl.methods.poisson import Poisson, centred_sources

BARRED = np.float32(-1e3)  # added to a class that a row cannot get; diffused one-hot scores are of about unit size
SETTLED_SHARE = SHARE_ERROR / 2  # the rounding alone stirs this many of the rows


class PoissonMBO(Poisson, name="poisson-mbo"):
    """From Poisson's classes, alternates steps of U ← U - (LU - μB) / max degree with rounding U to one-hot rows.

    B = Y - ȳ is Poisson's source. The rounding holds the classes to `class_prior`. Without one, each share may settle
    anywhere between its share of the labels and of Poisson's answer. The scores are U before the last rounding.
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
        poisson = super().solve(problem)
        classes = problem.targets.shape[1]
        laplacian = LaplacianFilter(problem.graph.weights, problem.graph.degrees)
        diffusion, from_sources = self._round_of_steps(problem, laplacian)

        order = laplacian.order  # every array of rows below is in this order
        reached = slice(None) if problem.is_reached.all() else problem.is_reached[order]
        barriers = np.zeros(classes, np.float32)
        if poisson.allowed is not None:
            allowed = poisson.allowed[order]
            barriers = np.where(allowed == allowed.max(axis=1, keepdims=True), 0, BARRED)
        winners = np.where(barriers < 0, -np.inf, poisson.scores[order]).argmax(axis=1)
        share_bounds = np.sort([_shares_of(winners[reached], classes), problem.targets.mean(axis=0)], axis=0)

        one_hot = np.eye(classes, dtype=np.float32)
        bias = np.zeros(classes)
        for _ in range(self.rounds):
            scores = laplacian.apply(diffusion, one_hot.take(winners, axis=0)) + from_sources
            candidates = (scores + barriers)[reached]
            shares = problem.shares
            if shares is None:
                shares = _clip_shares(_shares_of(candidates.argmax(axis=1), classes), *share_bounds)
            bias, rounded = match_shares(candidates, shares, bias)
            if (rounded != winners[reached]).mean() < SETTLED_SHARE:
                break
            winners[reached] = rounded

        poisson.scores[order] = scores
        return replace(poisson, evidence=poisson.scores + bias)

    def _round_of_steps(self, problem: Problem, laplacian: LaplacianFilter) -> tuple[np.ndarray, np.ndarray]:
        """With h = 1 / max degree, s steps take U to (I - hL)^s U + Σ_(k<s) (I - hL)^k hμB.

        Returns:
            The Chebyshev series of (I - hL)^s; and the sum, (n, c), which is the same in every round.
        """
        step_size = 1 / (problem.graph.degrees.max() or 1)
        powers = np.arange(self.steps)[:, None]
        diffusion = laplacian.series(lambda x: (1 - step_size * x) ** self.steps, self.steps)
        accumulation = laplacian.series(lambda x: ((1 - step_size * x) ** powers).sum(axis=0), self.steps)
        sources = np.zeros((len(problem.graph), problem.targets.shape[1]))
        sources[problem.rows] = self.mu * step_size * centred_sources(problem)[0]
        return diffusion, laplacian.apply(accumulation, sources[laplacian.order])


def _shares_of(winners: np.ndarray, classes: int) -> np.ndarray:
    return np.bincount(winners, minlength=classes) / len(winners)


def _clip_shares(shares: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Clip to the bounds, and spread what that adds or removes over the classes that have room."""
    shares = np.clip(shares, low, high)
    missing = 1 - shares.sum()
    room = high - shares if missing > 0 else shares - low
    return shares + missing * room / (room.sum() or 1)
