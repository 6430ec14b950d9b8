"""Weights that rebuild each row from its neighbours."""

import numpy as np
import scipy.sparse as sp

from graphssl.graphs.edges import entry_rows, with_values
from graphssl.graphs.points import Points
from graphssl.neighbors.pairs import pair_distances
from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_tasks, spans

MOST_NEIGHBORS = 32
RIDGE = 1e-3


def reconstruction(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """Minimise ‖x_i - Σ w_ij x_j‖² with w ≥ 0 and Σ w = 1 over each row's 32 nearest edges, then average both ends.

    Wang and Zhang (2008), "Label propagation through linear neighborhoods". The Gram matrix comes from
    distances alone, with a ridge of a thousandth of its trace.
    """
    space, shares = points.space, np.zeros(lengths.nnz)
    nearest_first = np.lexsort((lengths.data, entry_rows(lengths)))
    degrees = np.minimum(np.diff(lengths.indptr), MOST_NEIGHBORS)

    def weigh(rows: np.ndarray) -> None:
        degree = degrees[rows[0]]
        entries = nearest_first[lengths.indptr[rows, None] + np.arange(degree)]
        ends, (first, second) = lengths.indices[entries], np.triu_indices(degree, 1)
        between = pair_distances(space, ends[:, first].ravel(), ends[:, second].ravel()).reshape(len(rows), -1)
        gaps = np.zeros((len(rows), degree, degree))
        gaps[:, first, second] = gaps[:, second, first] = points.spatial(between).astype(float) ** 2
        own = points.spatial(lengths.data[entries]).astype(float) ** 2
        trace = own.sum(axis=1)[:, None, None]
        grams = (own[:, :, None] + own[:, None, :] - gaps) / (2 * np.where(trace > 0, trace, 1))
        # Distances that are not Euclidean can make the matrix indefinite.
        lift = 0 if space.metric in ("euclidean", "cosine") else np.maximum(-np.linalg.eigvalsh(grams)[:, :1, None], 0)
        solved = _nonnegative_solve(grams + (RIDGE + lift) * np.eye(degree))
        shares[entries] = solved / solved.sum(axis=1, keepdims=True)

    groups = [np.flatnonzero(degrees == degree) for degree in np.unique(degrees[degrees > 0])]
    run_tasks(weigh, [rows[span] for rows in groups for span in spans(len(rows), 512)])
    return np.asarray((shares + with_values(lengths, shares).T.tocsr().data) / 2)


@kernel
def _nonnegative_solve(grams: np.ndarray) -> np.ndarray:
    """Minimise ½vᵀGv - Σv over v ≥ 0 by coordinate descent; scaled to sum 1, v minimises vᵀGv on the simplex."""
    count, degree, _ = grams.shape
    solved, slope = np.zeros((count, degree)), np.empty(degree)
    for row in range(count):
        slope[:] = -1
        for _ in range(5000):
            largest = 0.0
            for i in range(degree):
                step = max(-solved[row, i], -slope[i] / grams[row, i, i])
                solved[row, i] += step
                largest = max(largest, abs(step) * grams[row, i, i])
                for j in range(degree):
                    slope[j] += step * grams[row, i, j]
            if largest < 1e-4:
                break
    return solved
