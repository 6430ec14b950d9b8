"""Measures an approximate search against exact answers for a sample of rows."""

from collections.abc import Callable

import numpy as np

from graphssl.neighbors.exact import search_within
from graphssl.neighbors.shortlist import distances_of, indices_of
from graphssl.neighbors.space import Space

SAMPLE_ROWS = 512
STANDARD_ERRORS = 2


class RecallSample:
    """`search(space, k, rows)` must give the true neighbours of those rows."""

    def __init__(
        self, space: Space, k: int, goal: float, rng: np.random.Generator, search: Callable = search_within
    ) -> None:
        self.k, self.goal = k, goal
        self.rows = np.sort(rng.choice(len(space), min(SAMPLE_ROWS, len(space)), replace=False)).astype(np.int32)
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
        """Whether the recall clears the goal by more than the sample's own uncertainty."""
        recalls = self._per_row(lists)
        return bool(recalls.mean() - STANDARD_ERRORS * recalls.std() / np.sqrt(len(recalls)) >= self.goal)
