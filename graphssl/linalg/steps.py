"""What the conjugate gradient does to one level's blocks, on the CPU; `device.py` has the same for a GPU."""

from typing import Any

import numpy as np

from graphssl.linalg import kernels
from graphssl.linalg.hierarchy import Level
from graphssl.runtime.jit import Kernel
from graphssl.runtime.simd import aligned_zeros, lanes
from graphssl.runtime.threads import run_split

SPLIT_VALUES = 2**17


class Steps:
    """`kernels.py` defines each step. All return column sums."""

    def __init__(self, level: Level, width: int) -> None:
        self.level, self.width, self.dtype = level, width, level.diagonal.dtype
        # An exact inverse acts as a coarser level of the same size, and then needs no Jacobi step.
        self._jacobi: Any = (not level.inverse) / level.diagonal

    def zeros(self, *shape: int, dtype: Any = None) -> Any:
        return aligned_zeros((*shape, self.width), dtype or self.dtype)

    def put(self, values: np.ndarray) -> Any:
        return values

    def as_doubles(self, pair: Any) -> Any:
        """A float64 block in the memory of two of this level's."""
        return pair.reshape(-1).view(float).reshape(-1, self.width)[: len(self.level)]

    def invert(self, r: Any) -> Any:
        assert self.level.inverse
        return self.level.inverse(r)

    def multiply(self, x: Any, out: Any) -> Any:
        return self._run(kernels.multiply, len(self.level), *self.level.operator, x, out)[0]

    def descend(self, factors: Any, q: Any, r: Any, coarse_q: Any, coarse_r: Any) -> Any:
        children = self.level.children
        return self._run(kernels.descend, len(children) - 1, factors, children, self._jacobi, q, r, coarse_q, coarse_r)[
            0
        ]

    def turn(self, factors: Any, correction: Any, r: Any, p: Any, x: Any) -> Any:
        return self._run(kernels.turn, len(self.level), factors, self._jacobi, self.level.parents, correction, r, p, x)

    def blend(self, out: Any, keep: float, values: Any, factors: np.ndarray) -> Any:
        return self._run(kernels.blend, len(self.level), out, float(keep), values, factors[None])[0]

    def _run(self, kernel: Kernel, count: int, *arrays: Any) -> np.ndarray:
        sums = np.zeros((-(-count // kernels.GRAIN), 3 * self.width), arrays[-1].dtype)
        if len(self.level) * self.width < SPLIT_VALUES:
            kernel(0, count, *arrays, sums, lanes(self.width))
        else:
            run_split(kernel, count, *arrays, sums, lanes(self.width), grain=kernels.GRAIN)
        return np.add.reduce(sums, dtype=float).reshape(3, -1)
