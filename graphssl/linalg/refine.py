"""Solves one block of columns: iterations in the levels' own precision, refined against the float64 residual."""

from typing import Any, NamedTuple

import numpy as np

from graphssl.linalg.cg import ConjugateGradient
from graphssl.runtime.tensors import to_host

MAX_STEPS = 400
MAX_RESTARTS = 8


class Block(NamedTuple):
    """The right-hand side holds `values` at `places` and is zero elsewhere."""

    places: np.ndarray
    values: np.ndarray
    start: np.ndarray | None
    tol: float


class Solved(NamedTuple):
    x: np.ndarray
    residual: float  # the worst column's estimated error, relative to its norm
    largest_error: float  # of a single entry
    iterations: int


def solve_block(solver: ConjugateGradient, block: Block) -> Solved:
    steps, count, tol = solver.steps, block.values.shape[1], block.tol
    x, excess, ones = steps.zeros(len(steps.level), dtype=float), solver.spare_doubles(), np.ones(steps.width)
    places, values, iterations = steps.put(block.places), steps.put(block.values), 0

    def norms(squares: Any) -> np.ndarray:
        return np.sqrt(to_host(squares))

    size, scale = np.zeros(steps.width), np.full(steps.width, 1e-150)
    if block.start is not None:
        x[:, :count] = steps.put(block.start)
        size = norms(steps.blend(x, 0, x, ones))
    for restart in range(MAX_RESTARTS + 1):
        if restart or block.start is not None:
            steps.multiply(x, excess)
            excess[places, :count] -= values
            if tol < 1e-9:  # what rounding leaves on large rows would drown the residual of faint ones
                excess[abs(excess) <= 1e-15 * steps.put(steps.level.diagonal)[:, None] * abs(x)] = 0
            scale = np.maximum(norms(steps.blend(excess, 0, excess, ones)), 1e-150)
            steps.blend(solver.r, 0, excess, -1 / scale)
        else:
            scale[:count] += np.sqrt(np.einsum("ij,ij->j", block.values, block.values))
            solver.r[:] = 0
            solver.r[places, :count] = steps.put(block.values / scale[:count])
        # Aiming a little low spares a restart when the float32 residual has drifted.
        taken, error = solver.iterate(MAX_STEPS * (restart < MAX_RESTARTS), max(0.7 * tol, 5e-7), tol * size / scale)
        if not taken:
            break
        iterations, size = iterations + taken, norms(steps.blend(x, 1, solver.x, scale))
    residual = float(np.max(error * scale / np.where(size > 0, size, 1)))
    return Solved(to_host(x[:, :count]), residual, solver.largest_error() * scale.max(), iterations)
