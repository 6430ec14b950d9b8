"""Stand-ins for scikit-learn's LabelPropagation and LabelSpreading, with its parameters."""

from typing import Self

import numpy as np

from graphssl.confidence.status import UNREACHED
from graphssl.data.labels import SCIKIT_LEARN, Labels
from graphssl.errors import check_count, check_number
from graphssl.estimators.explicit_kernel import ExplicitKernel, Kernel, propagation_limit, spreading_limit
from graphssl.families.base import PartlyLabelledClassifier, check_new_rows
from graphssl.methods import Method, Propagation, Spreading
from graphssl.pipelines.config import Config, Data
from graphssl.pipelines.inputs import read_inputs
from graphssl.pipelines.model import Model
from graphssl.pipelines.model_fit import fit_model
from graphssl.pipelines.plan import make_plan
from graphssl.pipelines.scores import score_classes
from graphssl.pipelines.solver import SingleMethod, warn_unless_converged
from graphssl.pipelines.stages import link
from graphssl.runtime.rows import Matrix
from graphssl.runtime.threads import use_threads


class LabelPropagation(PartlyLabelledClassifier):
    """scikit-learn's `LabelPropagation`, solved to convergence, on a sparse graph by default.

    -1, None, NaN and blanks are unlabelled, and any other text is a class. A row that no label reaches gets the
    unlabelled mark and uniform probabilities, whether it was fitted or is new.

    Args:
        kernel: None for graphssl's kNN graph. "rbf", "knn" or a callable give scikit-learn's graph.
        gamma: For "rbf" (default 20), which it implies.
        n_neighbors: 7 by default for "knn", and 10 for graphssl's graph.
        max_iter: Accepted for existing code, like `tol`. The answer is always converged, so neither changes it.
        n_jobs: Threads; by default, every core.

    Examples:
        >>> from graphssl import LabelPropagation
        >>> model = LabelPropagation(n_neighbors=2).fit([[0], [1], [2], [7], [8], [9]], [0, -1, -1, -1, -1, 1])
        >>> model.transduction_.tolist()
        [0, 0, 0, 1, 1, 1]
    """

    unlabeled = SCIKIT_LEARN

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        gamma: float | None = None,
        n_neighbors: int | None = None,
        max_iter: int = 1000,
        tol: float = 1e-3,
        n_jobs: int | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.n_neighbors = n_neighbors
        self.max_iter = max_iter
        self.tol = tol
        self.n_jobs = n_jobs

    def fit(self, X: Data, y: Data) -> Self:
        """Label the rows of X."""
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol, ends="[)")
        method = self._method()
        self.X_, labels = self._check_fit(X, y)
        self._marker = -1 if labels.marker is None and labels.classes.dtype.kind in "if" else labels.marker
        self._extension: Model | ExplicitKernel
        with use_threads(self.n_jobs):
            if self.kernel is None and self.gamma is None:
                scores = self._fit_on_own_graph(labels, method)
            else:
                self._extension = ExplicitKernel(self.X_, self.kernel or "rbf", self.gamma, self.n_neighbors)
                scores, self.n_iter_ = self._limit(self._extension.between_fitted(), labels)
        self._is_reached = scores.any(axis=1, keepdims=True)
        self.label_distributions_ = _as_shares(scores)
        self.transduction_ = self._decode(scores)
        return self

    def predict_proba(self, X: Data) -> np.ndarray:
        """(new rows, classes)."""
        return _as_shares(self._scores_of(X))

    def predict(self, X: Data) -> np.ndarray:
        """Each new row's most probable class, or the unlabelled mark."""
        return self._decode(self._scores_of(X))

    def _fit_on_own_graph(self, labels: Labels, method: Method) -> np.ndarray:
        config = Config(features="raw", graph="knn", options={"k": self.n_neighbors})
        inputs = read_inputs(self.X_, None, config)
        linked = link(inputs, labels, make_plan(config, inputs), config)
        answer = score_classes(linked, SingleMethod(method))
        solution = answer.fit.solution
        warn_unless_converged(solution.convergence)
        scores = answer.probabilities()
        self._extension = fit_model(linked, inputs.dataset.schema, scores, answer.status_codes)
        self.n_iter_ = max(1, solution.convergence.iterations)
        # Unlike `propagate`, scikit-learn's spreading may overrule a given label.
        scores[labels.rows] = np.maximum(solution.scores[labels.rows], 0)
        return scores

    def _scores_of(self, X: Data) -> np.ndarray:
        """For new rows; all 0 where no label reaches."""
        X = check_new_rows(self, X)
        if isinstance(self._extension, Model):
            prediction = self._extension.predict(X, self.n_jobs)
            return prediction.probabilities * (prediction.status_codes != UNREACHED)[:, None]
        with use_threads(self.n_jobs):
            return self._extension.from_new(X) @ (self.label_distributions_ * self._is_reached)

    def _decode(self, scores: np.ndarray) -> np.ndarray:
        codes = np.where(scores.any(axis=1), scores.argmax(axis=1), -1)
        return Labels(self.classes_, codes, self._marker).decode(codes)

    def _method(self) -> Method:
        return Propagation()

    def _limit(self, affinity: Matrix, labels: Labels) -> tuple[np.ndarray, int]:
        return propagation_limit(affinity, labels), 1


class LabelSpreading(LabelPropagation):
    """scikit-learn's `LabelSpreading`, in the same way as `LabelPropagation`. It may change given labels.

    Args:
        alpha: The share of a row's scores that comes from its neighbours.

    Examples:
        >>> from graphssl import LabelSpreading
        >>> model = LabelSpreading(n_neighbors=2).fit([[0], [1], [2], [7], [8], [9]], [0, -1, -1, -1, -1, 1])
        >>> model.transduction_.tolist()
        [0, 0, 0, 1, 1, 1]
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        *,
        gamma: float | None = None,
        n_neighbors: int | None = None,
        alpha: float = 0.2,
        max_iter: int = 30,
        tol: float = 1e-3,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        super().__init__(kernel, gamma=gamma, n_neighbors=n_neighbors, max_iter=max_iter, tol=tol, n_jobs=n_jobs)

    def _method(self) -> Method:
        return Spreading(alpha=self.alpha)

    def _limit(self, affinity: Matrix, labels: Labels) -> tuple[np.ndarray, int]:
        return spreading_limit(affinity, labels, self.alpha)


def _as_shares(scores: np.ndarray) -> np.ndarray:
    totals = scores.sum(axis=1, keepdims=True)
    return np.divide(scores, totals, out=np.full(scores.shape, 1 / scores.shape[1]), where=totals > 0)
