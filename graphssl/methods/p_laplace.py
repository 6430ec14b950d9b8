"""The game-theoretic p-Laplacian."""

from typing import ClassVar

import numpy as np

from graphssl.errors import check_number
from graphssl.graphs.edges import with_values
from graphssl.linalg import Convergence, LaplacianSystem
from graphssl.linalg.anderson import find_fixed_point
from graphssl.linalg.blocks import WIDTHS, padded_width
from graphssl.methods.method import EVERYTHING, LABEL_WEIGHTS, LinearMethod, Problem, Solution
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import Lanes, aligned_zeros, lanes, load, maximum, minimum, store, zeros
from graphssl.runtime.threads import spans

OVER_RELAXATION = 1.4
MAX_SWEEPS = 100
MAX_STEPS = 2000


class PLaplace(LinearMethod, name="p-laplace"):
    """Each unlabelled row is (its neighbours' weighted mean + (p - 2) × the midpoint of their extremes) / (p - 1).

    p = 2 is `harmonic`; a larger p keeps the scores from going flat when labels are few. Flores, Calder and
    Lerman (2022), "Analysis and algorithms for ℓp-based semi-supervised learning on graphs".
    """

    supports: ClassVar[frozenset[str]] = EVERYTHING - {LABEL_WEIGHTS}

    p: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("p", self.p, 2, ends="[)")

    def solve(self, problem: Problem) -> Solution:
        graph, tol = problem.graph, self.tolerance(problem)
        is_free = problem.is_reached & ~problem.is_labelled
        free, share = np.flatnonzero(is_free), 1 / (self.p - 1)
        steps = (graph.weights.data / np.repeat(graph.degrees, np.diff(graph.weights.indptr))).astype(np.float32)
        walk = graph.weights.indptr, graph.weights.indices.astype(np.uint32), steps, free, share
        solution = Solution(np.zeros((len(graph), problem.targets.shape[1])))
        for block in spans(solution.scores.shape[1], WIDTHS[-1]):
            used = block.stop - block.start
            u = aligned_zeros((len(graph), padded_width(used)), np.float32)
            u[free, :used], u[problem.rows, :used] = problem.targets[:, block].mean(axis=0), problem.targets[:, block]
            convergence = _sweep(walk, u, tol)
            if not convergence.converged:
                u = u.astype(float)
                convergence = _accelerate(walk, u, problem, tol)
            solution.scores[:, block], solution.convergence = u[:, :used], solution.convergence.worst(convergence)
        solution.scores[problem.rows] = problem.targets
        return solution


def _sweep(walk: tuple, u: np.ndarray, tol: float) -> Convergence:
    """Gauss-Seidel sweeps, which are quickest where every row is a few edges from a label."""
    sums, changes = np.empty((2, u.shape[1]), u.dtype), []
    for sweep in range(1, MAX_SWEEPS):
        _relax(*walk, OVER_RELAXATION, 1, u, u, sums, lanes(u.shape[1]))
        changes.append(float(np.sqrt(sums[0] / np.maximum(sums[1], 1e-30)).max()))
        rate = (changes[-1] / changes[-4]) ** (1 / 3) if sweep > 3 else float(changes[-1] > 0)
        if changes[-1] * rate <= tol * (1 - rate):  # what a geometric series still has to go
            return Convergence(sweep, changes[-1] * rate / (1 - rate))
    return Convergence(converged=False)


def _accelerate(walk: tuple, u: np.ndarray, problem: Problem, tol: float) -> Convergence:
    """Where labels have far to travel, a multigrid solve of a linear likeness spreads each correction."""
    graph, share = problem.graph, walk[-1]
    counts = np.diff(graph.weights.indptr)
    scale = graph.weights.data.mean(dtype=float)
    likeness = with_values(graph.weights, share * graph.weights.data / scale + (1 - share))
    system = LaplacianSystem(likeness, 0, problem.is_reached & ~problem.is_labelled, iterates=True)
    degrees = (share * graph.degrees / scale + (1 - share) * counts)[:, None]
    residual, sums = np.zeros_like(u), np.empty((2, u.shape[1]))

    def step(u: np.ndarray) -> np.ndarray:
        _relax(*walk, 1.0, 0, u, residual, sums, lanes(u.shape[1]))
        return 0.3 * system.approximate(degrees * residual, 3)

    return find_fixed_point(step, u, tol, MAX_STEPS)


@kernel
def _relax(
    starts: np.ndarray, columns: np.ndarray, steps: np.ndarray, free: np.ndarray, share: float,
    gain: float, keep: int, u: np.ndarray, out: np.ndarray, sums: np.ndarray, width: Lanes,
) -> None:  # fmt: skip
    """out = keep·u + gain·(the row's equation's shortfall); sums gets the squares of the shortfall and of u."""
    change = size = zeros(u, width)
    for row in free:
        own, mean = load(u, row, 0, width), zeros(u, width)
        low = high = load(u, columns[starts[row]], 0, width) - own
        for edge in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            gap = load(u, columns[edge], 0, width) - own
            mean, low, high = mean + gap * steps[edge], minimum(low, gap), maximum(high, gap)
        move = (mean * share + (low + high) * ((1 - share) / 2)) * gain
        store(out, row, 0, own * keep + move)
        change, size = change + move * move, size + own * own
    store(sums, 0, 0, change)
    store(sums, 1, 0, size)
