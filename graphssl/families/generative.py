"""Families that model where the rows lie."""

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import pairwise_distances_argmin

from graphssl.families.base import Family
from graphssl.runtime.rows import Matrix

KMEANS_STARTS = 3  # a guard against one bad start, at three times the cost
NEAREST_LABEL_VOTE = 0.5  # less than a label's own, so it decides only ties and clusters without a label
SMALLEST_SHRINKAGE = 1e-9  # keeps the covariance regular


class ClusterThenLabel(Family):
    """k-means on all rows; a cluster takes its labels' vote, or the label nearest to its centre if it has none.

    Zhu and Goldberg (2009), "Introduction to semi-supervised learning".

    Args:
        n_clusters: By default half as many as there are labels, and between one and ten per class.
        random_state: The seed of k-means.

    Examples:
        >>> X = [[0.0], [0.1], [0.2], [5.0], [5.1], [5.2]]
        >>> ClusterThenLabel().fit(X, [0, -1, -1, 1, -1, -1]).transduction_.tolist()
        [0, 0, 0, 1, 1, 1]
    """

    def __init__(self, n_clusters: int | None = None, random_state: int | None = 0) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        labelled = np.flatnonzero(codes >= 0)
        classes = len(self.classes_)
        count = self.n_clusters or int(np.clip(len(labelled) // 2, classes, 10 * classes))
        self.clusters_ = KMeans(count, n_init=KMEANS_STARTS, random_state=self.random_state).fit(X)
        self.votes_ = np.zeros((count, classes))
        np.add.at(self.votes_, (self.clusters_.labels_[labelled], codes[labelled]), 1)
        nearest = labelled[pairwise_distances_argmin(self.clusters_.cluster_centers_, X[labelled])]
        self.votes_[np.arange(count), codes[nearest]] += NEAREST_LABEL_VOTE

    def _probabilities(self, X: Matrix) -> np.ndarray:
        votes = self.votes_[self.clusters_.predict(X)]
        return votes / votes.sum(axis=1, keepdims=True)


class GaussianMixture(Family):
    """One Gaussian per class with a shared covariance, fitted by EM with the labelled rows held to their classes.

    Nigam, McCallum, Thrun and Mitchell (2000), "Text classification from labeled and unlabeled documents using EM".

    Args:
        n_components: Wider features are first reduced to this many columns.
        shrinkage: The share of the covariance that is a sphere.
        max_iter: The most rounds of EM.
        tol: It stops once the responsibilities change by less than this, on average.
    """

    def __init__(self, n_components: int = 50, shrinkage: float = 0.1, max_iter: int = 100, tol: float = 1e-4) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.tol = tol

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        is_wide = min(X.shape) > self.n_components
        self._reducer = TruncatedSVD(self.n_components, random_state=0).fit(X) if is_wide else None
        rows = self._reduced(X)
        is_labelled = codes >= 0
        targets = np.eye(len(self.classes_))[codes[is_labelled]]
        second_moment = rows.T @ rows / len(rows)
        sphere = np.eye(rows.shape[1]) * (rows.var(axis=0).mean() or 1)

        responsibilities = np.zeros((len(rows), len(self.classes_)))
        responsibilities[is_labelled] = targets
        for iteration in range(1, self.max_iter + 1):
            self.n_iter_ = iteration
            mass = responsibilities.sum(axis=0)
            self.means_ = responsibilities.T @ rows / mass[:, None]
            self.weights_ = mass / mass.sum()
            # The first round has only the labels, which are too few for a covariance.
            within = second_moment - (self.means_.T * self.weights_) @ self.means_ if iteration > 1 else sphere
            self.covariance_ = (1 - self.shrinkage) * within + max(self.shrinkage, SMALLEST_SHRINKAGE) * sphere

            previous = responsibilities
            responsibilities = self._posterior(rows)
            responsibilities[is_labelled] = targets
            if iteration > 1 and np.abs(responsibilities - previous).mean() < self.tol:
                break

    def _reduced(self, X: Matrix) -> np.ndarray:
        if self._reducer is not None:
            return self._reducer.transform(X)
        return X.toarray() if sp.issparse(X) else X

    def _posterior(self, rows: np.ndarray) -> np.ndarray:
        """(n, c): the softmax of xᵀΣ⁻¹μ_k - μ_kᵀΣ⁻¹μ_k / 2 + log π_k."""
        slopes = np.linalg.solve(self.covariance_, self.means_.T)
        return softmax(rows @ slopes - np.vecdot(self.means_, slopes.T) / 2 + np.log(self.weights_), axis=1)

    def _probabilities(self, X: Matrix) -> np.ndarray:
        return self._posterior(self._reduced(X))
