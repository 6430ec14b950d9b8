"""Cross-validation for learners that use unlabelled rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold

from graphssl.data.labels import AUTO, as_column, encode_labels
from graphssl.data.targets import REGRESSION, encode_targets
from graphssl.errors import InputError


class HideLabels(BaseCrossValidator):
    """Folds over the labelled rows only; every unlabelled row is in every training set.

    `split` gives the indices for `cross_val_score` and `GridSearchCV`, where the held-out rows are then labelled
    as new rows. `hide` keeps those rows in the graph too and blanks their labels, for `transduction_`.

    Args:
        regression: Whether y holds numbers. Classes are stratified.
    """

    def __init__(
        self, n_splits: int = 5, *, regression: bool = False, unlabeled: Any = AUTO, random_state: int = 0
    ) -> None:
        self.n_splits, self.regression, self.unlabeled, self.random_state = (
            n_splits,
            regression,
            unlabeled,
            random_state,
        )

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def _iter_test_indices(self, X: Any = None, y: Any = None, groups: Any = None) -> Iterator[np.ndarray]:
        if self.regression:
            rows, codes, folds = encode_targets(y, len(y), self.unlabeled, REGRESSION).rows, None, KFold
        else:
            labels = encode_labels(y, None, self.unlabeled)
            rows, codes, folds = labels.rows, labels.codes[labels.rows], StratifiedKFold
        if (len(rows) if codes is None else np.bincount(codes).max()) < self.n_splits:
            raise InputError(f"There are too few labels for {self.n_splits} folds.")
        for _, held_out in folds(self.n_splits, shuffle=True, random_state=self.random_state).split(rows, codes):
            yield rows[held_out]

    def hide(self, y: Any) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each fold, a copy of y without the fold's labels, and the fold's rows."""
        if self.regression:
            column, marker = np.array(y, float), np.nan
        else:
            column, marker = as_column(y, None), encode_labels(y, None, self.unlabeled).marker
            column = column.astype(object) if marker is None else column
        for rows in self._iter_test_indices(y=y):
            hidden = column.copy()
            hidden[rows] = marker
            yield hidden, rows
