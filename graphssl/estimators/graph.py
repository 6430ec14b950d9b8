"""`propagate` as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from graphssl.data.labels import AUTO, as_column
from graphssl.data.targets import REGRESSION, encode_targets
from graphssl.errors import InputError
from graphssl.families.base import PartlyLabelledClassifier, validated
from graphssl.pipelines.propagate import propagate
from graphssl.pipelines.result import Result


class _GraphEstimator(BaseEstimator):
    def __init__(
        self, graph: Any = AUTO, method: Any = AUTO, *, k: int | None = None, metric: str | None = None,
        features: str = AUTO, unlabeled: Any = AUTO, connect: bool = True, random_state: int = 0,
        n_jobs: int | None = None, device: Any = None,
    ) -> None:  # fmt: skip
        self.device = device
        self.graph, self.method, self.k, self.metric, self.features = graph, method, k, metric, features
        self.unlabeled, self.connect, self.random_state, self.n_jobs = unlabeled, connect, random_state, n_jobs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.input_tags.pairwise = True, self.metric == "precomputed"
        return tags

    def _propagate(self, X: Any, y: Any, label_weights: Any, **options: Any) -> Result:
        result = propagate(X, y, label_weights=label_weights, **self.get_params(deep=False), **options)
        self.model_, self.graph_, self.accuracy_ = result.to_model(), result.graph, result.accuracy
        self.transduction_, self.status_ = result.labels, result.status
        self.n_iter_ = max(1, result.convergence.iterations)
        return result


class GraphClassifier(PartlyLabelledClassifier, _GraphEstimator):
    """Labels the unlabelled rows of the training data, and new rows from their neighbours.

    The parameters are those of `propagate`. To tune a component's options, pass an instance, as in
    `GraphClassifier(method=Spreading())` with `method__alpha`.

    Attributes:
        transduction_, label_distributions_, confidence_, status_: For the training rows.
        model_: The `Model` that labels new rows; it can be saved without pickle.
        graph_, accuracy_: As on `Result`.
    """

    def __init__(
        self, graph: Any = AUTO, method: Any = AUTO, *, k: int | None = None, metric: str | None = None,
        features: str = AUTO, class_prior: Any = None, noise: str = "keep", unlabeled: Any = AUTO, connect: bool = True,
        random_state: int = 0, n_jobs: int | None = None, device: Any = None,
    ) -> None:  # fmt: skip
        self.class_prior, self.noise = class_prior, noise
        super().__init__(
            graph, method, k=k, metric=metric, features=features, unlabeled=unlabeled, connect=connect,
            random_state=random_state, n_jobs=n_jobs, device=device,
        )  # fmt: skip

    def fit(self, X: Any, y: Any, label_weights: Any = None) -> Self:
        result = self._propagate(self._check_fit(X, y)[0], as_column(y, None), label_weights)
        self.label_distributions_, self.confidence_ = result.probabilities, result.confidence
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._check_new(X)
        return self.model_.predict(X, self.n_jobs).probabilities

    def predict(self, X: Any) -> np.ndarray:
        """A row that no label reaches gets the unlabelled marker."""
        X = self._check_new(X)
        return self.model_.predict(X, self.n_jobs).labels


class GraphRegressor(RegressorMixin, _GraphEstimator):
    """`GraphClassifier` for numbers, with one or more outputs. NaN marks an unlabelled row."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, label_weights: Any = None) -> Self:
        if y is None:
            raise InputError("GraphRegressor requires y to be passed, but the target y is None.")
        X = validated(self, X, ensure_min_samples=2)
        self._propagate(X, np.asanyarray(y), label_weights, task=REGRESSION)
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.predict(validated(self, X, reset=False), self.n_jobs).labels

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the rows that y labels."""
        predicted = self.predict(X)
        known: Any = encode_targets(np.asanyarray(y), len(predicted), self.unlabeled, REGRESSION)
        weights = None if sample_weight is None else np.asarray(sample_weight)[known.rows]
        return float(r2_score(known.values, predicted[known.rows], sample_weight=weights))
