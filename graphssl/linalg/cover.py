"""The bipartite double cover, which turns two-step and signed systems into plain Laplacian ones."""

import numpy as np
import scipy.sparse as sp


def double_cover(weights: sp.csr_matrix) -> sp.csr_matrix:
    """[[0, W], [W, 0]]: two copies of the rows, with every edge running between the copies."""
    count, starts = weights.shape[0], weights.indptr.astype(np.int64)
    parts = (
        np.tile(weights.data, 2),
        np.r_[weights.indices + count, weights.indices],
        np.r_[starts, starts[1:] + weights.nnz],
    )
    return sp.csr_matrix(parts, shape=(2 * count, 2 * count))
