"""Measures an approximate search against exact answers for a sample of rows."""

from collections.abc import Callable

import numpy as np

from graphssl.neighbors.exact import search_within
from graphssl.neighbors.shortlist import distances_of, indices_of
from graphssl.neighbors.space import Space

FEWEST_ROWS, MOST_ROWS = 512, 1536
ROWS_PER_SAMPLED = 800  # a larger sample lets a large search stop nearer to its goal
STANDARD_ERRORS = 2


class RecallSample:
    """`search(space, k, rows)` must give the true neighbours of those rows."""

    def __init__(
        self, space: Space, k: int, goal: float, rng: np.random.Generator, search: Callable = search_within
    ) -> None:
        self.k, self.goal = k, goal
        size = min(len(space), max(FEWEST_ROWS, min(MOST_ROWS, len(space) // ROWS_PER_SAMPLED)))
        self.rows = np.sort(rng.choice(len(space), size, replace=False)).astype(np.int32)
        lists = search(space, k, self.rows)
        self.neighbors = indices_of(lists, k)
        self._limits = distances_of(lists, k)[:, -1:] * np.float32(1 + 1e-5)

    def _per_row(self, lists: np.ndarray) -> np.ndarray:
        # By distance, since any of several equally near rows is a right answer.
        return (distances_of(lists, self.k) <= self._limits).mean(axis=1)

    def recall(self, lists: np.ndarray) -> float:
        """The share of true neighbours in the shortlists of the sampled rows."""
        return float(self._per_row(lists).mean())

    def report(self, lists: np.ndarray) -> tuple[np.ndarray, float]:
        """The shortlists of all rows, with their recall."""
        return lists, self.recall(lists[self.rows])

    def is_reached(self, lists: np.ndarray) -> bool:
        return assured(self._per_row(lists)) >= self.goal


def assured(recalls: np.ndarray) -> float:
    """The mean of the sampled rows' recalls, less the sample's own uncertainty."""
    return float(recalls.mean() - STANDARD_ERRORS * recalls.std() / np.sqrt(len(recalls)))
