"""Calibration features: what tells a right label from a wrong one, in terms that suit every method and data set."""

import numpy as np
from scipy.special import ndtri

from graphssl.methods.method import Problem
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import run_split

RANKED_ROWS = 1024  # margins are ranked against a sample, which places them to within a few percent


class CalibrationFeatures:
    """The features of some rows, made a span at a time so that no (rows, features) array is needed.

    With a(i) the share of edge weight that stays within row i's class, averaged with that of its neighbours, and
    s(k) the share of the rows that class k was given, the columns are:

    1. the normal score of the row's margin, 1 - second / best probability, among all margins;
    2. log(1.02 - a(i));
    3. log(c·s(k)) for the row's class, held within ±2;
    4. a constant 1;
    5. log((1.01 - mean a) / (1.01 - Σs²)): the edges that cross classes, against what chance would give;
    6. the logarithm of the distinct labels per class, counted up to 50;
    7. log c.

    With a second opinion there are three more: whether it agrees on the row, how often it does on the row's class,
    and how often on all rows. The offsets and limits belong to the model that was fitted to these columns.
    """

    def __init__(
        self,
        probabilities: np.ndarray,
        codes: np.ndarray,
        rows: np.ndarray,
        problem: Problem,
        second_opinion: np.ndarray | None,
    ) -> None:
        classes = probabilities.shape[1]
        margins, agreement = _margins_and_agreement(probabilities, codes, problem)
        self._codes = codes[rows]
        self._agreement = agreement[rows]
        self._margins = margins[rows] + 1e-3 * self._agreement  # the agreement breaks ties
        self._ranked = np.sort(sample_rows(self._margins, RANKED_ROWS))
        half_ranks = 2 * len(self._ranked) + 1
        self._normal_scores = ndtri((np.arange(half_ranks) + 1) / (half_ranks + 1))

        shares = np.bincount(self._codes, minlength=classes) / len(rows)
        self._log_sizes = np.log((shares * classes).clip(np.exp(-2), np.exp(2)))
        cut = (1.01 - self._agreement.mean()) / (1.01 - shares @ shares)
        distinct_labels = problem.copy_groups.max() + 1
        self._overall = [1.0, np.log(cut), np.log(min(distinct_labels / classes, 50)), np.log(classes)]

        self._is_seconded = None if second_opinion is None else second_opinion[rows] == self._codes
        if self._is_seconded is not None:
            seconded = np.bincount(self._codes, self._is_seconded, classes)
            self._class_seconded = (seconded + 1) / (shares * len(rows) + 2)
            self._all_seconded = self._is_seconded.mean()

    def columns(self, span: slice) -> list[np.ndarray | float]:
        """Each column for a span of the rows; one that is the same for all rows is a single number."""
        margins = self._margins[span]
        codes = self._codes[span]
        half_ranks = self._ranked.searchsorted(margins, "left") + self._ranked.searchsorted(margins, "right")
        columns = [self._normal_scores[half_ranks], np.log(1.02 - self._agreement[span]), self._log_sizes[codes]]
        if self._is_seconded is None:
            return [*columns, *self._overall]
        return [*columns, *self._overall, self._is_seconded[span], self._class_seconded[codes], self._all_seconded]


def _margins_and_agreement(
    probabilities: np.ndarray, codes: np.ndarray, problem: Problem
) -> tuple[np.ndarray, np.ndarray]:
    weights = problem.graph.weights
    matrix = weights.indptr, weights.indices, weights.data
    count = len(codes)
    margins, own_agreement, agreement = np.empty((3, count))
    run_split(_measure, count, probabilities, codes, *matrix, margins, own_agreement)
    run_split(_smooth, count, *matrix, own_agreement, agreement)
    return margins, agreement


@kernel
def _measure(
    start: int,
    stop: int,
    probabilities: np.ndarray,
    codes: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    margins: np.ndarray,
    agreement: np.ndarray,
) -> None:
    """Each row's lead over its second class, and the share of its edge weight that stays within its class."""
    for row in range(start, stop):
        second = inside = total = 0.0
        for column in range(probabilities.shape[1]):
            value = probabilities[row, column] * (column != codes[row])
            second = value if value > second else second
        for edge in range(indptr[row], indptr[row + 1]):
            total += weights[edge]
            inside += weights[edge] * (codes[indices[edge]] == codes[row])
        margins[row] = 1 - second / probabilities[row, codes[row]]
        agreement[row] = inside / total if total else 0.0


@kernel
def _smooth(
    start: int,
    stop: int,
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    """Half of each row's own value, and half of its neighbours' mean."""
    for row in range(start, stop):
        mass = 1e-300
        total = 0.0
        for edge in range(indptr[row], indptr[row + 1]):
            mass += weights[edge]
            total += weights[edge] * values[np.uint32(indices[edge])]
        out[row] = min((values[row] + total / mass) / 2, 1.0)
