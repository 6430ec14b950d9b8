"""Our linear solvers and Anderson iteration beside SciPy's, on generated graphs, in CPU seconds on one thread.

python benchmarks/plumbing_solvers.py [ROWS]
"""

import sys
import time
from unittest.mock import patch

import numpy as np
import scipy.sparse as sp
from harness import header, row
from scipy.optimize import NoConvergence, anderson
from scipy.sparse.csgraph import laplacian, minimum_spanning_tree
from scipy.sparse.linalg import cg, splu

import graphssl
from graphssl.linalg import Convergence, LaplacianSystem
from graphssl.linalg.anderson import DEPTH
from graphssl.linalg.convergence import SMALLEST_NORM
from graphssl.runtime.threads import use_threads

CLASSES = 10
TOL = 1e-6


def cpu_seconds(call):
    """The second of two runs, since the first may compile; and its answer."""
    call()
    started = time.process_time()
    answer = call()
    return time.process_time() - started, answer


def report(job, ours, name, peer):
    our_seconds, our_answer = cpu_seconds(ours)
    peer_seconds, peer_answer = cpu_seconds(peer)
    difference = float(np.abs(our_answer - peer_answer).max())
    row(job, our_seconds, name, peer_seconds, difference, f"{peer_seconds / our_seconds:.1f}×")


def compare_solves(job, weights, peers):
    """The harmonic function of five labels in each class."""
    weights = weights.astype(float).tocsr()
    size = weights.shape[0]
    is_free = np.arange(size) >= 5 * CLASSES
    sources = weights[:, ~is_free] @ np.tile(np.eye(CLASSES), (5, 1))
    matrix = laplacian(weights).tocsr()[is_free][:, is_free]

    def ours():
        return LaplacianSystem(weights, 0, is_free).solve(np.arange(size), sources, TOL).x[is_free]

    def factored():
        return splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(sources[is_free])

    def iterated():
        jacobi = sp.diags(1 / matrix.diagonal())
        return np.column_stack([cg(matrix, column, rtol=TOL, M=jacobi)[0] for column in sources[is_free].T])

    for name in peers:
        report(job, ours, name, {"splu": factored, "cg": iterated}[name])


def scipy_fixed_point(step, x, tol, max_steps):
    """`find_fixed_point` by SciPy, with the same stopping rule."""
    norms = np.ones(x.shape[1])

    def tracked_step(x):
        norms[:] = np.maximum(np.linalg.norm(x, axis=0), SMALLEST_NORM)
        return step(x)

    def worst_column(steps):
        return (np.linalg.norm(steps.reshape(x.shape), axis=0) / norms).max()

    options = {"alpha": 1, "M": DEPTH, "line_search": None}
    try:
        x[:] = anderson(tracked_step, x, f_tol=tol, tol_norm=worst_column, maxiter=max_steps, **options)
    except NoConvergence:
        print(f"(optimize.anderson did not converge in {max_steps} steps)")
    return Convergence()


def compare_anderson(job, graph):
    y = np.full(len(graph), -1)
    y[:CLASSES] = np.arange(CLASSES)

    def ours():
        return graphssl.propagate(graph, y, method="p-laplace").scores

    def peer():
        with patch("graphssl.methods.p_laplace.find_fixed_point", scipy_fixed_point):
            return ours()

    report(job, ours, "optimize.anderson", peer)


def main():
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000
    rng = np.random.default_rng(0)
    header("Job", "graphssl", "Peer", "Peer", "Largest difference", "Peer / graphssl")
    with use_threads(1):
        plane = graphssl.build_graph(rng.random((rows, 2)), "knn", features="raw", connect=True)
        cloud = graphssl.build_graph(rng.random((rows, 6)), "knn", features="raw", connect=True)
        tree = minimum_spanning_tree(plane.lengths)
        compare_solves("harmonic, 2-D", plane.weights, ["splu", "cg"])
        compare_solves("harmonic, 6-D", cloud.weights, ["cg"])
        compare_solves("harmonic, a tree", tree + tree.T, ["splu"])
        wide_tree = tree.copy()
        wide_tree.data = 10 ** rng.uniform(-7, 7, tree.nnz)
        compare_solves("harmonic, a tree with weights over 14 orders", wide_tree + wide_tree.T, ["splu"])
        compare_anderson("p-laplace, 2-D", plane)
        small_plane = graphssl.build_graph(rng.random((rows // 4, 2)), "knn", features="raw", connect=True)
        compare_anderson("p-laplace, 2-D, a quarter of the rows", small_plane)


if __name__ == "__main__":
    main()
