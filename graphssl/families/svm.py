"""A linear semi-supervised support vector machine."""

import numpy as np
from scipy.special import softmax
from sklearn.svm import LinearSVC

from graphssl.families.base import Family, class_shares
from graphssl.linalg.shares import match_shares
from graphssl.runtime.rows import Matrix


class LinearS3VM(Family):
    """Minimises the squared hinge loss over the labels and over the best labelling of the other rows.

    It alternates between the two, holding the classes to their shares of the labels, while the unlabelled
    rows' total weight grows to `unlabeled_weight` times the labels'. After Joachims (1999), "Transductive
    inference for text classification using support vector machines".
    """

    def __init__(self, C: float = 10.0, unlabeled_weight: float = 1.0, rounds: int = 8) -> None:
        self.C, self.unlabeled_weight, self.rounds = C, unlabeled_weight, rounds

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        free, guesses = codes < 0, codes.copy()
        self.model_ = LinearSVC(C=self.C / X.shape[1], dual=False).fit(X[~free], codes[~free])
        for weight in np.geomspace(0.01, 1, self.rounds) if free.sum() > 1 else ():
            guesses[free] = match_shares(self._margins(X[free]), class_shares(codes))[1]
            weights = np.where(free, weight * self.unlabeled_weight * (~free).sum() / free.sum(), 1)
            self.model_.fit(X, guesses, sample_weight=weights)

    def _margins(self, X: Matrix) -> np.ndarray:
        margins = self.model_.decision_function(X)
        return np.ascontiguousarray(np.c_[-margins, margins] if margins.ndim == 1 else margins)

    def _probabilities(self, X: Matrix) -> np.ndarray:
        return np.asarray(softmax(2 * self._margins(X), axis=1))
