"""Iterative refinement, which solves one block of columns to float64 accuracy with float32 iterations.

    r = b - Ax      in float64
    Ad = r / ‖r‖    by the conjugate gradient, in the levels' own precision
    x ← x + ‖r‖·d   in float64

The block is solved when the conjugate gradient finds nothing to do: ‖M⁻¹r‖ ≤ tol·‖x‖ in every column, for the true
residual r and not the one that the iteration updates.
"""

from typing import NamedTuple

import numpy as np

from graphssl.linalg.cg import ConjugateGradient
from graphssl.linalg.convergence import SMALLEST_NORM
from graphssl.linalg.steps import Array, SolverSteps

# A solve takes tens of steps. These limits only end one that has stalled, which is then reported as not converged.
MAX_STEPS = 400
MAX_REFINEMENTS = 8
TOLERANCE_MARGIN = 0.7  # aiming a little low spares a refinement when the float32 residual has drifted
SINGLE_TOLERANCE = 5e-7  # four times float32's epsilon: the most that one run of the iteration can gain
TIGHT_TOLERANCE = 1e-9  # below this, the rounding of a row's residual may matter
RESIDUAL_ROUNDING = 1e-15  # a few times float64's epsilon


class Block(NamedTuple):
    """Up to 16 columns of a system, with rows in the order of the finest level."""

    places: np.ndarray  # (l,) the rows where b is not zero
    values: np.ndarray  # (l, c) b on those rows
    start: np.ndarray | None  # (n, c) a first x
    tol: float


class Accuracy(NamedTuple):
    """How well a block was solved."""

    residual: float  # the worst column's ‖M⁻¹r‖ / ‖x‖
    largest_error: float  # the estimated error of the worst single entry
    iterations: int


def solve_block(solver: ConjugateGradient[Array], block: Block) -> tuple[np.ndarray, Accuracy]:
    """Returns x, (n, c) in float64, and its accuracy."""
    steps = solver.steps
    columns = block.values.shape[1]
    relative = max(TOLERANCE_MARGIN * block.tol, SINGLE_TOLERANCE)
    x = steps.double_zeros(len(steps.level))
    if block.start is None:
        x_norms = np.zeros(steps.width)
        r_norms = _load_right_hand_side(solver, block)
    else:
        x[:, :columns] = steps.from_host(block.start)
        x_norms = _norms(steps, x)
        r_norms = _load_residual(solver, block, x)

    iterations = 0
    for refinement in range(MAX_REFINEMENTS + 1):
        max_steps = MAX_STEPS if refinement < MAX_REFINEMENTS else 0  # the last pass only measures
        taken, errors = solver.iterate(max_steps, relative, block.tol * x_norms / r_norms)
        if not taken:
            break
        iterations += taken
        x_norms = np.sqrt(steps.to_host(steps.scale_and_add(x, 1, solver.x, r_norms)))
        r_norms = _load_residual(solver, block, x)

    residual = float(np.max(errors * r_norms / np.where(x_norms > 0, x_norms, 1)))
    largest_error = solver.largest_error() * r_norms.max()
    return steps.to_host(x[:, :columns]), Accuracy(residual, largest_error, iterations)


def _load_right_hand_side(solver: ConjugateGradient[Array], block: Block) -> np.ndarray:
    """Put b / ‖b‖, the residual of x = 0, in `solver.r`. Returns ‖b‖, (width,)."""
    steps = solver.steps
    columns = block.values.shape[1]
    norms = np.full(steps.width, SMALLEST_NORM)
    norms[:columns] += np.sqrt(np.einsum("ij,ij->j", block.values, block.values))
    solver.r[:] = 0
    solver.r[steps.from_host(block.places), :columns] = steps.from_host(block.values / norms[:columns])
    return norms


def _load_residual(solver: ConjugateGradient[Array], block: Block, x: Array) -> np.ndarray:
    """Put r / ‖r‖ in `solver.r`, where r = b - Ax. Returns ‖r‖, (width,)."""
    steps = solver.steps
    minus_r = solver.spare_doubles()
    steps.multiply(x, minus_r)
    minus_r[steps.from_host(block.places), : block.values.shape[1]] -= steps.from_host(block.values)
    if block.tol < TIGHT_TOLERANCE:
        # What rounding leaves on the rows with large values would drown the residual of those with small ones.
        rounding = RESIDUAL_ROUNDING * steps.from_host(steps.level.diagonal)[:, None] * abs(x)
        minus_r[abs(minus_r) <= rounding] = 0
    norms = np.maximum(_norms(steps, minus_r), SMALLEST_NORM)
    steps.scale_and_add(solver.r, 0, minus_r, -1 / norms)
    return norms


def _norms(steps: SolverSteps[Array], values: Array) -> np.ndarray:
    """The norm of each column of a float64 block."""
    squares = steps.scale_and_add(values, 0, values, np.ones(steps.width))
    return np.sqrt(steps.to_host(squares))
