"""Flexible conjugate gradient for Ax = b on many columns at once, preconditioned by aggregation multigrid.

**The iteration.** From x = 0, r = b and p = 0, each column repeats, with an α and a β of its own:

    z = M⁻¹r                    the preconditioned residual
    p ← z - βp,  β = z·q / p·q  a direction that is A-conjugate to the last one
    q = Ap
    x ← x + αp,  α = p·r / p·q  the least error along it, in the A-norm
    r ← r - αq

The textbook's α has z·r, which is the same in exact arithmetic. But where z is parallel to the last p, as on a
clique, the new p is only rounding error, and z·r would give a step without bound.

**The stopping rule.** M is close to A, so z is close to the error A⁻¹r. The iteration stops when every column has

    ‖z‖ ≤ max(relative·‖x‖, absolute)

**The multigrid cycle.** M⁻¹ adds a smoother, for the error that changes from row to row, to a coarse correction, for
the error that is smooth:

    M⁻¹r = Sr + Pe,  where  (PᵀAP)e ≈ Pᵀr

S = diag(A)⁻¹ is Jacobi's smoother. The restriction Pᵀ sums over each aggregate, and the prolongation P copies an
aggregate's value to its rows. PᵀAP is the next level's matrix, and that level finds e in one of three ways:

- directly, if it is small or a forest;
- by two steps of this same iteration (a K-cycle), if it is much cheaper than the last level that iterates;
- otherwise by applying its own M⁻¹ once (a V-cycle).

The K-cycle keeps the count of iterations nearly flat on paths, trees and flat data. It also makes M⁻¹ depend on r,
which is why β has its flexible form.

References:
    Notay (2000), "Flexible conjugate gradients".
    Notay and Vassilevski (2008), "Recursive Krylov-based multigrid cycles".
"""

from collections.abc import Callable
from typing import Generic

import numpy as np

from graphssl.linalg.hierarchy import Level
from graphssl.linalg.steps import Array, SolverSteps

K_CYCLE_STEPS = 2
# A level iterates once it is this many times cheaper than the last that does. Its two steps then cost at most 2/5 of
# one step there, so the work of a cycle is a convergent series.
K_CYCLE_SAVING = 5
ROW_COST = 8  # in edges: about the number of times that an iteration reads or writes a row of a block


class ConjugateGradient(Generic[Array]):
    """The iteration's state on one level of n rows, and through `_coarser` on those below.

    To save passes over memory, the updates of x and r wait until the next direction is computed.

    Attributes:
        steps: The back end's operations on this level.
        r: (n + 1, width). Put b here; it becomes the residual.
        x: (n + 1, width), which receives the solution. The last row of each block stays zero.
    """

    def __init__(
        self, levels: list[Level], steps_for: Callable[[Level], SolverSteps[Array]], cost_above: float = np.inf
    ) -> None:
        """`levels` starts with this one, and `cost_above` is that of the nearest finer level that iterates."""
        level = levels[0]
        steps = steps_for(level)
        cost = level.matrix.n_entries + ROW_COST * len(level)
        self.steps: SolverSteps[Array] = steps
        self._iterates = K_CYCLE_SAVING * cost <= cost_above

        self._vectors: Array = steps.zeros(4, len(level) + 1)
        self.r: Array = self._vectors[0]
        self.x: Array = self._vectors[1]
        self._p: Array = self._vectors[2]
        self._q: Array = self._vectors[3]
        self._coefficients: Array = steps.zeros(2)  # α and β
        self._p_dot_q: Array = steps.double_zeros()

        self._coarser: ConjugateGradient[Array] | None = None
        self._coarse_r: Array
        if len(levels) > 1:
            self._coarser = ConjugateGradient(levels[1:], steps_for, cost if self._iterates else cost_above)
            self._coarse_r = self._coarser.r
        else:  # P is the identity if the level has an inverse; if not, there are no aggregates
            self._coarse_r = steps.zeros(len(level) + 1 if level.inverse else 1)
        self._coarse_q: Array = steps.zeros(len(self._coarse_r) - 1)

    def iterate(self, max_steps: int, relative: float, absolute: np.ndarray) -> tuple[int, np.ndarray]:
        """Solve for the b in `r` until the stopping rule holds, with an `absolute` tolerance per column.

        Returns:
            The number of steps taken; and (width,), each column's estimated error ‖z‖.
        """
        self._vectors[2:] = 0
        self._restart()
        for step in range(max_steps + 1):
            products = self._next_direction()
            error, size = np.sqrt(self.steps.to_host(products[1:]))
            is_unsolved = error > np.maximum(relative * size, absolute)
            if step == max_steps or not is_unsolved.any():
                break
            self._line_search(products[0])
        return step, error

    def spare_doubles(self) -> Array:
        """An (n, width) float64 block that is free to use between calls of `iterate`: the memory of p and q."""
        return self.steps.reuse_as_doubles(self._vectors[2:])

    def largest_error(self) -> float:
        """The largest entry of z, after an `iterate` that took no step and so left p = z."""
        return max(float(self._p.max()), -float(self._p.min()))

    def _restart(self) -> None:
        self.x[:] = 0
        self._coefficients[:] = 0
        self._p_dot_q[:] = 0

    def _next_direction(self) -> Array:
        """Apply the waiting updates of r and x, and compute z and p. Returns p·r, z·z and x·x, as (3, width)."""
        steps = self.steps
        q_dot_smoothed = steps.update_and_restrict(self._coefficients, self._q, self.r, self._coarse_q, self._coarse_r)
        correction = self._coarse_correction()
        if self._iterates:
            z_dot_q = q_dot_smoothed + steps.dot(correction[:-1], self._coarse_q)  # q·Sr + Pᵀq·e, without forming z
            self._coefficients[1] = steps.divide(z_dot_q, self._p_dot_q)
        return steps.prolong_and_update(self._coefficients, correction, self.r, self._p, self.x)

    def _line_search(self, p_dot_r: Array) -> None:
        """Compute q and α. A column that is solved exactly has p·q = 0, and stands still."""
        self._p_dot_q = self.steps.multiply(self._p, self._q)
        self._coefficients[0] = self.steps.divide(p_dot_r, self._p_dot_q)

    def _coarse_correction(self) -> Array:
        """e, (m + 1, width), for the restricted residual in `_coarse_r`."""
        if self._coarser:
            return self._coarser._cycle()
        if self.steps.level.inverse:  # the only level
            self._coarse_r[:-1] = self.steps.solve_directly(self._coarse_r[:-1])
        return self._coarse_r

    def _cycle(self) -> Array:
        """An approximate solution for the right-hand side in `r`, as the level above needs it."""
        if self.steps.level.inverse:
            self.x[:-1] = self.steps.solve_directly(self.r[:-1])
            return self.x
        if not self._iterates:
            self._next_direction()  # α and β stay zero on this level, so p = M⁻¹r
            return self._p
        self._restart()
        for _ in range(K_CYCLE_STEPS):
            self._line_search(self._next_direction()[0])
        self.x += self._coefficients[0] * self._p
        return self.x
