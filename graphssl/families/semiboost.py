"""SemiBoost."""

from typing import Any

import numpy as np

from graphssl.data.matrix import check_features
from graphssl.families.base import Family, class_shares, learner, most_confident
from graphssl.graphs import KNN, Points
from graphssl.neighbors import Search
from graphssl.runtime.rows import Matrix
from graphssl.runtime.threads import use_threads


class SemiBoost(Family):
    """Boosts a classifier on pseudo-labels that similar rows and the ensemble so far agree on.

    After Mallapragada, Jin, Jain and Liu (2009), "SemiBoost: boosting for semi-supervised learning", with
    their p and q for each class against the rest, and the kNN graph as the similarity.
    """

    def __init__(self, estimator: Any = None, rounds: int = 10, share: float = 0.1, random_state: int = 0) -> None:
        self.estimator, self.rounds, self.share, self.random_state = estimator, rounds, share, random_state

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        known, free = codes >= 0, codes < 0
        self.models_, self.weights_ = [learner(self.estimator).fit(X[known], codes[known])], [0.25]
        if not free.any():
            return
        with use_threads(None):
            similarity = KNN().build(Points(check_features(X), Search(random_state=self.random_state))).weights
        classes = np.arange(len(self.classes_))
        has, lacks = (
            similarity @ (codes[:, None] == classes),
            similarity @ (known[:, None] & (codes[:, None] != classes)),
        )
        margin = self.weights_[0] * np.where(self.models_[0].predict(X)[:, None] == classes, 1, -1)
        balance = known.sum() / free.sum() / 2
        for round_ in range(1, self.rounds + 1):
            up, down = np.exp(margin), np.exp(-margin)
            p = has * down**2 + balance * down * (similarity @ (up * free[:, None]))
            q = lacks * up**2 + balance * up * (similarity @ (down * free[:, None]))
            # Where neighbours and ensemble agree p equals q, so the ensemble's own vote breaks the tie.
            support = p - q + 1e-3 * balance * margin
            quotas = np.ceil(min(1, self.share * round_) * free.sum() * class_shares(codes) / 2).astype(int)
            rows = most_confident(support, free, quotas)
            model = learner(self.estimator).fit(
                X[np.r_[np.flatnonzero(known), rows]], np.r_[codes[known], support[rows].argmax(axis=1)]
            )
            votes = model.predict(X)[:, None] == classes
            weight = np.log(np.where(votes, p, q)[free].sum() / np.where(votes, q, p)[free].sum()) / 4
            if not weight > 0:
                break
            self.models_.append(model)
            self.weights_.append(weight)
            margin += weight * np.where(votes, 1, -1)

    def _probabilities(self, X: Matrix) -> np.ndarray:
        votes = np.average([model.predict_proba(X) for model in self.models_], axis=0, weights=self.weights_)
        return np.asarray(votes)
