"""Shifts each column of a score matrix until the columns hold the rows' maxima in given shares."""

import numpy as np

from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_split

SHARE_ERROR = 1e-3  # a class of share s is matched to within this times √s of the rows, or one row
# Tied scores can make the shares unreachable. These end the search, which then returns its best round.
MAX_ROUNDS = 200
MAX_STALLED_ROUNDS = 10
STALLED_DAMPING = 0.8  # a round that gains nothing has overshot, so the step shrinks


def match_shares(
    scores: np.ndarray, shares: np.ndarray, bias: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find a bias b such that argmax_k (scores_ik + b_k) gives class k its share of the rows.

    Each round finds the shift that would give a class its share if the others stood still, and takes part of it.

    Args:
        scores: (n, c).
        shares: (c,), summing to 1.
        bias: (c,) a starting point.

    Returns:
        The bias, (c,); and each row's best class with it, (n,).
    """
    size, classes = scores.shape
    bias = np.zeros(classes) if bias is None else bias.copy()
    losers = np.clip(np.rint(size * (1 - shares)).astype(int), 1, max(1, size - 1))  # rows that a class must not win
    margins = np.empty((classes, size), np.float32)
    winners = np.empty(size, np.int32)
    # All classes move at once. Two would each make the whole correction; among many, one hardly affects another.
    step = max(0.5, 1 - 1.5 / classes)
    least_error = np.inf
    best = (bias, winners)
    stalled = 0
    for _ in range(MAX_ROUNDS):
        run_split(_margins, size, scores, bias, margins, winners)
        errors = np.abs(np.bincount(winners, minlength=classes) - shares * size)
        if errors.sum() < least_error:
            least_error = errors.sum()
            best = (bias, winners.copy())
            stalled = 0
        else:
            stalled += 1
            step *= STALLED_DAMPING
        if (errors <= np.maximum(SHARE_ERROR * size * np.sqrt(shares), 1)).all() or stalled > MAX_STALLED_ROUNDS:
            break
        cuts = [_cut(values, below) for values, below in zip(margins, losers, strict=True)]
        bias = bias - step * np.array(cuts)
    return best


def _cut(values: np.ndarray, below: int) -> float:
    """A number with `below` of the values under it. The values are reordered."""
    values.partition(below)
    return (values[:below].max() + values[below]) / 2


@kernel
def _margins(
    start: int, stop: int, scores: np.ndarray, bias: np.ndarray, margins: np.ndarray, winners: np.ndarray
) -> None:
    """For the rows `start:stop`: how far each class leads the best of the others, (c, n), and the winner."""
    for row in range(start, stop):
        first = -np.inf
        second = -np.inf
        winner = 0
        for column in range(len(bias)):  # selections and not branches, which could not be predicted
            value = scores[row, column] + bias[column]
            lower = value if value < first else first
            winner = column if value > first else winner
            first = value if value > first else first
            second = lower if lower > second else second
        for column in range(len(bias)):
            margins[column, row] = scores[row, column] + bias[column] - first
        margins[winner, row] = first - second
        winners[row] = winner
