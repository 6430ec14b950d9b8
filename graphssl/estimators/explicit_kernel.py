"""scikit-learn's own graphs, and the limits of its iterations on them.

Its kNN graph is directed and its RBF graph dense, so neither suits the symmetric sparse solver.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra, laplacian
from scipy.sparse.linalg import bicgstab, splu
from sklearn.metrics.pairwise import rbf_kernel

from graphssl.data.labels import Labels
from graphssl.data.matrix import check_features
from graphssl.errors import InputError, check_choice, check_count, check_number
from graphssl.neighbors import Search
from graphssl.neighbors.index import Index
from graphssl.neighbors.space import make_space
from graphssl.runtime.memory import require_memory
from graphssl.runtime.rows import Matrix
from graphssl.runtime.threads import run_tasks

Kernel: TypeAlias = str | Callable[[Matrix, Matrix], Matrix]

# scikit-learn's defaults.
GAMMA = 20
NEIGHBORS = 7

PAIR_BYTES = 32  # four float64 copies of a dense kernel, on the way to its solution
DIRECT_ROWS = 3000  # up to here, a sparse factorisation is quick even if it fills in
PRECISION = 1e-10
MOST_STEPS = 3000
SETTLED = 1e-7  # of a row's sum, for the rest of the series


class ExplicitKernel:
    """The affinities that scikit-learn's `kernel=` defines, to the rows of X."""

    def __init__(self, X: Matrix, kernel: Kernel, gamma: float | None, k: int | None) -> None:
        self.X = X
        self.kernel = kernel
        self.gamma = GAMMA if gamma is None else gamma
        k = NEIGHBORS if k is None else k
        if not callable(kernel):
            check_choice("kernel", kernel, ("rbf", "knn"))
        check_number("gamma", self.gamma, ends="[)")
        check_count("n_neighbors", k)
        if kernel == "knn":
            require_memory(PAIR_BYTES * X.shape[0] * min(k, X.shape[0]), f"n_neighbors={k:,}", "Ask for fewer.")
            self._index = Index(make_space(check_features(X), "euclidean"), k, Search(backend="exact"))

    def between_fitted(self) -> Matrix:
        """(n, n)."""
        return _checked(self.kernel(self.X, self.X)) if callable(self.kernel) else self.from_new(self.X)

    def from_new(self, X: Matrix) -> Matrix:
        """(new rows, n)."""
        if callable(self.kernel):
            return _checked(self.kernel(self.X, X)).T
        shape = X.shape[0], self.X.shape[0]
        if self.kernel == "rbf":
            advice = "Leave out kernel= and gamma= for a sparse graph."
            require_memory(PAIR_BYTES * shape[0] * shape[1], "The dense RBF kernel", advice)
            return rbf_kernel(X.astype(float), self.X.astype(float), gamma=self.gamma)
        indices, _ = self._index.query(self._index.space.embed(check_features(X, min_rows=1)))
        starts = np.arange(len(indices) + 1) * indices.shape[1]
        return sp.csr_matrix((np.ones(indices.size), indices.ravel(), starts), shape=shape)


def _checked(affinity: Matrix) -> Matrix:
    affinity = sp.csr_matrix(affinity) if sp.issparse(affinity) else np.asarray(affinity)
    values = affinity.data if sp.issparse(affinity) else affinity
    if not (values.min(initial=0) >= 0 and values.max(initial=0) < np.inf):
        raise InputError(
            "The kernel gave negative, NaN or infinite values, but labels spread only along similarities of 0 or more. "
            "Use one such as 'rbf', or clip yours at 0."
        )
    return affinity


def propagation_limit(affinity: Matrix, labels: Labels) -> np.ndarray:
    """Each unlabelled row is the weighted mean of the rows that it points at, among those that lead to a label."""
    links = sp.csr_matrix(affinity, dtype=float)
    links = links - sp.diags(links.diagonal())
    is_reached = np.isfinite(dijkstra(links.T, indices=labels.rows, unweighted=True, min_only=True))
    free = np.flatnonzero(is_reached & (labels.codes < 0))
    scores = np.zeros((len(labels.codes), len(labels.classes)))
    scores[labels.rows] = labels.one_hot()
    if len(free):
        transitions = links[free]
        transitions.data /= np.repeat(transitions @ is_reached, np.diff(transitions.indptr))
        # The nudge keeps a group that reaches the labels only below rounding error from being singular.
        system = (1 + 1e-14) * sp.identity(len(free)) - transitions[:, free]
        scores[free] = np.maximum(_solve(system, transitions @ scores, is_dense=not sp.issparse(affinity)), 0)
    return scores


def _solve(system: sp.csr_matrix, right_sides: np.ndarray, is_dense: bool) -> np.ndarray:
    if is_dense:
        return np.linalg.solve(system.toarray(), right_sides)
    if len(right_sides) > DIRECT_ROWS:
        start = right_sides.mean(axis=1)
        columns = list(right_sides.T)
        answers = run_tasks(lambda side: bicgstab(system, side, x0=start, rtol=PRECISION, maxiter=MOST_STEPS), columns)
        if not any(has_failed for _, has_failed in answers):
            return np.column_stack([column for column, _ in answers])
    return splu(system.tocsc()).solve(right_sides)  # what stalls the iteration, such as a chain, factors cheaply


def spreading_limit(affinity: Matrix, labels: Labels, alpha: float) -> tuple[np.ndarray, int]:
    """Sums the series (1 - α) Σ (αS)^t Y until every row's share of it has settled. Also returns the steps."""
    affinity = sp.csr_matrix(affinity, dtype=float) if sp.issparse(affinity) else np.asarray(affinity, float)
    normalised = laplacian(affinity, normed=True)
    step = alpha * (sp.diags(normalised.diagonal()) - normalised)
    step = step.tocsr() if sp.issparse(step) else np.asarray(step)
    term = np.zeros((len(labels.codes), len(labels.classes)))
    term[labels.rows] = (1 - alpha) * labels.one_hot()
    scores = term.copy()
    steps = 0
    while (term.sum(axis=1) > SETTLED * (1 - alpha) * scores.sum(axis=1)).any():
        term = step @ term
        scores += term
        steps += 1
    return scores, steps
