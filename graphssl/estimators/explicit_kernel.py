"""scikit-learn's own graphs, and the limits of its iterations on them.

Its kNN graph is directed and its RBF graph dense, so neither suits the symmetric sparse solver.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import dijkstra, laplacian
from scipy.sparse.linalg import bicgstab, splu
from sklearn.metrics.pairwise import rbf_kernel

from graphssl.data.labels import Labels
from graphssl.data.matrix import check_features
from graphssl.errors import check_choice, check_count, check_number
from graphssl.neighbors import Search
from graphssl.neighbors.index import Index
from graphssl.neighbors.space import make_space
from graphssl.runtime.memory import require_memory
from graphssl.runtime.rows import Matrix
from graphssl.runtime.threads import run_tasks

DIRECT_ROWS = 3000
PRECISION = 1e-10


class ExplicitKernel:
    def __init__(self, X: Matrix, kernel: Any, gamma: float | None, k: int | None) -> None:
        self.X, self.kernel, self.gamma, k = X, kernel, 20 if gamma is None else gamma, 7 if k is None else k
        if not callable(kernel):
            check_choice("kernel", kernel, ("rbf", "knn"))
        check_number("gamma", self.gamma, ends="[)")
        check_count("n_neighbors", k)
        if kernel == "rbf":
            require_memory(
                32 * X.shape[0] ** 2, "The dense RBF kernel", "Leave out kernel= and gamma= for a sparse graph."
            )
        elif kernel == "knn":
            self._index = Index(make_space(check_features(X), "euclidean"), k, Search(backend="exact"))

    def between(self, X: Matrix) -> Any:
        """The affinity of each fitted row to the others."""
        return self.kernel(X, X) if callable(self.kernel) else self.to_new(X)

    def to_new(self, X: Matrix) -> Any:
        """(new rows, fitted rows)."""
        if callable(self.kernel):
            return self.kernel(self.X, X).T
        if self.kernel == "rbf":
            return rbf_kernel(X.astype(float), self.X.astype(float), gamma=self.gamma)
        indices, _ = self._index.query(self._index.space.embed(check_features(X, min_rows=1)))
        starts = np.arange(len(indices) + 1) * indices.shape[1]
        return sp.csr_matrix((np.ones(indices.size), indices.ravel(), starts), shape=(len(indices), self.X.shape[0]))


def propagation_limit(affinity: Any, labels: Labels) -> tuple[np.ndarray, int]:
    """Each unlabelled row is the weighted mean of the rows that it points at, among those that lead to a label."""
    links = sp.csr_matrix(affinity, dtype=float)
    links = links - sp.diags(links.diagonal())
    is_reached = np.isfinite(dijkstra(links.T, indices=labels.rows, unweighted=True, min_only=True))
    free, scores = np.flatnonzero(is_reached & (labels.codes < 0)), np.zeros((len(labels.codes), len(labels.classes)))
    scores[labels.rows] = labels.one_hot()
    if not len(free):
        return scores, 1
    steps = links[free]
    steps.data /= np.repeat(steps @ is_reached, np.diff(steps.indptr))
    # The nudge keeps a group that reaches the labels only below rounding error from being singular.
    system, pull = (1 + 1e-14) * sp.identity(len(free)) - steps[:, free], steps @ scores
    if not sp.issparse(affinity):
        scores[free] = np.linalg.solve(system.toarray(), pull)
        return np.maximum(scores, 0), 1
    if len(free) > DIRECT_ROWS:
        answers = run_tasks(
            lambda column: bicgstab(system, column, x0=pull.mean(axis=1), rtol=PRECISION, maxiter=3000), list(pull.T)
        )
        if not any(failed for _, failed in answers):
            scores[free] = np.array([column for column, _ in answers]).T
            return np.maximum(scores, 0), 1
    scores[free] = splu(system.tocsc()).solve(pull)  # what stalls the iteration, such as a chain, factors cheaply
    return np.maximum(scores, 0), 1


def spreading_limit(affinity: Any, labels: Labels, alpha: float) -> tuple[np.ndarray, int]:
    """Sums the series (1 - α) Σ (αS)^t Y until every row's share of it has settled."""
    affinity = sp.csr_matrix(affinity, dtype=float) if sp.issparse(affinity) else np.asarray(affinity, float)
    negated = laplacian(affinity, normed=True)
    step = alpha * (sp.diags(negated.diagonal()) - negated)
    step = step.tocsr() if sp.issparse(step) else np.asarray(step)
    term = np.zeros((len(labels.codes), len(labels.classes)))
    term[labels.rows] = (1 - alpha) * labels.one_hot()
    scores, steps = term.copy(), 0
    while (term.sum(axis=1) > 1e-7 * (1 - alpha) * scores.sum(axis=1)).any():
        term, steps = step @ term, steps + 1
        scores += term
    return scores, steps
