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
ITERATE_RATIO = 3.9
SPLIT_VALUES = 2**16


class ConjugateGradient:
    """Work space for one level and those below. Put the right-hand side in `r`; `x` receives the answer."""

    def __init__(self, levels: list[Level], width: int, cost_above: float = np.inf) -> None:
        self.level = level = levels[0]
        self.lanes, dtype = lanes(width), level.diagonal.dtype
        cost = float((level.operator.stops - level.operator.starts).sum()) + 8 * len(level)
        is_finest = cost_above == np.inf
        self.is_iterated = is_finest or (len(levels) > 1 and ITERATE_RATIO * cost <= cost_above)
        self.coarser = None
        if len(levels) > 1:
            self.coarser = ConjugateGradient(levels[1:], width, cost if self.is_iterated else cost_above)
        # The extra row stays zero: it is the correction for rows without an aggregate.
        self.x, self.r, self.p, self.q = aligned_zeros((4, len(level) + 1, width), dtype)
        self.z = self.q  # never needed together, and one array fewer stays in the cache
        self._inverse_diagonal = 1 / level.diagonal
        self._sums = np.zeros((-(-len(level) // kernels.GRAIN), 3 * width), dtype)
        self._factor = np.zeros((1, width), dtype)
        self._grain = max(kernels.GRAIN, SPLIT_VALUES // width // 2)

    def iterate(self, most: int, relative: float, floor: np.ndarray) -> tuple[int, np.ndarray]:
        """Step until each column's estimated error is within `relative` of x, or within `floor`.

        The estimate is the norm of the preconditioned residual. Returns the steps taken and that estimate.
        """
        self._restart()
        squared_size = np.zeros(len(self.lanes))
        for step in range(most + 1):
            zr, zq, zz = self._precondition()
            error = np.sqrt(zz)
            if step == most or not (error > np.maximum(relative * np.sqrt(squared_size), floor)).any():
                break
            squared_size = self._step(zr, zq)
        return step, error

    def multiply(self, x: np.ndarray, out: np.ndarray) -> None:
        """The product in x's own precision."""
        sums = np.empty(self._sums.shape, x.dtype)
        run_split(kernels.multiply, len(x), *self.level.operator, x, out, sums, self.lanes, grain=self._grain)

    def _restart(self) -> None:
        self.x[:] = 0
        self._curvature = np.full(len(self.lanes), np.inf)

    def _correction(self) -> np.ndarray:
        """An approximate solution for the right-hand side in `r`."""
        if not self.is_iterated:
            self._precondition()
            return self.z
        self._restart()
        for _ in range(INNER_STEPS):
            self._step(*self._precondition()[:2])
        return self.x

    def _precondition(self) -> np.ndarray:
        level = self.level
        if level.inverse is not None:
            r, q = self.r[:-1], self.q[:-1]
            z = level.inverse(r)
            sums = np.array([np.einsum("ij,ij->j", z, other) for other in (r, q, z)])
            self.z[:-1] = z
            return sums
        correction = self.z[-1:]
        if coarser := self.coarser:
            grain = coarser._grain // 2
            run_split(kernels.restrict, len(coarser.level), level.children, self.r, coarser.r, self.lanes, grain=grain)
            correction = coarser._correction()
        arrays = self._inverse_diagonal, level.parents, correction, self.r, self.q
        return self._run(kernels.precondition, *arrays, self._sums)

    def _step(self, zr: np.ndarray, zq: np.ndarray) -> np.ndarray:
        self._factor[0] = zq / self._curvature
        run_split(kernels.turn, len(self.level), self._factor, self.z, self.p, self.lanes, grain=self._grain)
        curvature = self._run(kernels.multiply, *self.level.operator, self.p, self.q, self._sums)[0]
        self._curvature = np.where(curvature > 0, curvature, np.inf)  # a finished column stands still
        self._factor[0] = zr / self._curvature
        return self._run(kernels.advance, self._factor, self.p, self.q, self.x, self.r, self._sums)[0]

    def _run(self, kernel: Kernel, *args: np.ndarray) -> np.ndarray:
        run_split(kernel, len(self.level), *args, self.lanes, grain=self._grain)
        return np.add.reduce(self._sums, dtype=float).reshape(3, -1)
