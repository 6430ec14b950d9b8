"""Flexible conjugate gradient on many columns at once, preconditioned by the coarser levels.

The preconditioner adds Jacobi's step to a correction from the next level. On some levels that correction
is itself two steps of this iteration (a K-cycle, after Notay), which keeps the count of iterations nearly
flat on paths, trees and flat data.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from graphssl.linalg.hierarchy import Level
from graphssl.linalg.steps import Steps
from graphssl.runtime.tensors import namespace, to_host

INNER_STEPS = 2
# A level is iterated on once it is this many times cheaper than the last that was, so the work converges.
ITERATE_RATIO = 5


class ConjugateGradient:
    """Work space for one level and those below. Put the right-hand side in `r`; `x` receives the answer."""

    def __init__(self, levels: list[Level], steps_for: Callable[[Level], Steps], cost_above: float = np.inf) -> None:
        self.level = level = levels[0]
        self.steps = steps = steps_for(level)
        cost = float((level.operator.stops - level.operator.starts).sum()) + 8 * len(level)
        self._is_iterated = ITERATE_RATIO * cost <= cost_above
        self._coarser = None
        if len(levels) > 1:
            self._coarser = ConjugateGradient(levels[1:], steps_for, cost if self._is_iterated else cost_above)
        # The extra row stays zero: it is the correction for rows without an aggregate.
        self._blocks = steps.zeros(4, len(level) + 1)
        self.r, self.x, self._p, self._q = self._blocks
        aggregates = len(level) if level.inverse else len(levels[1]) if self._coarser else 0
        self._coarse_q = steps.zeros(aggregates)
        self._coarse_r = self._coarser.r if self._coarser else steps.zeros(aggregates + 1)
        self._factors, self._curvature = steps.zeros(2), steps.zeros(dtype=float)  # α and β; pᵀAp
        self._xp = namespace(self.x)

    def iterate(self, most: int, relative: float, floor: np.ndarray) -> tuple[int, np.ndarray]:
        """Step until each column's estimated error is within `relative` of x, or within `floor`.

        The estimate is the norm of the preconditioned residual. Returns the steps taken and that estimate.
        """
        self._blocks[2:] = 0
        self._restart()
        for step in range(most + 1):
            sums = self._turn()
            error, size = np.sqrt(to_host(sums[1:]))
            if step == most or not (error > np.maximum(relative * size, floor)).any():
                break
            self._measure(sums[0])
        return step, error

    def spare_doubles(self) -> Any:
        """A float64 block that is free to use between calls of `iterate`."""
        return self.steps.as_doubles(self._blocks[2:])

    def largest_error(self) -> float:
        """The largest entry of the preconditioned residual, after an `iterate` that took no step."""
        return float(max(self._p.max(), -self._p.min()))

    def _restart(self) -> None:
        self.x[:] = self._factors[:] = 0
        self._curvature[:] = np.inf

    def _correction(self) -> Any:
        """An approximate solution for the right-hand side in `r`."""
        if self.level.inverse:
            self.x[:-1] = self.steps.invert(self.r[:-1])
        elif self._is_iterated:
            self._restart()
            for _ in range(INNER_STEPS):
                self._measure(self._turn()[0])
            self.x += self._factors[0] * self._p
        else:
            self._turn()
            return self._p
        return self.x

    def _turn(self) -> Any:
        """Take the pending step, and choose the next direction."""
        factors = self._factors
        zq = self.steps.descend(factors, self._q, self.r, self._coarse_q, self._coarse_r)
        correction = self._coarser._correction() if self._coarser else self._coarse_r
        if self.level.inverse:
            correction[:-1] = self.steps.invert(correction[:-1])
        if self._is_iterated:
            factors[1] = (zq + self._xp.einsum("ij,ij->j", correction[:-1], self._coarse_q)) / self._curvature
        return self.steps.turn(factors, correction, self.r, self._p, self.x)

    def _measure(self, zr: Any) -> None:
        """Find the length of the step along the direction."""
        curvature = self.steps.multiply(self._p, self._q)
        self._curvature = self._xp.where(curvature > 0, curvature, np.inf)  # a finished column stands still
        self._factors[0] = zr / self._curvature
