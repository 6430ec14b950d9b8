"""Cross-validation for learners that use unlabelled rows."""

from collections.abc import Iterator

import numpy as np
from sklearn.model_selection import BaseCrossValidator, KFold, StratifiedKFold

from graphssl.data.labels import AUTO, as_column, encode_labels
from graphssl.data.targets import REGRESSION, encode_targets
from graphssl.errors import InputError
from graphssl.pipelines.config import Data
from graphssl.runtime.seeds import RandomState, as_seed


class HideLabels(BaseCrossValidator):
    """Folds over the labelled rows only; every unlabelled row is in every training set.

    `split` gives the indices for `cross_val_score` and `GridSearchCV`, where the held-out rows are then labelled
    as new rows. `hide` keeps those rows in the graph too and blanks their labels, for `transduction_`.

    Args:
        n_splits: The number of folds.
        regression: Whether y holds numbers. Classes are stratified.
        unlabeled: The value in y that means "no label"; see `propagate`.
        random_state: Seeds the folds.

    Examples:
        >>> from graphssl import HideLabels
        >>> y = [0, 0, 1, 1, -1, -1]
        >>> [(len(train), len(test)) for train, test in HideLabels(2).split(y, y)]
        [(4, 2), (4, 2)]
    """

    def __init__(
        self, n_splits: int = 5, *, regression: bool = False, unlabeled: object = AUTO, random_state: RandomState = 0
    ) -> None:
        self.n_splits = n_splits
        self.regression = regression
        self.unlabeled = unlabeled
        self.random_state = random_state

    def get_n_splits(self, X: Data = None, y: Data = None, groups: Data = None) -> int:
        return self.n_splits

    def hide(self, y: Data) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each fold, a copy of y without the fold's labels, and the fold's rows."""
        marker = np.nan if self.regression else encode_labels(y, None, self.unlabeled).marker
        column = np.array(y, float) if self.regression else as_column(y, None)
        if marker is None:
            column = column.astype(object)
        for rows in self._iter_test_indices(y=y):
            hidden = column.copy()
            hidden[rows] = marker
            yield hidden, rows

    def _iter_test_indices(self, X: Data = None, y: Data = None, groups: Data = None) -> Iterator[np.ndarray]:
        if self.regression:
            rows = encode_targets(y, len(y), self.unlabeled, REGRESSION).rows
            strata = np.zeros(len(rows), int)
        else:
            labels = encode_labels(y, None, self.unlabeled)
            rows = labels.rows
            strata = labels.codes[rows]
        if np.bincount(strata).max() < self.n_splits:
            raise InputError(f"There are too few labels for {self.n_splits} folds.")
        splitter = KFold if self.regression else StratifiedKFold
        folds = splitter(self.n_splits, shuffle=True, random_state=as_seed(self.random_state))
        for _, held_out in folds.split(rows, strata):
            yield rows[held_out]
