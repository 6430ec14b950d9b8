"""Our graph routines beside SciPy's and NumPy's, on generated kNN graphs: CPU time on one thread.

A routine of ours earns its place only while it is clearly ahead.

    python benchmarks/plumbing_graphs.py [ROWS ...]
"""

import sys
import time
from functools import partial

import numpy as np
import scipy.sparse as sp
from harness import header, row
from scipy.sparse import csgraph

from graphssl import find_neighbors
from graphssl.graphs.components import connected_components, merge_components
from graphssl.graphs.edges import Edges, ascending
from graphssl.graphs.paths import nearest_sources
from graphssl.graphs.stats import _breadth_first
from graphssl.runtime.threads import use_threads

REPEATS = 5
NEIGHBORS = 10


def cpu_milliseconds(call):
    call()  # compiles
    times = []
    for _ in range(REPEATS):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return 1000 * min(times)


def cases(n_rows):
    """(job, ours, the library's) for a kNN graph of points in three dimensions."""
    rng = np.random.default_rng(0)
    edges = Edges.from_lists(find_neighbors(rng.normal(size=(n_rows, 3)), NEIGHBORS))
    lengths = edges.to_matrix(n_rows)
    doubles = lengths.astype(float)  # SciPy's own type, so that it is not charged for converting

    def directed():
        return sp.csr_matrix((edges.lengths, (edges.heads, edges.tails)), (n_rows, n_rows))

    def symmetrised():
        matrix = directed()
        return matrix.maximum(matrix.T)

    one_way = directed().astype(float)
    # The matrix is symmetric, so SciPy's directed routines apply, and they spare it a transpose.
    for n_sources in (100, n_rows * 9 // 10):  # as for `geodesic`, and for rows whose scores underflow
        sources = rng.choice(n_rows, n_sources, replace=False)
        yield (
            f"Dijkstra from {n_sources:,} sources",
            partial(nearest_sources, lengths, sources),
            partial(csgraph.dijkstra, doubles, indices=sources, min_only=True, return_predecessors=True),
        )
    yield (
        "connected components",
        lambda: connected_components(lengths),
        lambda: csgraph.connected_components(doubles, connection="strong"),
    )
    yield (
        "spanning forest",
        lambda: merge_components(np.arange(n_rows, dtype=np.int32), edges),
        lambda: csgraph.minimum_spanning_tree(one_way),
    )
    yield (
        "hops from one source",
        lambda: _breadth_first(lengths.indptr, lengths.indices, 0),
        lambda: csgraph.dijkstra(doubles, indices=0, unweighted=True),
    )
    # Not the same work: SciPy's drops the zero lengths between copies, and runs on one thread only.
    yield "symmetric matrix from edges", lambda: edges.to_matrix(n_rows), symmetrised
    yield "stable sort of lengths", lambda: ascending(edges.lengths), lambda: np.argsort(edges.lengths, kind="stable")


if __name__ == "__main__":
    header("Rows", "Job", "Ours, ms", "SciPy or NumPy, ms", "Ratio")
    with use_threads(1):
        for n_rows in map(int, sys.argv[1:] or (10_000, 200_000)):
            for job, ours, library in cases(n_rows):
                our_time = cpu_milliseconds(ours)
                library_time = cpu_milliseconds(library)
                row(f"{n_rows:,}", job, our_time, library_time, library_time / our_time)
