"""Checks on a feature matrix."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError
from graphssl.runtime.threads import run_tasks, spans

Matrix = Any  # a 2-D NumPy array or a SciPy CSR matrix
MAX_ROWS = 2**31 - 2
MAX_VALUE = 1e30
WILD = 10  # times as far from the middle as nine rows in ten
BLOCK_VALUES = 2**18


def row_blocks(matrix: np.ndarray) -> list[slice]:
    """Slices of rows that are small enough to stay in the processor's cache."""
    return spans(len(matrix), max(1, BLOCK_VALUES // matrix.shape[1]))


def sample_rows(matrix: Matrix, most: int) -> Matrix:
    """A fixed pseudo-random sample: a regular stride could fall in step with the data's own order."""
    if matrix.shape[0] <= most:
        return matrix
    return matrix[np.sort(np.random.default_rng(0).choice(matrix.shape[0], most, replace=False))]


def ordinary_rows(sample: np.ndarray) -> np.ndarray:
    """A mask without the wild rows, a single one of which would dominate a mean or a covariance."""
    offsets = sample - np.median(sample_rows(sample, 64), axis=0)
    squares = np.einsum("ij,ij->i", offsets, offsets)
    return np.asarray(squares <= (WILD**2 * np.quantile(squares, 0.9) or np.inf))


def check_features(X: Any, min_rows: int = 2) -> Matrix:
    """Return finite, real features as a 2-D array or a canonical CSR matrix, without a needless copy."""
    features = X if sp.issparse(X) else _as_numbers(X)
    if features.ndim != 2:
        hint = "X.reshape(-1, 1) makes one column" if features.ndim < 2 else "try X.reshape(len(X), -1)"
        raise InputError(f"X must be 2-D, rows by columns, but its shape is {features.shape}; {hint}.")
    if features.dtype.kind not in "biuf":
        raise InputError(f"X must hold real numbers, not {features.dtype}.")
    rows, columns = features.shape
    if not min_rows <= rows <= MAX_ROWS or not columns:
        raise InputError(
            f"X needs {min_rows} to {MAX_ROWS:,} rows and at least one column; it has {rows:,} × {columns:,}."
        )
    if sp.issparse(features):
        features = sp.csr_matrix(features)
        if not features.has_canonical_format:
            features = features.copy()
            features.sum_duplicates()
    if features.dtype.kind == "f":
        _check_values(features)
    return features


def _as_numbers(X: Any) -> np.ndarray:
    if hasattr(X, "detach"):  # a PyTorch tensor; NumPy has no bfloat16
        X = X.detach().cpu()
        X = X.float() if "bfloat" in str(X.dtype) else X
    if np.ma.is_masked(X):
        raise InputError("X has masked cells. Fill them in first.")
    try:
        array = np.asarray(X)
        return array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of numbers with rows of equal length: {error}.") from None


def _check_values(features: Matrix) -> None:
    values = features.data[:, None] if sp.issparse(features) else features

    def is_sound(block: slice) -> bool:
        return float(values[block].min()) >= -MAX_VALUE and float(values[block].max()) <= MAX_VALUE

    blocks = row_blocks(values)
    for block, sound in zip(blocks, run_tasks(is_sound, blocks), strict=True):
        if not sound:
            row, column = np.argwhere(~(np.abs(values[block], dtype=float) <= MAX_VALUE))[0]
            row += block.start
            value = values[row, column]
            if sp.issparse(features):
                row, column = np.searchsorted(features.indptr, row, "right") - 1, features.indices[row]
            raise InputError(
                f"X holds {value} at row {row}, column {column} (counted from 0). "
                f"Features must be finite and within ±{MAX_VALUE:g}."
            )
