"""Supervised baselines, which ignore the unlabelled rows."""

from typing import Self

import numpy as np
import numpy.typing as npt
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from graphssl.data.matrix import check_features
from graphssl.families.base import Family, PartlyLabelledClassifier, learner
from graphssl.neighbors import Search
from graphssl.neighbors.index import Index
from graphssl.neighbors.space import Space, make_space
from graphssl.runtime.rows import Matrix
from graphssl.runtime.threads import use_threads


class Logistic(Family):
    """Logistic regression on the labelled rows. Dense columns are standardised over all rows."""

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        is_dense = isinstance(X, np.ndarray)
        scaler = StandardScaler(with_mean=is_dense, with_std=is_dense).fit(X)
        is_labelled = codes >= 0
        classifier = learner(None).fit(scaler.transform(X[is_labelled]), codes[is_labelled])
        self.model_ = make_pipeline(scaler, classifier)

    def _probabilities(self, X: Matrix) -> np.ndarray:
        return np.asarray(self.model_.predict_proba(X))


class NearestLabel(PartlyLabelledClassifier):
    """The class of the nearest labelled row.

    Args:
        metric: As for `find_neighbors`. With "precomputed", X holds distances to the rows that were fitted.
    """

    def __init__(self, metric: str = "euclidean") -> None:
        self.metric = metric

    def fit(self, X: npt.ArrayLike, y: npt.ArrayLike) -> Self:
        features, labels = self._check_fit(X, y)
        self._rows = labels.rows
        self._codes = labels.codes[labels.rows]
        self._space = make_space(check_features(features), self.metric).subset(labels.rows)
        self.transduction_ = self.classes_[np.where(labels.codes >= 0, labels.codes, self._nearest_codes(features))]
        return self

    def predict_proba(self, X: npt.ArrayLike) -> np.ndarray:
        codes = self._nearest_codes(self._check_new(X))
        return np.eye(len(self.classes_))[codes]

    def _nearest_codes(self, X: Matrix) -> np.ndarray:
        X = check_features(X, min_rows=1)
        with use_threads(None):
            queries = Space(X[:, self._rows], self.metric) if self.metric == "precomputed" else self._space.embed(X)
            indices, _ = Index(self._space, 1, Search(self.metric, "exact")).query(queries)
        nearest = np.maximum(indices[:, 0], 0)  # -1 where a sparse row shares no column with any label
        return self._codes[nearest]
