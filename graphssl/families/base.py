"""What scikit-learn classifiers that take unlabelled rows share."""

from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from graphssl.data.labels import AUTO, Labels, as_column, encode_labels
from graphssl.data.table import Table, as_table, is_table
from graphssl.errors import InputError
from graphssl.learners.kernels import centre_and_spread
from graphssl.runtime.rows import Matrix


def validated(estimator: Any, X: Any, **options: Any) -> Any:
    """scikit-learn's checks. A table is passed on whole where the estimator prepares the features itself."""
    is_kept = is_table(X) and getattr(estimator, "features", None) == AUTO
    return (
        X
        if isinstance(X, Table)
        else validate_data(estimator, X, skip_check_array=is_kept, accept_sparse="csr", **options)
    )


class PartlyLabelledClassifier(ClassifierMixin, BaseEstimator):
    """Labels follow the rule of `propagate`, and `score` counts labelled rows only."""

    classes_: np.ndarray

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _check_fit(self, X: Any, y: Any) -> tuple[Matrix, Labels]:
        if y is None:
            raise InputError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X = validated(self, X, ensure_min_samples=2)
        if np.shape(np.asarray(y))[1:] == (1,):
            column_or_1d(y, warn=True)
        labels = encode_labels(y, len(as_table(X)) if is_table(X) else X.shape[0], getattr(self, "unlabeled", AUTO))
        self.classes_ = labels.classes
        return X, labels

    def _check_new(self, X: Any) -> Matrix:
        check_is_fitted(self)
        return validated(self, X, reset=False)

    def predict_proba(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: Any) -> np.ndarray:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on the rows that y labels."""
        predicted = self.predict(X)
        column = as_column(y, len(predicted))
        unlabeled = None if -1 in self.classes_.tolist() else getattr(self, "unlabeled", AUTO)
        rows = encode_labels(column, len(column), unlabeled, min_classes=1).rows
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return float(accuracy_score(predicted[rows] == column[rows], np.ones(len(rows), bool), sample_weight=weights))


class Family(PartlyLabelledClassifier):
    """A subclass writes `_fit` and `_probabilities` for features whose columns have a mean variance of 1."""

    def fit(self, X: Any, y: Any) -> Self:
        X, labels = self._check_fit(X, y)
        self._origin, spread = centre_and_spread(X)
        self._unit = np.sqrt(spread / X.shape[1])
        X = self._standardised(X)
        self._fit(X, labels.codes)
        self.transduction_ = self.classes_[
            np.where(labels.codes >= 0, labels.codes, self._probabilities(X).argmax(axis=1))
        ]
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._probabilities(self._standardised(self._check_new(X)))

    def _standardised(self, X: Matrix) -> Matrix:
        if not len(self._origin):
            return sp.csr_matrix(X, dtype=float) / self._unit
        return ((X.toarray() if sp.issparse(X) else X) - self._origin) / self._unit

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        raise NotImplementedError

    def _probabilities(self, X: Matrix) -> np.ndarray:
        raise NotImplementedError


def learner(estimator: Any) -> Any:
    """A fresh copy of the estimator; logistic regression by default."""
    return LogisticRegression(max_iter=1000) if estimator is None else clone(estimator)


def most_confident(probabilities: np.ndarray, candidates: np.ndarray, quotas: np.ndarray) -> np.ndarray:
    """Of the candidate rows, the surest few of each predicted class."""
    guesses, order = probabilities.argmax(axis=1), np.argsort(-probabilities.max(axis=1), kind="stable")
    order = order[candidates[order]]
    return np.concatenate([order[guesses[order] == code][:quota] for code, quota in enumerate(quotas)])


def class_shares(codes: np.ndarray) -> np.ndarray:
    counts = np.bincount(codes[codes >= 0])
    return counts / counts.sum()
