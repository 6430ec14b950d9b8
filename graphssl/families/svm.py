"""A linear semi-supervised support vector machine."""

import numpy as np
from scipy.special import softmax
from sklearn.svm import LinearSVC

from graphssl.families.base import Family, class_shares
from graphssl.linalg.shares import match_shares
from graphssl.runtime.rows import Matrix

FIRST_WEIGHT = 0.01  # of the unlabelled rows' final weight: the first guesses are the least sure, so they count little
SHARPNESS = 2  # of the softmax; a row on the margin between two classes then gets 98%


class LinearS3VM(Family):
    """Minimises the squared hinge loss over the labels and over the best labelling of the other rows.

    It alternates between the two, holding the classes to their shares of the labels, while the unlabelled rows'
    weight grows. After Joachims (1999), "Transductive inference for text classification using support vector machines".

    Args:
        C: The weight of the loss against the penalty, for rows of unit length.
        unlabeled_weight: The unlabelled rows' final total weight, as a multiple of the labels'.
        rounds: How many times to alternate.
    """

    def __init__(self, C: float = 10.0, unlabeled_weight: float = 1.0, rounds: int = 8) -> None:
        self.C = C
        self.unlabeled_weight = unlabeled_weight
        self.rounds = rounds

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        is_labelled = codes >= 0
        unlabelled = np.flatnonzero(~is_labelled)
        self.model_ = LinearSVC(C=self.C / X.shape[1], dual=False).fit(X[is_labelled], codes[is_labelled])
        if len(unlabelled) < 2:
            return
        guesses = codes.copy()
        final_weight = self.unlabeled_weight * is_labelled.sum() / len(unlabelled)
        for fraction in np.geomspace(FIRST_WEIGHT, 1, self.rounds):
            _, guesses[unlabelled] = match_shares(self._margins(X[unlabelled]), class_shares(codes))
            self.model_.fit(X, guesses, sample_weight=np.where(is_labelled, 1, fraction * final_weight))

    def _margins(self, X: Matrix) -> np.ndarray:
        """(n, c), also for two classes, where scikit-learn gives one column."""
        margins = self.model_.decision_function(X)
        if margins.ndim == 1:
            margins = np.column_stack([-margins, margins])
        return np.ascontiguousarray(margins)

    def _probabilities(self, X: Matrix) -> np.ndarray:
        return softmax(SHARPNESS * self._margins(X), axis=1)
