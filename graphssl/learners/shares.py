"""Shifts each class's scores until the classes win in given shares."""

import numpy as np

from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_split

MAX_ROUNDS = 200
SHARE_ERROR = 1e-3


def match_shares(
    scores: np.ndarray, shares: np.ndarray, bias: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return a bias per class, and each row's best class with it. `bias` is a starting point.

    Each round finds the shift that would give a class its share if the others stood still, and takes part of it.
    """
    count, classes = scores.shape
    bias = np.zeros(classes) if bias is None else bias.copy()
    places = np.clip(np.rint(count * (1 - shares)).astype(int), 1, max(1, count - 1))
    margins, winners = np.empty((classes, count), np.float32), np.empty(count, np.int32)
    best, stalled, step = (np.inf, bias, winners), 0, max(0.5, 1 - 1.5 / classes)
    for _ in range(MAX_ROUNDS):
        run_split(_margins, count, scores, bias, margins, winners)
        errors = np.abs(np.bincount(winners, minlength=classes) - shares * count)
        stalled += 1
        if errors.sum() < best[0]:
            best, stalled = (errors.sum(), bias, winners.copy()), 0
        if (errors <= np.maximum(SHARE_ERROR * count * np.sqrt(shares), 1)).all() or stalled > 10:
            break
        step *= 0.8 if stalled else 1
        for row, place in zip(margins, places, strict=True):
            row.partition(place)
        cuts = [(row[:place].max() + row[place]) / 2 for row, place in zip(margins, places, strict=True)]
        bias = bias - step * np.array(cuts)
    return best[1:]


@kernel
def _margins(
    start: int, stop: int, scores: np.ndarray, bias: np.ndarray, margins: np.ndarray, winners: np.ndarray
) -> None:
    """How far each class leads the best of the others, or trails it."""
    for row in range(start, stop):
        first, second, winner = -np.inf, -np.inf, 0
        for column in range(len(bias)):
            value = scores[row, column] + bias[column]
            lower = value if value < first else first
            winner = column if value > first else winner
            first, second = (value if value > first else first), (lower if lower > second else second)
        for column in range(len(bias)):
            margins[column, row] = scores[row, column] + bias[column] - first
        margins[winner, row], winners[row] = first - second, winner
