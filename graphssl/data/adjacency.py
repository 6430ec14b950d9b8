"""Checks on the weights of a graph that the caller made."""

from collections.abc import Callable

import numpy as np
import numpy.typing as npt
import scipy.sparse as sp

from graphssl.data.matrix import MAX_ROWS, check_sparse_indices
from graphssl.errors import InputError, check_count


def check_weights(weights: npt.ArrayLike | sp.spmatrix) -> tuple[sp.csr_matrix, list[str]]:
    """A symmetric, canonical copy without loops or stored zeros, and remarks on what had to change."""
    matrix = _as_square_csr(weights)
    _check_values(matrix.data, lambda entry: (_entry_rows(matrix)[entry], matrix.indices[entry]))
    if matrix.diagonal().any():
        matrix.data[_entry_rows(matrix) == matrix.indices] = 0
    if not matrix.data.all():
        matrix.eliminate_zeros()
    mirror = matrix.T.tocsr()
    if np.array_equal(matrix.indices, mirror.indices) and np.array_equal(matrix.indptr, mirror.indptr):
        if np.array_equal(matrix.data, mirror.data):
            return matrix, []
        if np.allclose(matrix.data, mirror.data, atol=0):  # symmetric but for rounding
            np.maximum(matrix.data, mirror.data, out=matrix.data)
            return matrix, []
    return matrix.maximum(mirror), ["One-way edges were symmetrised: each pair has the larger of its two weights."]


def weights_from_edges(edges: npt.ArrayLike, weights: npt.ArrayLike | None, rows: int | None) -> sp.csr_matrix:
    """A symmetric matrix from (m, 2) pairs of row numbers. A repeated pair keeps its largest weight."""
    pairs = np.asarray(edges)
    if not pairs.size:
        pairs = np.empty((0, 2), int)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or pairs.dtype.kind not in "iu":
        raise InputError(f"edges must be (m, 2) whole row numbers, not {pairs.dtype} of shape {pairs.shape}.")
    values = np.ones(len(pairs)) if weights is None else np.asarray(weights, float)
    if values.shape != (len(pairs),):
        raise InputError(f"There are {len(pairs):,} edges, but weights has shape {values.shape}.")
    _check_values(values, lambda edge: (pairs[edge, 0], pairs[edge, 1]))
    rows = int(pairs.max(initial=0)) + 1 if rows is None else rows
    check_count("n", rows, 2)
    if pairs.min(initial=0) < 0 or not pairs.max(initial=0) < rows <= MAX_ROWS:
        raise InputError(f"Edge ends must be row numbers from 0 to {min(rows, MAX_ROWS) - 1:,}.")
    ends = np.sort(pairs.astype(np.int64), axis=1)
    low = ends[:, 0]
    high = ends[:, 1]
    heaviest_first = np.argsort(-values)
    kept = heaviest_first[np.unique((low * rows + high)[heaviest_first], return_index=True)[1]]
    upper = sp.csr_matrix((values[kept], (low[kept], high[kept])), shape=(rows, rows))
    return upper + upper.T


def _as_square_csr(weights: npt.ArrayLike | sp.spmatrix) -> sp.csr_matrix:
    given: sp.spmatrix | np.ndarray = weights if sp.issparse(weights) else np.asarray(weights)
    if given.ndim != 2 or given.shape[0] != given.shape[1] or given.shape[0] < 2:
        raise InputError(f"A graph's weights must be a square matrix of two rows or more, not {given.shape}.")
    if given.dtype.kind not in "biuf":
        raise InputError(f"A graph's weights must be real numbers, not {given.dtype}.")
    if sp.issparse(given):
        check_sparse_indices(given, "The graph")
    matrix = sp.csr_matrix(given, dtype=np.float32 if given.dtype == np.float32 else float, copy=True)
    matrix.sum_duplicates()
    return matrix


def _entry_rows(matrix: sp.csr_matrix) -> np.ndarray:
    return np.asarray(matrix.tocoo(copy=False).row)


def _check_values(values: np.ndarray, ends_of: Callable[[int], tuple[int, int]]) -> None:
    if values.min(initial=0) >= 0 and values.max(initial=0) < np.inf:
        return
    entry = int(np.argmin(np.isfinite(values) & (values >= 0)))
    problem = "negative" if values[entry] < 0 else "NaN" if np.isnan(values[entry]) else "infinite"
    head, tail = ends_of(entry)
    raise InputError(
        f"The weight between rows {head} and {tail} is {problem}. Weights are finite similarities, 0 or more."
    )
