"""Families that model where the rows lie."""

import numpy as np
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import pairwise_distances_argmin

from graphssl.families.base import Family
from graphssl.runtime.rows import Matrix


class ClusterThenLabel(Family):
    """k-means on all rows; a cluster takes its labels' vote, or the label nearest to its centre if it has none.

    Zhu and Goldberg (2009), "Introduction to semi-supervised learning". By default there are half as many
    clusters as labels, and between one and ten per class.
    """

    def __init__(self, n_clusters: int | None = None, random_state: int = 0) -> None:
        self.n_clusters, self.random_state = n_clusters, random_state

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        known, classes = np.flatnonzero(codes >= 0), len(self.classes_)
        count = self.n_clusters or int(np.clip(len(known) // 2, classes, 10 * classes))
        self.clusters_ = KMeans(count, n_init=3, random_state=self.random_state).fit(X)
        self.votes_ = np.zeros((count, classes))
        np.add.at(self.votes_, (self.clusters_.labels_[known], codes[known]), 1)
        nearest = codes[known[pairwise_distances_argmin(self.clusters_.cluster_centers_, X[known])]]
        self.votes_[np.arange(count), nearest] += 0.5

    def _probabilities(self, X: Matrix) -> np.ndarray:
        votes = self.votes_[self.clusters_.predict(X)]
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))


class GaussianMixture(Family):
    """One Gaussian per class with a shared covariance, fitted by EM with the labelled rows held to their classes.

    Nigam, McCallum, Thrun and Mitchell (2000), "Text classification from labeled and unlabeled documents using
    EM". Wider features are first reduced to `n_components`; the covariance is shrunk towards a sphere.
    """

    def __init__(self, n_components: int = 50, shrinkage: float = 0.1, max_iter: int = 100, tol: float = 1e-4) -> None:
        self.n_components, self.shrinkage, self.max_iter, self.tol = n_components, shrinkage, max_iter, tol

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        is_wide = min(X.shape) > self.n_components
        self._reducer = TruncatedSVD(self.n_components, random_state=0).fit(X) if is_wide else None
        Z, known = self._reduced(X), codes >= 0
        second_moment, given = Z.T @ Z / len(Z), np.eye(len(self.classes_))[codes[known]]
        sphere = np.eye(Z.shape[1]) * (Z.var(axis=0).mean() or 1)
        shares = np.zeros((len(Z), len(self.classes_)))
        shares[known] = given
        for self.n_iter_ in range(1, self.max_iter + 1):  # noqa: B020
            mass = shares.sum(axis=0)
            self.means_, self.weights_ = shares.T @ Z / mass[:, None], mass / mass.sum()
            # The first round has only the labels, which are too few for a covariance.
            within = second_moment - (self.means_.T * self.weights_) @ self.means_ if self.n_iter_ > 1 else sphere
            self.covariance_ = (1 - self.shrinkage) * within + max(self.shrinkage, 1e-9) * sphere
            previous, shares = shares, self._posterior(Z)
            shares[known] = given
            if self.n_iter_ > 1 and np.abs(shares - previous).mean() < self.tol:
                break

    def _reduced(self, X: Matrix) -> np.ndarray:
        return np.asarray(
            self._reducer.transform(X) if self._reducer else X if isinstance(X, np.ndarray) else X.toarray()
        )

    def _posterior(self, Z: np.ndarray) -> np.ndarray:
        slopes = np.linalg.solve(self.covariance_, self.means_.T)
        return np.asarray(softmax(Z @ slopes - np.vecdot(self.means_, slopes.T) / 2 + np.log(self.weights_), axis=1))

    def _probabilities(self, X: Matrix) -> np.ndarray:
        return self._posterior(self._reduced(X))
