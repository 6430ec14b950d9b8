"""Correct and Smooth: a classifier's output, improved by the graph."""

from typing import Any, ClassVar

import numpy as np

from graphssl.data.targets import CLASSES
from graphssl.errors import InputError, check_number
from graphssl.learners.logistic import logistic_probabilities
from graphssl.methods.grf import check_prior
from graphssl.methods.method import LinearMethod, Problem, Solution
from graphssl.methods.spreading import spreader


class CorrectAndSmooth(LinearMethod, name="correct-and-smooth"):
    """Spreads a classifier's errors on the labelled rows to correct it, then spreads the corrected output.

    Each row's correction is scaled to the errors' mean L1 norm, and the labelled rows are reset before smoothing.
    Huang, He, Singh, Lim and Benson (2021), "Combining label propagation and simple models out-performs graph
    neural networks".

    Options:
        classifier: A scikit-learn classifier with `predict_proba`; a copy is fitted to the labelled rows.
            By default, logistic regression.
        prior: Instead, (n, c) probabilities computed earlier, classes in sorted order.
        correct_alpha, smooth_alpha: The α of each spreading.
    """

    supports: ClassVar[frozenset[str]] = frozenset({CLASSES})

    classifier: Any = None
    prior: Any = None
    correct_alpha: float = 0.9
    smooth_alpha: float = 0.9

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("correct_alpha", self.correct_alpha, 0, 1)
        check_number("smooth_alpha", self.smooth_alpha, 0, 1)
        if self.classifier is not None and (self.prior is not None or not hasattr(self.classifier, "predict_proba")):
            raise InputError("Give either prior, or a classifier that has predict_proba.")

    def solve(self, problem: Problem) -> Solution:
        guesses, tol = self._base_probabilities(problem), self.tolerance(problem)
        errors = problem.targets - guesses[problem.rows]
        spread = spreader(problem, self.correct_alpha, tol)
        spread_errors = spread(problem.rows, errors, fades=True)
        sizes = np.abs(spread_errors.x).sum(axis=1, keepdims=True)
        sizes[spread_errors.underflowed] = 0  # scaling up rounding noise would correct nothing
        guesses += np.abs(errors).sum(axis=1).mean() * spread_errors.x / np.where(sizes > 0, sizes, np.inf)
        guesses[problem.rows] = problem.targets
        spread = spread if self.smooth_alpha == self.correct_alpha else spreader(problem, self.smooth_alpha, tol)
        scores, convergence, _ = spread(np.arange(len(guesses)), guesses, fades=False)
        return Solution(scores, convergence.worst(spread_errors.convergence))

    def _base_probabilities(self, problem: Problem) -> np.ndarray:
        if self.prior is not None:
            return check_prior(self.prior, problem)
        features = problem.features
        if self.classifier is None:
            return logistic_probabilities(features, problem.rows, problem.targets)
        from sklearn.base import clone

        model = clone(self.classifier).fit(features[problem.rows], problem.targets.argmax(axis=1))
        return np.asarray(model.predict_proba(features), float)
