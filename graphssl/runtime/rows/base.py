"""What every kind of streamed matrix offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from graphssl.runtime.memory import require_memory
from graphssl.runtime.workers import Workers

# Takes a block of rows (an array, or on a GPU a tensor), and gives a value for each row from that row alone.
Step = Callable[..., Any]
Consumer = Callable[[slice, Any], Any]


class Streamed(ABC):
    """A matrix whose rows come to this process's memory only when they are indexed."""

    ndim = 2
    shape: tuple[int, int]
    dtype: np.dtype
    workers = Workers()
    region_values = 2**25  # the search takes on this many at a time

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @abstractmethod
    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def map(self, step: Step) -> Any:
        """The matrix of `step(block)`."""

    @abstractmethod
    def visit(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        """Call `consume(rows, step(block, *parts))`, perhaps on several threads. `aligned` have a value per row."""

    def part(self, rows: np.ndarray) -> Any:
        """A handle for `workers` on some rows, in ascending order."""
        return self[rows]

    def release(self) -> None:  # noqa: B027
        """Give back any memory that reading has taken."""

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        require_memory(self.size * self.dtype.itemsize, "Holding all the features at once", "Use fewer rows.")
        whole = np.empty(self.shape, dtype or self.dtype)
        self.visit(unchanged, whole.__setitem__)
        return whole


def unchanged(block: Any) -> Any:
    return block


def chained(first: Step, second: Step) -> Step:
    return second if first is unchanged else partial(_one_after_the_other, first, second)


def _one_after_the_other(first: Step, second: Step, block: Any, *parts: np.ndarray) -> Any:
    return second(first(block), *parts)
