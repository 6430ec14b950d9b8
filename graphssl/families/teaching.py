"""Classifiers that label rows for themselves or for each other."""

from typing import Any

import numpy as np
from sklearn.semi_supervised import SelfTrainingClassifier

from graphssl.errors import InputError
from graphssl.families.base import Family, class_shares, learner, most_confident
from graphssl.runtime.rows import Matrix


class SelfTraining(Family):
    """scikit-learn's self-training (Yarowsky 1995): refit with the rows whose probability passes `threshold`."""

    def __init__(self, estimator: Any = None, threshold: float = 0.9, max_iter: int = 10) -> None:
        self.estimator, self.threshold, self.max_iter = estimator, threshold, max_iter

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        model = learner(self.estimator)
        if (codes < 0).any():
            model = SelfTrainingClassifier(model, threshold=self.threshold, max_iter=self.max_iter)
        self.model_ = model.fit(X, codes)
        self.n_iter_ = max(1, np.max(getattr(model, "n_iter_", 1)))

    def _probabilities(self, X: Matrix) -> np.ndarray:
        return np.asarray(self.model_.predict_proba(X))


class CoTraining(Family):
    """Two classifiers on two views of the columns take turns to label their surest rows, in the labels' class shares.

    Blum and Mitchell (1998), "Combining labeled and unlabeled data with co-training". `views` is two lists of
    columns; by default, random halves. Over all rounds, half of the unlabelled rows get labels.
    """

    def __init__(self, estimator: Any = None, views: Any = None, rounds: int = 10, random_state: int = 0) -> None:
        self.estimator, self.views, self.rounds, self.random_state = estimator, views, rounds, random_state

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        columns = np.random.default_rng(self.random_state).permutation(X.shape[1])
        self.views_ = (
            (columns[: (len(columns) + 1) // 2], columns[len(columns) // 2 :]) if self.views is None else self.views
        )
        if len(self.views_) != 2:
            raise InputError("views must be two lists of columns.")
        codes, parts = codes.copy(), [X[:, view] for view in self.views_]
        quotas = np.ceil(class_shares(codes) * (codes < 0).sum() / (4 * max(1, self.rounds))).astype(int)
        for _ in range(self.rounds + 1):
            self.models_ = [learner(self.estimator).fit(part[codes >= 0], codes[codes >= 0]) for part in parts]
            for model, part in zip(self.models_, parts, strict=True):
                probabilities = model.predict_proba(part)
                rows = most_confident(probabilities, codes < 0, quotas)
                codes[rows] = probabilities[rows].argmax(axis=1)

    def _probabilities(self, X: Matrix) -> np.ndarray:
        first, second = (model.predict_proba(X[:, view]) for model, view in zip(self.models_, self.views_, strict=True))
        joint = np.sqrt(first * second) + 1e-12
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))


class TriTraining(Family):
    """Each of three bootstrapped classifiers learns from the rows on which the other two agree.

    It does so while their joint error on the labels times the rows taught keeps falling. Zhou and Li (2005),
    "Tri-training: exploiting unlabeled data using three classifiers".
    """

    def __init__(self, estimator: Any = None, rounds: int = 20, random_state: int = 0) -> None:
        self.estimator, self.rounds, self.random_state = estimator, rounds, random_state

    def _fit(self, X: Matrix, codes: np.ndarray) -> None:
        rng, known = np.random.default_rng(self.random_state), np.flatnonzero(codes >= 0)
        members = [np.flatnonzero(codes == code) for code in range(len(self.classes_))]
        samples = [np.concatenate([rng.choice(rows, len(rows)) for rows in members]) for _ in range(3)]
        self.models_ = [learner(self.estimator).fit(X[rows], codes[rows]) for rows in samples]
        errors, taught = [0.5] * 3, [0] * 3
        for _ in range(self.rounds):
            votes, before = [model.predict(X) for model in self.models_], list(errors)
            for i in range(3):
                agree = votes[i - 1] == votes[i - 2]
                # Half a mistake keeps the estimate above zero where the few labels are all fitted.
                error = (0.5 + (agree & (votes[i - 1] != codes))[known].sum()) / (1 + agree[known].sum())
                if error >= errors[i]:
                    continue
                taught[i] = taught[i] or int(error / (errors[i] - error) + 1)
                rows = rng.permutation(np.flatnonzero(agree & (codes < 0)))[
                    : int(np.ceil(errors[i] * taught[i] / error - 1))
                ]
                if len(rows) > taught[i]:
                    self.models_[i] = learner(self.estimator).fit(
                        X[np.r_[known, rows]], np.r_[codes[known], votes[i - 1][rows]]
                    )
                    errors[i], taught[i] = error, len(rows)
            if errors == before:
                break

    def _probabilities(self, X: Matrix) -> np.ndarray:
        return np.asarray(np.mean([model.predict_proba(X) for model in self.models_], axis=0))
