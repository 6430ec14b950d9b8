"""Solves (L + diag(ground)) X = B, the form that every linear method takes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.linalg.cg import ConjugateGradient
from graphssl.linalg.hierarchy import build_levels
from graphssl.linalg.kernels import Operator
from graphssl.runtime.progress import report_progress
from graphssl.runtime.simd import aligned_zeros
from graphssl.runtime.threads import spans

WIDTHS = (4, 8, 16)
MAX_STEPS = 400
MAX_RESTARTS = 8
SINGLE_RANGE = 1e-9  # weights that span more than this are solved in float64
FAINT_ROUNDS = 7
FAINT_GAIN = 1e-5
FAINT_MARGIN = 30


@dataclass
class Convergence:
    """The worst column's iterations, and its preconditioned residual relative to the solution."""

    iterations: int = 0
    residual: float = 0.0
    converged: bool = True

    def worst(self, other: "Convergence") -> "Convergence":
        residual = max(self.residual, other.residual)
        return Convergence(max(self.iterations, other.iterations), residual, self.converged and other.converged)


class Answer(NamedTuple):
    x: np.ndarray
    convergence: Convergence
    faint: np.ndarray  # rows whose values all lie below the solver's error


class LaplacianSystem:
    """L + diag(ground) on the free rows; the others are held at zero.

    Every connected part must touch ground or a held row. Iterations run in float32, and their answer is
    checked and refined against the float64 residual.
    """

    def __init__(self, weights: sp.csr_matrix, ground: np.ndarray | float, is_free: np.ndarray) -> None:
        self._source = weights, np.broadcast_to(ground, is_free.shape), is_free
        heaviest = float(weights.data.max()) if weights.nnz else 1.0
        self.unit = 1.0 if 1e-3 < heaviest < 1e3 else heaviest
        is_narrow = weights.data.min(initial=heaviest) > SINGLE_RANGE * heaviest
        self._build(np.float32 if is_narrow and np.max(ground) * SINGLE_RANGE < heaviest else np.float64)

    def _build(self, dtype: type) -> None:
        weights, ground, is_free = self._source
        data = weights.data if self.unit == 1 else weights.data / np.float64(self.unit)
        bounds, columns = weights.indptr.astype(np.int64), weights.indices.astype(np.int32, copy=False)
        operator = Operator(
            bounds[:-1], bounds[1:], columns.view(np.uint32), data.astype(dtype, copy=False),
            (ground / self.unit).astype(dtype),
        )  # fmt: skip
        self.levels, self.order = build_levels(operator, is_free)
        self._place = np.full(len(is_free), -1)
        self._place[self.order] = np.arange(len(self.order))
        self._solvers: dict[int, ConjugateGradient] = {}

    def solve(self, rows: np.ndarray, values: np.ndarray, tol: float, *, fades: np.ndarray | None = None) -> Answer:
        """Solve for the B that holds `values` in the distinct `rows` and zeros elsewhere.

        Where the solution dies away with distance from those rows, pass as `fades` a mask of the rows that
        it reaches. The tolerance is then tightened until none is faint, down to some thirty powers of ten.
        """
        answer = self._solve(rows, values, tol, fades)
        if not answer.convergence.converged and self.levels[0].diagonal.dtype == np.float32:
            self._build(np.float64)
            answer = self._solve(rows, values, tol, fades)
        return answer

    def approximate(self, values: np.ndarray, steps: int) -> np.ndarray:
        """A few iterations for a dense B of 4, 8 or 16 columns: a preconditioner for another iteration."""
        solver, x = self._solver(values.shape[1]), np.zeros_like(values)
        scale = np.maximum(_norms(values), 1e-150)
        solver.r[:-1] = values[self.order] / scale
        solver.iterate(steps, 0, np.zeros(len(scale)))
        x[self.order] = solver.x[:-1] * (scale / self.unit)
        return x

    def _solver(self, width: int) -> ConjugateGradient:
        if width not in self._solvers:
            self._solvers[width] = ConjugateGradient(self.levels, width)
        return self._solvers[width]

    def _solve(self, rows: np.ndarray, values: np.ndarray, tol: float, fades: np.ndarray | None) -> Answer:
        x, convergence = np.zeros((len(self._place), values.shape[1])), Convergence()
        faint = np.empty(0, np.intp)
        if not len(self.order):
            return Answer(x, convergence, faint)
        places = self._place[rows]
        places, values = places[places >= 0], values[places >= 0] / np.float64(self.unit)
        for round_ in range(1 if fades is None else FAINT_ROUNDS):
            errors = []
            for block in spans(x.shape[1], WIDTHS[-1]):
                start = x[self.order, block] if round_ else None
                goal = tol * FAINT_GAIN**round_
                x[self.order, block], error, size, worst = self._refine(
                    start, places, values[:, block], goal, convergence
                )
                errors.append(worst)
                if not round_:
                    relative = error / np.where(size > 0, size, 1)
                    convergence.residual = float(np.max(relative, initial=convergence.residual))
                    report_progress(block.stop / x.shape[1])
            if fades is not None:
                faint = np.flatnonzero(
                    (np.sqrt(np.vecdot(x, x)) <= FAINT_MARGIN * max(errors)) & fades & (self._place >= 0)
                )
            if not len(faint):
                break
        convergence.converged = bool(convergence.residual <= tol)
        return Answer(x, convergence, faint)

    def _refine(
        self, start: np.ndarray | None, places: np.ndarray, values: np.ndarray, tol: float, convergence: Convergence
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """Solve one block; return it with each column's estimated error and norm, and the worst entry's error."""
        count = values.shape[1]
        width = padded_width(count)
        solver = self._solver(width)
        x, excess = aligned_zeros((2, len(self.order), width), float)
        if start is not None:
            x[:, :count] = start
        size, iterations = np.zeros(width), 0
        for restart in range(MAX_RESTARTS + 1):
            if restart or start is not None:
                solver.multiply(x, excess)
                size = _norms(x)
            excess[places, :count] -= values
            if tol < 1e-9:  # what rounding leaves on large rows would drown the residual of faint ones
                excess[np.abs(excess) <= 1e-15 * solver.level.diagonal[:, None] * np.abs(x)] = 0
            scale = np.maximum(_norms(excess), 1e-150)
            np.multiply(excess, -1 / scale, out=solver.r[:-1], casting="same_kind")
            # Aiming a little low spares a restart when the float32 residual has drifted.
            most = MAX_STEPS if restart < MAX_RESTARTS else 0
            steps, error = solver.iterate(most, max(0.7 * tol, 5e-7), tol * size / scale)
            if not steps:
                break
            iterations += steps
            x += np.multiply(solver.x[:-1], scale, out=excess)
        convergence.iterations = max(convergence.iterations, iterations)
        return x[:, :count], (error * scale)[:count], size[:count], solver.largest_error() * scale.max()


def padded_width(columns: int) -> int:
    return next(width for width in WIDTHS if width >= columns)


def _norms(block: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", block, block))
