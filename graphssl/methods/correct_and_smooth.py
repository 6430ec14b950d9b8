"""Correct and Smooth: a classifier's output, improved by the graph."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
import numpy.typing as npt

from graphssl.data.targets import CLASSES
from graphssl.errors import InputError, check_number
from graphssl.learners.logistic import logistic_probabilities
from graphssl.methods.method import LinearMethod, Problem, Solution
from graphssl.methods.prior import check_prior
from graphssl.methods.spreading import SpreadingSystem

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator


class CorrectAndSmooth(LinearMethod, name="correct-and-smooth"):
    """Spreads a classifier's errors on the labelled rows to correct it, then spreads the corrected output.

    With the classifier's (n, c) probabilities Z, and `spreading` as the operator:

        E = spread(Y - Z on the labelled rows)
        G_i = Z_i + s·E_i / ‖E_i‖₁, and Y_i on the labelled rows, where s is the mean L1 norm of their errors
        F = spread(G)

    Huang, He, Singh, Lim and Benson (2021), "Combining label propagation and simple models out-performs graph
    neural networks".

    Options:
        classifier: A scikit-learn classifier with `predict_proba`; a copy is fitted to the labelled rows.
            By default, logistic regression.
        prior: Instead, (n, c) probabilities computed earlier, classes in sorted order.
        correct_alpha: The α of the first spreading.
        smooth_alpha: The α of the second.
    """

    supports: ClassVar[frozenset[str]] = frozenset({CLASSES})

    classifier: "BaseEstimator | None" = None
    prior: npt.ArrayLike | None = None
    correct_alpha: float = 0.9
    smooth_alpha: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("correct_alpha", self.correct_alpha, 0, 1)
        check_number("smooth_alpha", self.smooth_alpha, 0, 1)
        if self.classifier is not None and (self.prior is not None or not hasattr(self.classifier, "predict_proba")):
            raise InputError("Give either prior, or a classifier that has predict_proba.")

    @property
    def has_prior(self) -> bool:
        """A frozen classifier is never refitted, so it may have seen any label too."""
        return super().has_prior or type(self.classifier).__name__ == "FrozenEstimator"

    def solve(self, problem: Problem) -> Solution:
        tol = self.tolerance(problem)
        guesses = self._base_probabilities(problem)

        system = SpreadingSystem(problem.graph, self.correct_alpha)
        errors = problem.targets - guesses[problem.rows]
        corrections = system.solve(problem.rows, errors, tol, support=problem.is_reached)
        norms = np.abs(corrections.x).sum(axis=1, keepdims=True)
        norms[corrections.underflowed] = 0  # scaling up rounding noise would correct nothing
        guesses += np.abs(errors).sum(axis=1).mean() * corrections.x / np.where(norms > 0, norms, np.inf)
        guesses[problem.rows] = problem.targets

        if self.smooth_alpha != self.correct_alpha:
            system = SpreadingSystem(problem.graph, self.smooth_alpha)
        smoothed = system.solve(np.arange(len(guesses)), guesses, tol)
        return Solution(smoothed.x, smoothed.convergence.worst(corrections.convergence))

    def _base_probabilities(self, problem: Problem) -> np.ndarray:
        """Z, as a new array."""
        if self.prior is not None:
            return check_prior(self.prior, problem)
        features = problem.features
        if self.classifier is None:
            return logistic_probabilities(features, problem.rows, problem.targets)
        from sklearn.base import clone

        model = clone(self.classifier).fit(features[problem.rows], problem.targets.argmax(axis=1))
        return np.asarray(model.predict_proba(features), float)
