"""SemiBoost."""

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator

from graphssl.data.matrix import check_features
from graphssl.families.base import Family, class_shares, learner, most_confident
from graphssl.graphs import KNN, Points
from graphssl.neighbors import Search
from graphssl.runtime.rows import Matrix
from graphssl.runtime.seeds import as_seed
from graphssl.runtime.threads import use_threads

FIRST_WEIGHT = 0.25  # of the model of the labels alone: the α of a model with odds of e to 1
TIE_BREAK = 1e-3  # where neighbours and ensemble agree p equals q, so a little of the ensemble's own vote decides


class SemiBoost(Family):
    """Boosts a classifier on pseudo-labels that similar rows and the ensemble so far agree on.

    For each class against the rest, with the ensemble's margin H, the kNN graph's weights S, and C as half the
    ratio of labelled to unlabelled rows, the evidence for and against row i is

        p_i = Σ_(j of the class) S_ij·exp(-2H_i)    + C·Σ_(unlabelled j) S_ij·exp(H_j - H_i)
        q_i = Σ_(j of another class) S_ij·exp(2H_i) + C·Σ_(unlabelled j) S_ij·exp(H_i - H_j)

    Each round fits a model to the rows with the largest p - q. Its weight is α = log(a / b) / 4, where a sums the
    evidence that its votes follow and b the evidence that they go against.
    After Mallapragada, Jin, Jain and Liu (2009), "SemiBoost: boosting for semi-supervised learning".

    Args:
        estimator: A scikit-learn classifier with `predict_proba`; by default, logistic regression.
        rounds: The most models to add.
        share: How fast the pseudo-labels grow: by this share in each round, up to half of the unlabelled rows.
        random_state: The seed of the neighbour search.
    """

    def __init__(
        self, estimator: BaseEstimator | None = None, rounds: int = 10, share: float = 0.1, random_state: int | None = 0
    ) -> None:
        self.estimator = estimator
        self.rounds = rounds
        self.share = share
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        labelled = np.flatnonzero(codes >= 0)
        is_unlabelled = codes < 0
        self.models_ = [learner(self.estimator).fit(X[labelled], codes[labelled])]
        self.weights_ = [FIRST_WEIGHT]
        if not is_unlabelled.any():
            return

        similarity = self._similarity(X)
        classes = np.arange(len(self.classes_))
        from_class = similarity @ (codes[:, None] == classes)  # this and the arrays below are (n, c)
        from_other_classes = similarity @ (~is_unlabelled[:, None] & (codes[:, None] != classes))
        balance = len(labelled) / is_unlabelled.sum() / 2
        margins = FIRST_WEIGHT * np.where(self.models_[0].predict(X)[:, None] == classes, 1, -1)
        for round_ in range(1, self.rounds + 1):
            up = np.exp(margins)
            down = np.exp(-margins)
            p = from_class * down**2 + balance * down * (similarity @ (up * is_unlabelled[:, None]))
            q = from_other_classes * up**2 + balance * up * (similarity @ (down * is_unlabelled[:, None]))
            support = p - q + TIE_BREAK * balance * margins

            quotas = np.ceil(min(1, self.share * round_) * is_unlabelled.sum() * class_shares(codes) / 2).astype(int)
            chosen = most_confident(support, is_unlabelled, quotas)
            taught_codes = np.concatenate([codes[labelled], support[chosen].argmax(axis=1)])
            model = learner(self.estimator).fit(X[np.concatenate([labelled, chosen])], taught_codes)

            votes = model.predict(X)[:, None] == classes
            followed = np.where(votes, p, q)[is_unlabelled].sum()
            opposed = np.where(votes, q, p)[is_unlabelled].sum()
            weight = np.log(followed / opposed) / 4
            if not weight > 0:
                break
            self.models_.append(model)
            self.weights_.append(weight)
            margins += weight * np.where(votes, 1, -1)

    def _similarity(self, X: Matrix) -> sp.csr_matrix:
        with use_threads(None):
            return KNN().build(Points(check_features(X), Search(random_state=as_seed(self.random_state)))).weights

    def _probabilities(self, X: Matrix) -> np.ndarray:
        return np.average([model.predict_proba(X) for model in self.models_], axis=0, weights=self.weights_)
