"""Stand-ins for scikit-learn's LabelPropagation and LabelSpreading, with its parameters."""

from typing import Any, Self

import numpy as np

from graphssl.data.labels import Labels
from graphssl.errors import check_count, check_number
from graphssl.estimators.explicit_kernel import ExplicitKernel, propagation_limit, spreading_limit
from graphssl.families.base import PartlyLabelledClassifier
from graphssl.methods import Method, Propagation, Spreading
from graphssl.pipelines.propagate import propagate
from graphssl.runtime.threads import use_threads


class LabelPropagation(PartlyLabelledClassifier):
    """scikit-learn's `LabelPropagation`, solved to convergence, on a sparse graph by default.

    Args:
        kernel: None for graphssl's kNN graph. "rbf", "knn" or a callable give scikit-learn's graph.
        gamma: For "rbf" (default 20), which it implies.
        n_neighbors: 7 by default for "knn", and 10 for graphssl's graph.
        max_iter, tol: Accepted for existing code. The answer is always converged, so neither changes it.
    """

    def __init__(
        self, kernel: Any = None, *, gamma: float | None = None, n_neighbors: int | None = None, max_iter: int = 1000,
        tol: float = 1e-3, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self.kernel, self.gamma, self.n_neighbors = kernel, gamma, n_neighbors
        self.max_iter, self.tol, self.n_jobs = max_iter, tol, n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol, ends="[)")
        method = self._method()
        self.X_, labels = self._check_fit(X, y)
        self._kernel = self._model = None
        if self.kernel is None and self.gamma is None:
            result = propagate(
                self.X_,
                labels.codes,
                features="raw",
                graph="knn",
                method=method,
                k=self.n_neighbors,
                n_jobs=self.n_jobs,
            )
            self._model, self.n_iter_ = (
                result.make_model(result.so_far.probabilities),
                max(1, result.convergence.iterations),
            )
            # Unlike `propagate`, scikit-learn's spreading may overrule a given label.
            scores = result.so_far.probabilities
            scores[labels.rows] = np.maximum(result.scores[labels.rows], 0)
        else:
            with use_threads(self.n_jobs):
                self._kernel = ExplicitKernel(self.X_, self.kernel or "rbf", self.gamma, self.n_neighbors)
                scores, self.n_iter_ = self._limit(self._kernel.between(self.X_), labels)
        self.label_distributions_ = _as_shares(scores)
        self.transduction_ = labels.decode(np.where(scores.any(axis=1), scores.argmax(axis=1), -1))
        self._scores = self.label_distributions_ * scores.any(axis=1, keepdims=True)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._check_new(X)
        if self._model:
            return self._model.predict(X, self.n_jobs).probabilities
        assert self._kernel
        with use_threads(self.n_jobs):
            return _as_shares(self._kernel.to_new(X) @ self._scores)

    def _method(self) -> Method:
        return Propagation()

    def _limit(self, affinity: Any, labels: Labels) -> tuple[np.ndarray, int]:
        return propagation_limit(affinity, labels)


class LabelSpreading(LabelPropagation):
    """scikit-learn's `LabelSpreading`, in the same way as `LabelPropagation`. It may change given labels."""

    def __init__(
        self, kernel: Any = None, *, gamma: float | None = None, n_neighbors: int | None = None, alpha: float = 0.2,
        max_iter: int = 30, tol: float = 1e-3, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self.alpha = alpha
        super().__init__(kernel, gamma=gamma, n_neighbors=n_neighbors, max_iter=max_iter, tol=tol, n_jobs=n_jobs)

    def _method(self) -> Method:
        return Spreading(alpha=self.alpha)

    def _limit(self, affinity: Any, labels: Labels) -> tuple[np.ndarray, int]:
        return spreading_limit(affinity, labels, self.alpha)


def _as_shares(scores: np.ndarray) -> np.ndarray:
    totals = scores.sum(axis=1, keepdims=True)
    return np.divide(scores, totals, out=np.full(scores.shape, 1 / scores.shape[1]), where=totals > 0)
