"""Our multigrid beside PyAMG's smoothed aggregation, both with CG, on ten right-hand sides of the harmonic system.

Set-up is included. Both aim for about 1e-4 of the solution; the last column is the largest distance between their two
answers to one right-hand side, as a share of its norm.
"""

from functools import partial

import datasets
import numpy as np
import pyamg
from harness import arguments, best_time, header, row
from scipy.sparse import csgraph

import graphssl
from graphssl.linalg import LaplacianSystem
from graphssl.runtime.threads import use_threads

SIZES = (10**4, 10**5, 10**6)
TIMED_SIZE = 10**5  # PyAMG goes no further, since it would take minutes
HELD_ROWS = 10
TOLERANCE = 1e-4
PYAMG_TOLERANCE = 1e-5  # of the residual, which understates the error
PYAMG_ITERATIONS = 500
AGREEMENT = 1e-2  # a hundred times the aim: beyond it, one of the two has not solved the system


def points_2d(folder, size):
    return graphssl.build_graph(np.random.default_rng(0).random((size, 2)), connect=True)


def shifted_mnist(folder, size):
    return graphssl.build_graph(datasets.shifted_mnist(folder, size, 32)[0], connect=True)


def band(folder, size):
    return graphssl.build_graph(np.arange(size)[:, None], k=4)


def tree(folder, size):
    children = np.arange(1, size)
    return graphssl.Graph.from_edges(np.column_stack([children, np.random.default_rng(0).integers(children)]))


def path(folder, size):
    return graphssl.Graph.from_edges(np.column_stack([np.arange(1, size), np.arange(size - 1)]))


GRAPHS = {"2-d": points_2d, "shifted-mnist": shifted_mnist, "band": band, "tree": tree, "path": path}


def solve_ours(weights, is_free, B):
    """The solution on the free rows, and the number of iterations."""
    border = np.flatnonzero(B.any(axis=1))
    with use_threads(None):
        answer = LaplacianSystem(weights, 0, is_free).solve(border, B[border], TOLERANCE)
    return answer.x[is_free], answer.convergence.iterations


def solve_pyamg(weights, is_free, B):
    # Degrees that are summed in float32 can fall short of their edges, which makes the matrix indefinite.
    laplacian = csgraph.laplacian(weights.astype(np.float64)).tocsr()
    levels = pyamg.smoothed_aggregation_solver(laplacian[is_free][:, is_free])
    columns = []
    iterations = 0
    for b in B[is_free].T.astype(np.float64):
        residuals = []
        columns.append(levels.solve(b, tol=PYAMG_TOLERANCE, maxiter=PYAMG_ITERATIONS, accel="cg", residuals=residuals))
        iterations = max(iterations, len(residuals) - 1)
    return np.column_stack(columns), iterations


def measure(folder, name):
    our_iterations = []
    their_iterations = []
    gap = 0.0
    for size in SIZES:
        weights = GRAPHS[name](folder, size).weights
        held = np.random.default_rng(0).choice(size, HELD_ROWS, replace=False)
        is_free = ~np.isin(np.arange(size), held)
        system = (weights, is_free, weights[:, held].toarray())
        seconds, (ours, iterations) = best_time(partial(solve_ours, *system), 2, 3)
        our_iterations.append(str(iterations))
        if size > TIMED_SIZE:
            continue
        their_seconds, (theirs, iterations) = best_time(partial(solve_pyamg, *system), 2, 3)
        their_iterations.append(str(iterations))
        our_seconds = seconds
        gap = max(gap, np.max(np.linalg.norm(ours - theirs, axis=0) / np.linalg.norm(theirs, axis=0)))
    verdict = f"{gap:.0e}" if gap <= AGREEMENT else f"**{gap:.0e}, they disagree**"
    row(name, ", ".join(our_iterations), our_seconds, ", ".join(their_iterations), their_seconds, verdict)


def main():
    args = arguments(__doc__, GRAPHS)
    ours = ("Iterations at 10⁴, 10⁵, 10⁶ rows", "At 10⁵ rows, s")
    header("Graph", *ours, "PyAMG's iterations at 10⁴, 10⁵", "At 10⁵, s", "Answers differ by")
    for name in args.cases:
        measure(args.data, name)


if __name__ == "__main__":
    main()
