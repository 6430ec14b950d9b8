"""Our eigensolver beside SciPy's, on generated graphs, in CPU seconds on one thread.

Each peer gets the loosest of several tolerances at which it is as accurate as ours is required to be: every residual
‖Nu - λu‖, and every eigenvalue's error, within a thousandth of the highest value. `lobpcg` is given our multigrid as
its preconditioner. A dash means that it missed that accuracy, or would take too long.

    python benchmarks/plumbing_eigen.py [ROWS]

The default of 10,000 rows takes under a minute. With 50,000, the peers take several.
"""

import sys
import time
import warnings

import numpy as np
import scipy.sparse as sp
from harness import header, row
from scipy.sparse.linalg import eigsh, lobpcg

import graphssl
from graphssl.linalg import LaplacianSystem
from graphssl.linalg.eigen import low_eigenpairs
from graphssl.linalg.eigen.davidson import SHIFT, SOLVE_TOLERANCE
from graphssl.linalg.eigen.problem import TOLERANCE, Eigenproblem
from graphssl.runtime.threads import use_threads

COUNTS = (20, 50)  # the default of `siis` for ten classes, and of `eigenmaps` for 100 labels
MOST_FACTORED_DIMENSIONS = 3  # in more, the sparse factors fill in and take minutes
LOBPCG_STEPS = 40  # ends a run that has stalled; by then it has lost in any case


def normalised_laplacian(problem):
    return sp.identity(len(problem), format="csr") - problem.normalised_weights()


def ours(problem, count, _):
    values, vectors, _ = low_eigenpairs(problem.weights, count, 0)
    return values, vectors * problem.roots[:, None]


def lanczos(problem, count, tol):
    values, vectors = eigsh(problem.normalised_weights(), count, which="LA", tol=tol, v0=start(problem, 1)[:, 0])
    return 1 - values[::-1], vectors[:, ::-1]


def shift_invert(problem, count, tol):
    return eigsh(normalised_laplacian(problem).tocsc(), count, sigma=-SHIFT, tol=tol, v0=start(problem, 1)[:, 0])


def preconditioned_lobpcg(problem, count, tol):
    system = LaplacianSystem(problem.weights, SHIFT * problem.degrees, np.ones(len(problem), bool))
    roots = problem.roots[:, None]
    null_vector = problem.null_vector[:, None]

    def precondition(block):
        block = block - null_vector @ (null_vector.T @ block)
        return roots * system.solve(np.arange(len(problem)), roots * block, SOLVE_TOLERANCE).x

    matrix = normalised_laplacian(problem)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its accuracy is judged below
        values, vectors = lobpcg(
            matrix,
            start(problem, count - 1),
            M=precondition,
            Y=null_vector,
            tol=tol,
            largest=False,
            maxiter=LOBPCG_STEPS,
        )
    return np.append(0, values), np.hstack([null_vector, vectors])


def start(problem, columns):
    return np.random.default_rng(0).normal(size=(len(problem), columns))


def seconds_at_equal_accuracy(solver, problem, reference, tolerances):
    """CPU seconds at the first tolerance that is accurate enough; infinity if none is."""
    for tol in tolerances:
        started = time.process_time()
        values, vectors = solver(problem, len(reference), tol)
        seconds = time.process_time() - started
        residuals = np.linalg.norm(normalised_laplacian(problem) @ vectors - vectors * values, axis=0)
        error = max(residuals.max(), np.abs(np.sort(values) - reference).max())
        if error <= 1.1 * TOLERANCE * reference[-1]:  # ours measures against the next value, which is a little higher
            return seconds
    return np.inf


def compare(rows, dimensions, count):
    points = np.random.default_rng(0).random((rows, dimensions))
    problem = Eigenproblem(graphssl.build_graph(points, "knn", features="raw", connect=True).weights)
    reference = low_eigenpairs(problem.weights, count + 10, 1).values[:count]  # this also warms the kernels
    target = TOLERANCE * reference[-1]
    times = [
        seconds_at_equal_accuracy(ours, problem, reference, [None]),
        seconds_at_equal_accuracy(lanczos, problem, reference, [10 * target, target, target / 10]),
        np.inf,
        seconds_at_equal_accuracy(preconditioned_lobpcg, problem, reference, [target, target / 10]),
    ]
    if dimensions <= MOST_FACTORED_DIMENSIONS:
        times[2] = seconds_at_equal_accuracy(shift_invert, problem, reference, [1e-2, 1e-4, 1e-6, 1e-8])
    cells = [seconds if np.isfinite(seconds) else "-" for seconds in times]
    row(f"{rows:,} × {dimensions}", count, *cells, f"{min(times[1:]) / times[0]:.1f}×")


def main():
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000
    header("kNN graph", "Vectors", "graphssl", "eigsh", "eigsh, shift-invert", "lobpcg", "Best peer / graphssl")
    with use_threads(1):
        for dimensions in (2, 3, 6):
            for count in COUNTS:
                compare(rows, dimensions, count)


if __name__ == "__main__":
    main()
