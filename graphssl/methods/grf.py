"""The Gaussian random field."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError, check_count, check_number
from graphssl.graphs.edges import entry_rows
from graphssl.linalg import LaplacianSystem
from graphssl.methods.method import LinearMethod, Problem, Solution
from graphssl.runtime.threads import spans

VARIANCE_TOL = 1e-3


class GRF(LinearMethod, name="grf"):
    """The posterior of a field with prior precision L + τI and mean F₀, whose labels have noise σ.

    The mean solves (L + τI + J/σ²)F = JY/σ² + τF₀, where J marks the labelled rows, and each row's variance
    is that matrix's inverse diagonal. As τ and σ go to 0 the mean becomes `harmonic`.
    Zhu, Lafferty and Ghahramani (2003), "Semi-supervised learning: from Gaussian fields to Gaussian processes".

    Options:
        tau: τ. By default a thousandth of the mean degree, or a tenth where there is a prior.
        sigma: σ. By default 1/σ² is ten times the mean degree.
        prior: F₀, (n, c) non-negative scores from another classifier, classes in sorted order.
        variance_samples: Draws from the posterior that estimate the variance; 0 skips it. The relative error
            is at most about sqrt(2 / draws).
    """

    tau: float | None = None
    sigma: float | None = None
    prior: Any = None
    variance_samples: int = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("variance_samples", self.variance_samples, 0)
        for name in ("tau", "sigma"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name))

    def lean(self) -> "GRF":
        return replace(self, variance_samples=0)  # type: ignore[type-var]

    def solve(self, problem: Problem) -> Solution:
        graph = problem.graph
        typical = problem.mean_degree
        tau = self.tau or typical * (1e-3 if self.prior is None else 0.1)
        precision = self.sigma**-2 if self.sigma else 10 * typical
        rows, values = problem.rows, precision * problem.weighted_targets
        if self.prior is not None:
            rows, labels, values = np.arange(len(graph)), values, tau * check_prior(self.prior, problem)
            values[problem.rows] += labels
        ground = np.full(len(graph), float(tau))
        ground[problem.rows] += precision * problem.trust
        system = LaplacianSystem(graph.weights, ground, np.ones(len(graph), bool))
        scores, convergence, faint = system.solve(rows, values, self.tolerance(problem), fades=problem.is_reached)
        variance = self._variance(system, problem, ground) if self.variance_samples else None
        return Solution(scores, convergence, faint, variance=variance)

    def _variance(self, system: LaplacianSystem, problem: Problem, ground: np.ndarray) -> np.ndarray:
        """Noise with covariance A gives x = A⁻¹·noise the covariance A⁻¹.

        A row's variance given its neighbours is known exactly, so only the rest is sampled.
        """
        graph, rng = problem.graph, np.random.default_rng(problem.random_state)
        heads, tails = entry_rows(graph.weights), graph.weights.indices
        upper = np.flatnonzero(heads < tails)
        roots = np.sqrt(graph.weights.data[upper])
        entries = (
            np.c_[roots, -roots].ravel(),
            np.c_[heads[upper], tails[upper]].ravel(),
            2 * np.arange(len(upper) + 1),
        )
        incidence = sp.csc_matrix(entries, shape=(len(graph), len(upper)))
        diagonal, squares = graph.degrees + ground, np.zeros(len(graph))
        for block in spans(self.variance_samples, 16):
            edge_signs, row_signs = (
                2 * rng.integers(2, size=(count, block.stop - block.start), dtype=np.int8) - 1
                for count in (len(upper), len(graph))
            )
            noise = incidence @ edge_signs + np.sqrt(ground)[:, None] * row_signs
            draws = system.solve(np.arange(len(graph)), noise, VARIANCE_TOL).x
            from_neighbors = draws - noise / diagonal[:, None]
            squares += np.vecdot(from_neighbors, from_neighbors)
        return 1 / diagonal + squares / self.variance_samples


def check_prior(scores: Any, problem: Problem) -> np.ndarray:
    """A float copy of another classifier's scores."""
    prior, shape = np.asarray(scores), (len(problem.graph), problem.targets.shape[1])
    if prior.shape != shape or prior.dtype.kind not in "biuf" or not (np.isfinite(prior) & (prior >= 0)).all():
        raise InputError(f"prior must hold finite, non-negative scores of shape {shape}; its shape is {prior.shape}.")
    return prior.astype(float)
