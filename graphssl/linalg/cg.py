"""Flexible conjugate gradient on many columns at once, preconditioned by the coarser levels.

The preconditioner adds Jacobi's step to a correction from the next level. On some levels that correction
is itself two steps of this iteration (a K-cycle, after Notay), which keeps the count of iterations nearly
flat on paths, trees and flat data.
"""

import numpy as np

from graphssl.linalg import kernels
from graphssl.linalg.hierarchy import Level
from graphssl.runtime.jit import Kernel
from graphssl.runtime.simd import aligned_zeros, lanes
from graphssl.runtime.threads import run_split

INNER_STEPS = 2
# A level is iterated on once it is this many times cheaper than the last that was, so the work converges.
ITERATE_RATIO = 5
SPLIT_VALUES = 2**17


class ConjugateGradient:
    """Work space for one level and those below. Put the right-hand side in `r`; `x` receives the answer."""

    def __init__(self, levels: list[Level], width: int, cost_above: float = np.inf) -> None:
        self.level = level = levels[0]
        self.lanes, dtype = lanes(width), level.diagonal.dtype
        cost = float((level.operator.stops - level.operator.starts).sum()) + 8 * len(level)
        self._is_iterated = ITERATE_RATIO * cost <= cost_above
        self._coarser = None
        if len(levels) > 1:
            self._coarser = ConjugateGradient(levels[1:], width, cost if self._is_iterated else cost_above)
        # The extra row stays zero: it is the correction for rows without an aggregate.
        self.x, self.r, self._p, self._q = aligned_zeros((4, len(level) + 1, width), dtype)
        # An exact inverse acts as a coarser level of the same size, and then needs no Jacobi step.
        aggregates = len(level) if level.inverse else len(levels[1]) if self._coarser else 0
        self._coarse_q = aligned_zeros((aggregates, width), dtype)
        self._coarse_r = self._coarser.r if self._coarser else aligned_zeros((aggregates + 1, width), dtype)
        self._inverse_diagonal = (not level.inverse) / level.diagonal
        self._factors = np.zeros((2, width), dtype)  # α and β
        self._curvature = np.full(width, np.inf)

    def iterate(self, most: int, relative: float, floor: np.ndarray) -> tuple[int, np.ndarray]:
        """Step until each column's estimated error is within `relative` of x, or within `floor`.

        The estimate is the norm of the preconditioned residual. Returns the steps taken and that estimate.
        """
        self._restart()
        for step in range(most + 1):
            zr, zz, xx = self._turn()
            error = np.sqrt(zz)
            if step == most or not (error > np.maximum(relative * np.sqrt(xx), floor)).any():
                break
            self._measure(zr)
        return step, error

    def largest_error(self) -> float:
        """The largest entry of the preconditioned residual, after an `iterate` that took no step."""
        return float(max(self._p.max(), -self._p.min()))

    def multiply(self, x: np.ndarray, out: np.ndarray) -> np.ndarray:
        """The product in x's own precision; returns the sums of x·out."""
        return self._run(kernels.multiply, len(self.level), *self.level.operator, x, out)[0]

    def _restart(self) -> None:
        self.x[:] = self._factors[:] = 0
        self._curvature[:] = np.inf

    def _correction(self) -> np.ndarray:
        """An approximate solution for the right-hand side in `r`."""
        if self.level.inverse:
            self.x[:-1] = self.level.inverse(self.r[:-1])
        elif self._is_iterated:
            self._restart()
            for _ in range(INNER_STEPS):
                self._measure(self._turn()[0])
            self.x += self._factors[0] * self._p
        else:
            self._turn()
            return self._p
        return self.x

    def _turn(self) -> np.ndarray:
        """Take the pending step, and choose the next direction."""
        level, factors, jacobi = self.level, self._factors, self._inverse_diagonal
        arrays = factors, level.children, jacobi, self._q, self.r, self._coarse_q, self._coarse_r
        zq = self._run(kernels.descend, len(level.children) - 1, *arrays)[0]
        correction = self._coarser._correction() if self._coarser else self._coarse_r
        if level.inverse:
            correction[:-1] = level.inverse(correction[:-1])
        if self._is_iterated:
            factors[1] = (zq + np.einsum("ij,ij->j", correction[:-1], self._coarse_q)) / self._curvature
        return self._run(kernels.turn, len(level), factors, jacobi, level.parents, correction, self.r, self._p, self.x)

    def _measure(self, zr: np.ndarray) -> None:
        """Find the length of the step along the direction."""
        curvature = self.multiply(self._p, self._q)
        self._curvature = np.where(curvature > 0, curvature, np.inf)  # a finished column stands still
        self._factors[0] = zr / self._curvature

    def _run(self, kernel: Kernel, count: int, *arrays: np.ndarray) -> np.ndarray:
        width = len(self.lanes)
        sums = np.zeros((-(-count // kernels.GRAIN), 3 * width), arrays[-1].dtype)
        if len(self.level) * width < SPLIT_VALUES:
            kernel(0, count, *arrays, sums, self.lanes)
        else:
            run_split(kernel, count, *arrays, sums, self.lanes, grain=kernels.GRAIN)
        return np.add.reduce(sums, dtype=float).reshape(3, -1)
