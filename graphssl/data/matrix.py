"""Checks on a feature matrix, and its way to the back end in use."""

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError
from graphssl.runtime.resources import current_resources
from graphssl.runtime.rows import Matrix, collect
from graphssl.runtime.tensors import Block, as_float64, dtype_of, to_host

MAX_ROWS = 2**31 - 2  # rows are numbered in int32, with room for one past the end
MAX_VALUE = 1e30  # leaves room to add values up within float32's 3e38
FEWEST_TO_MOVE = 4000  # rows; fewer are searched exactly, and sooner than they could be sent anywhere

# How an object offers NumPy all its values at once. NumPy reads anything else item by item, perhaps for ever.
_ARRAY_PROTOCOLS = ("__array__", "__array_interface__", "__array_struct__")
_PLAIN_TYPES = (list, tuple, range, memoryview, int, float, complex, str, bytes, type(None))


def check_features(X: object, min_rows: int = 2) -> Matrix:
    """Return finite, real features as a 2-D array or a canonical CSR matrix, without a needless copy."""
    return _check_values(_check_form(_as_matrix(X), min_rows))


def load_features(X: object, may_stream: bool) -> Matrix:
    """`check_features`, but dense ones go to the GPU or the cluster in use, or are streamed if they are large."""
    features = _check_form(adopt_matrix(X), 2)
    if not (may_stream and _is_worth_moving(features)):
        return _check_values(_as_matrix(features))
    return _check_values(current_resources().place(features))


def check_sparse_indices(matrix: sp.spmatrix, name: str = "X") -> None:
    """Refuse a sparse matrix whose index arrays point outside it. SciPy's routines and our kernels trust them."""
    if matrix.format in ("csr", "csc", "bsr"):
        fault = _compressed_fault(matrix)
    elif matrix.format == "coo":
        faults = (
            _index_fault(axis, len(matrix.data), size) for axis, size in zip(matrix.coords, matrix.shape, strict=True)
        )
        fault = next(filter(None, faults), None)
    elif matrix.format == "lil":
        columns = np.array([column for row in matrix.rows for column in row], np.int64)
        fault = _index_fault(columns, sum(len(row) for row in matrix.data), matrix.shape[1])
    else:
        return
    if fault:
        raise InputError(f"{name} is a malformed {matrix.format.upper()} matrix: {fault}. Build or save it again.")


def _compressed_fault(matrix: sp.spmatrix) -> str | None:
    lines, width = np.floor_divide(matrix.shape, matrix.blocksize if matrix.format == "bsr" else 1)
    if matrix.format == "csc":
        lines, width = width, lines
    starts = matrix.indptr
    if starts.shape != (lines + 1,) or starts.dtype.kind != "i":
        return f"indptr must hold {lines + 1:,} integers"
    if starts[0] != 0 or (starts[1:] < starts[:-1]).any() or starts[-1] > len(matrix.indices):
        return f"indptr must rise from 0 to at most the {len(matrix.indices):,} stored indices"
    return _index_fault(matrix.indices[: starts[-1]], len(matrix.data[: starts[-1]]), width)


def _index_fault(indices: np.ndarray, value_count: int, size: int) -> str | None:
    if indices.shape != (value_count,) or indices.dtype.kind != "i":
        return f"its {value_count:,} values need as many integer indices"
    for index in (indices.min(initial=0), indices.max(initial=0)):
        if value_count and not 0 <= index < size:
            return f"it holds the index {index:,}, outside 0 to {size - 1:,}"
    return None


def _is_worth_moving(features: Matrix) -> bool:
    return not sp.issparse(features) and len(features) >= FEWEST_TO_MOVE


def adopt_matrix(X: object) -> Matrix:
    """A tensor or a Dask array where the back end takes it as it is, and otherwise a matrix in memory."""
    adopted = current_resources().adopt(X)
    return _as_matrix(X) if adopted is None else adopted


def _as_matrix(X: object) -> Matrix:
    if sp.issparse(X):
        return X
    if np.ma.is_masked(X):
        raise InputError("X has masked cells. Fill them in first.")
    _check_type(X, "X")
    if isinstance(X, list | tuple):
        for row in {type(row): row for row in X}.values():
            _check_type(row, "A row of X")
    try:
        array = np.asarray(to_host(X))
        return array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of numbers with rows of equal length: {error}.") from None


def _check_type(value: object, name: str) -> None:
    if not isinstance(value, _PLAIN_TYPES) and not any(hasattr(value, method) for method in _ARRAY_PROTOCOLS):
        raise InputError(
            f"{name} is of type {type(value).__name__}, which cannot be read as a table of numbers. "
            "Pass an array, a sparse matrix, a data frame or a list of lists."
        )


def _check_form(features: Matrix, min_rows: int) -> Matrix:
    if features.ndim != 2:
        hint = "X.reshape(-1, 1) makes one column" if features.ndim < 2 else "try X.reshape(len(X), -1)"
        raise InputError(f"X must be 2-D, rows by columns, but its shape is {tuple(features.shape)}; {hint}.")
    if dtype_of(features).kind not in "biuf":
        raise InputError(f"X must hold real numbers, not {features.dtype}.")
    rows, columns = features.shape
    if not min_rows <= rows <= MAX_ROWS or not columns:
        raise InputError(
            f"X needs {min_rows} to {MAX_ROWS:,} rows and at least one column; it has {rows:,} × {columns:,}."
        )
    return _canonical_csr(features) if sp.issparse(features) else features


def _canonical_csr(matrix: sp.spmatrix) -> sp.csr_matrix:
    """With sorted columns and no repeats. The caller's arrays are shared where they are so already."""
    check_sparse_indices(matrix)
    rows = sp.csr_matrix(matrix)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _check_values(features: Matrix) -> Matrix:
    values = features.data[:, None] if sp.issparse(features) else features
    if features.dtype.kind != "f" or not values.size:
        return features
    is_sound = collect(values, _sound_rows)
    if is_sound.all():
        return features
    row = is_sound.argmin()
    cells = values[np.array([row])][0]
    column = np.argmin(np.abs(cells, dtype=float) <= MAX_VALUE)
    value = cells[column]
    if sp.issparse(features):
        entry = row
        row = np.searchsorted(features.indptr, entry, "right") - 1
        column = features.indices[entry]
    raise InputError(
        f"X holds {value} at row {row}, column {column} (counted from 0). "
        f"Features must be finite and within ±{MAX_VALUE:g}."
    )


def _sound_rows(block: Block) -> Block:
    """Whether each row's values are all finite and within bounds."""
    if float(block.min()) >= -MAX_VALUE and float(block.max()) <= MAX_VALUE:
        return np.ones(len(block), bool)
    return (abs(as_float64(block)) <= MAX_VALUE).all(axis=1)
