"""The Gaussian random field."""

from copy import copy

import numpy as np
import numpy.typing as npt
import scipy.sparse as sp

from graphssl.errors import check_count, check_number
from graphssl.graphs.edges import entry_rows
from graphssl.linalg import LaplacianSystem
from graphssl.linalg.blocks import BLOCK_COLUMNS
from graphssl.methods.method import LinearMethod, Problem, Solution
from graphssl.methods.prior import check_prior
from graphssl.runtime.threads import spans

VARIANCE_TOL = 1e-3  # far below the sampling error of any affordable number of draws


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
    prior: npt.ArrayLike | None = None
    variance_samples: int = 64

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("variance_samples", self.variance_samples, 0)
        if self.tau is not None:
            check_number("tau", self.tau)
        if self.sigma is not None:
            check_number("sigma", self.sigma)

    def lean(self) -> "GRF":
        lean = copy(self)
        lean.variance_samples = 0
        return lean

    def solve(self, problem: Problem) -> Solution:
        size = len(problem.graph)
        tau = self.tau or problem.mean_degree * (1e-3 if self.prior is None else 0.1)
        label_precision = self.sigma**-2 if self.sigma else 10 * problem.mean_degree
        shift = np.full(size, float(tau))
        shift[problem.rows] += label_precision * problem.trust
        system = LaplacianSystem(problem.graph.weights, shift, np.ones(size, bool))

        if self.prior is None:
            rows = problem.rows
            sources = label_precision * problem.weighted_targets
        else:
            rows = np.arange(size)
            sources = tau * check_prior(self.prior, problem)
            sources[problem.rows] += label_precision * problem.weighted_targets
        mean = system.solve(rows, sources, self.tolerance(problem), support=problem.is_reached)

        variance = None
        if self.variance_samples:
            variance, is_solved = self._variance(system, problem, shift)
            mean.convergence.converged &= is_solved
        return Solution(mean.x, mean.convergence, mean.underflowed, variance=variance)

    def _variance(self, system: LaplacianSystem, problem: Problem, shift: np.ndarray) -> tuple[np.ndarray, bool]:
        """The diagonal of A⁻¹, (n,), for A = L + diag(shift); and whether every solve converged.

        With L = BBᵀ and random signs s and t, the noise e = Bs + √shift·t has covariance A, so x = A⁻¹e has
        covariance A⁻¹. A row's variance given its neighbours is exactly 1/A_ii, so only the rest is sampled:

            (A⁻¹)_ii = 1/A_ii + E[(x_i - e_i/A_ii)²]
        """
        size = len(problem.graph)
        rng = np.random.default_rng(problem.random_state)
        incidence = _incidence_matrix(problem.graph.weights)
        diagonal = problem.graph.degrees + shift
        squares = np.zeros(size)
        is_solved = True
        for block in spans(self.variance_samples, BLOCK_COLUMNS):
            edge_signs = _random_signs(rng, incidence.shape[1], block.stop - block.start)
            row_signs = _random_signs(rng, size, block.stop - block.start)
            noise = incidence @ edge_signs + np.sqrt(shift)[:, None] * row_signs
            draws = system.solve(np.arange(size), noise, VARIANCE_TOL)
            from_neighbors = draws.x - noise / diagonal[:, None]
            squares += np.vecdot(from_neighbors, from_neighbors)
            is_solved &= draws.convergence.converged
        return 1 / diagonal + squares / self.variance_samples, is_solved


def _incidence_matrix(weights: sp.csr_matrix) -> sp.csc_matrix:
    """B, (n, edges): each edge's column holds the root of its weight at one end, and the negative at the other."""
    heads = entry_rows(weights)
    tails = weights.indices
    edges = np.flatnonzero(heads < tails)
    roots = np.sqrt(weights.data[edges])
    values = np.column_stack([roots, -roots]).ravel()
    rows = np.column_stack([heads[edges], tails[edges]]).ravel()
    return sp.csc_matrix((values, rows, 2 * np.arange(len(edges) + 1)), shape=(weights.shape[0], len(edges)))


def _random_signs(rng: np.random.Generator, rows: int, columns: int) -> np.ndarray:
    return 2 * rng.integers(2, size=(rows, columns), dtype=np.int8) - 1
