"""Solves (L + diag(ground)) X = B, the form that every linear method takes."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.linalg.blocks import WIDTHS, BlockSolver, solve_alone
from graphssl.linalg.direct import dense_solver
from graphssl.linalg.hierarchy import build_levels
from graphssl.linalg.kernels import Operator
from graphssl.linalg.refine import Block
from graphssl.runtime.placement import placement
from graphssl.runtime.threads import in_spans, run_tasks, spans

DIRECT_ROWS = 420
DOUBLE_SCORES = 2**25  # more are kept in float32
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
    underflowed: np.ndarray  # rows whose values all lie below the solver's error


class LaplacianSystem:
    """L + diag(ground) on the free rows; the others are held at zero, and their edges multiplied by `strengths`.

    Every connected part must touch ground or a held row. A small system is factored; `iterates` makes its
    levels all the same.
    """

    def __init__(
        self,
        weights: sp.csr_matrix,
        ground: np.ndarray | float,
        is_free: np.ndarray,
        strengths: np.ndarray | None = None,
        *,
        iterates: bool = False,
    ) -> None:
        self._source = weights, np.broadcast_to(ground, is_free.shape), is_free, strengths
        self.size, self._direct = len(is_free), None
        if self.size <= DIRECT_ROWS and is_free.any() and placement().device is None:
            rows = weights.toarray()[is_free].astype(float, copy=False)
            rows = rows if strengths is None else rows * strengths
            held = rows @ ~is_free
            self._direct = dense_solver(rows if is_free.all() else rows[:, is_free], self._source[1][is_free] + held)
        if not self._direct or iterates:
            self._build(may_be_single=True)

    def _build(self, may_be_single: bool) -> None:
        weights, ground, is_free, strengths = self._source
        data, columns = weights.data, weights.indices.astype(np.int32, copy=False)
        heaviest = float(data.max()) if len(data) else 1.0
        self.unit = 1.0 if 1e-3 < heaviest < 1e3 else 2.0 ** np.frexp(heaviest)[1]
        weakest, strongest = (1, 1) if strengths is None else (float(strengths.min()), float(strengths.max()))
        is_narrow = weakest * data.min(initial=heaviest) > SINGLE_RANGE * heaviest
        is_narrow &= max(np.max(ground), strongest * heaviest) * SINGLE_RANGE < heaviest
        dtype, bounds = np.float32 if may_be_single and is_narrow else np.float64, weights.indptr.astype(np.int64)

        def scaled(span: slice) -> np.ndarray:
            values = weights.data[span] if self.unit == 1 else weights.data[span] / np.float64(self.unit)
            return np.asarray(values if strengths is None else values * strengths.take(columns[span]))

        if self.unit != 1 or data.dtype != dtype or strengths is not None:
            data = in_spans(scaled, len(data), dtype)
        operator = Operator(bounds[:-1], bounds[1:], columns.view(np.uint32), data, (ground / self.unit).astype(dtype))
        self.levels, self.order = build_levels(operator, is_free)
        self._place = np.full(len(is_free), -1, np.int32)
        self._place[self.order] = np.arange(len(self.order), dtype=np.int32)
        self._blocks = BlockSolver(self.levels, self.order)

    def solve(self, rows: np.ndarray, values: Any, tol: float, *, fades: np.ndarray | None = None) -> Answer:
        """Solve for the B that holds `values` (dense or CSC) in the distinct `rows` and zeros elsewhere.

        Where the solution dies away with distance from those rows, pass as `fades` a mask of the rows that
        it reaches. The tolerance is then tightened until none is faint, down to some thirty powers of ten.
        """
        if self._direct:
            return self._solve_directly(rows, values, fades)
        answer = self._solve(rows, values, tol, fades)
        if not answer.convergence.converged and self.levels[0].diagonal.dtype == np.float32:
            self._build(may_be_single=False)
            answer = self._solve(rows, values, tol, fades)
        return answer

    def approximate(self, values: np.ndarray, steps: int) -> np.ndarray:
        """A few iterations for a dense B of 4, 8 or 16 columns: a preconditioner for another iteration."""
        (solver, idle), x = self._blocks.borrow(values.shape[1]), np.zeros_like(values)
        scale = np.maximum(np.sqrt(np.einsum("ij,ij->j", values, values)), 1e-150)
        solver.r[:-1] = values[self.order] / scale
        solver.iterate(steps, 0, np.zeros(len(scale)))
        x[self.order] = solver.x[:-1] * (scale / self.unit)
        idle.append(solver)
        return x

    def inverse_among(self, rows: np.ndarray, tol: float, most_rows: int) -> np.ndarray:
        """The inverse's block on `rows`, from the finest level that has at most `most_rows`."""
        if self._direct:
            return self.solve(rows, np.eye(len(rows)), tol).x[rows]
        levels, places = self.levels, self._place[rows]
        while len(levels[0]) > most_rows and len(levels) > 1:
            places = np.where(places >= 0, levels[0].parents[places].astype(np.int32), -1)
            levels = levels[1:]
            places[places == len(levels[0])] = -1
        held = np.unique(places[places >= 0])
        inverse = np.zeros((len(held) + 1,) * 2)

        def solve(part: slice) -> None:
            block = Block(held[part], np.eye(len(held[part])), None, tol)
            inverse[:-1, part] = solve_alone(levels, block).x[held] / self.unit

        run_tasks(solve, spans(len(held), WIDTHS[-1]))
        places = np.where(places >= 0, np.searchsorted(held, places), -1)
        return inverse[np.ix_(places, places)]

    def _solve_directly(self, rows: np.ndarray, values: Any, fades: np.ndarray | None) -> Answer:
        assert self._direct
        x, is_free = np.zeros((self.size, values.shape[1])), self._source[2]
        x[rows] = values.toarray() if sp.issparse(values) else values
        x[is_free], x[~is_free] = self._direct(x[is_free]), 0
        is_faint = False if fades is None else fades & is_free & (np.abs(x).max(axis=1) < 1e-290)
        return Answer(x, Convergence(iterations=1), np.flatnonzero(is_faint))

    def _solve(self, rows: np.ndarray, values: Any, tol: float, fades: np.ndarray | None) -> Answer:
        x = np.zeros((len(self._place), values.shape[1]), score_type(len(self._place), values.shape[1]))
        convergence, faint = Convergence(), np.empty(0, np.intp)
        if not len(self.order):
            return Answer(x, convergence, faint)
        places = self._place[rows]
        is_kept = slice(None) if places.min(initial=0) >= 0 else places >= 0

        def block(columns: slice, round_: int) -> Block:
            part = values[:, columns].toarray() if sp.issparse(values) else values[:, columns]
            start = x[self.order, columns].astype(float, copy=False) if round_ else None
            return Block(places[is_kept], part[is_kept] / np.float64(self.unit), start, tol * FAINT_GAIN**round_)

        for round_ in range(1 if fades is None else FAINT_ROUNDS):
            residuals, errors, iterations = zip(*self._blocks.fill(x, partial(block, round_=round_)), strict=True)
            convergence.iterations = max(convergence.iterations, *iterations)
            if not round_:
                convergence.residual = float(np.max(residuals))
            if fades is not None:
                sizes = np.sqrt(np.einsum("ij,ij->i", x, x, dtype=float))
                faint = np.flatnonzero((sizes <= FAINT_MARGIN * max(errors)) & fades & (self._place >= 0))
            if not len(faint):
                break
        convergence.converged = bool(convergence.residual <= tol)
        return Answer(x, convergence, faint)


def score_type(rows: int, columns: int) -> type:
    return np.float32 if rows * columns > DOUBLE_SCORES else np.float64
