"""Our k-d tree beside SciPy's: the CPU time to build a tree and find every row's 15 neighbours, on one thread.

graphssl's time is the whole of `find_neighbors`, with its checks and its choice of units. SciPy gets the better of its
default tree and its quickest to build, and is queried in the tree's own order, which is faster than the data's.
"""

import time
from functools import partial

import numpy as np
from scipy.spatial import cKDTree

from graphssl import find_neighbors

K = 15
TRIES = 3
SHAPES = [(2000, 2), (100_000, 2), (100_000, 3), (50_000, 5), (20_000, 8)]


def uniform(rows, columns, rng):
    return rng.random((rows, columns))


def clustered(rows, columns, rng):
    return rng.normal(size=(rows, columns)) + 10 * rng.normal(size=(20, columns))[rng.integers(20, size=rows)]


def ours(X):
    return find_neighbors(X, K, n_jobs=1).distances


def scipys(X, **options):
    tree = cKDTree(X, **options)
    distances = np.empty((len(X), K + 1))
    distances[tree.indices] = tree.query(X[tree.indices], K + 1)[0]
    return distances[:, 1:]


def cpu_seconds(search, X):
    seconds = []
    for _ in range(TRIES):
        started = time.process_time()
        search(X)
        seconds.append(time.process_time() - started)
    return min(seconds)


def main():
    rng = np.random.default_rng(0)
    peers = [scipys, partial(scipys, balanced_tree=False, compact_nodes=False)]
    print("| Data | graphssl, s | cKDTree, s | Ratio |\n|---|---|---|---|")
    for rows, columns in SHAPES:
        for make in (uniform, clustered):
            X = make(rows, columns, rng)
            np.testing.assert_allclose(ours(X), scipys(X), rtol=1e-3, atol=1e-5)
            own = cpu_seconds(ours, X)
            peer = min(cpu_seconds(search, X) for search in peers)
            print(f"| {make.__name__}, {rows:,} × {columns} | {own:.3g} | {peer:.3g} | {peer / own:.1f}× |")


if __name__ == "__main__":
    main()
