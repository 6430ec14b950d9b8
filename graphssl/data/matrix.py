"""Checks on a feature matrix."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError
from graphssl.runtime.placement import placement
from graphssl.runtime.rows import Matrix, collect, streamed
from graphssl.runtime.tensors import is_tensor, namespace, to_host
from graphssl.runtime.workers import Workers

MAX_ROWS = 2**31 - 2
MAX_VALUE = 1e30
FEWEST_TO_MOVE = 4000  # rows; fewer are searched exactly, and sooner than they could be sent anywhere


def check_features(X: Any, min_rows: int = 2) -> Matrix:
    """Return finite, real features as a 2-D array or a canonical CSR matrix, without a needless copy."""
    return _check_values(_check_form(X if sp.issparse(X) else _as_numbers(X), min_rows))


def load_features(X: Any, may_stream: bool) -> Matrix:
    """`check_features`, but dense ones go to the GPU or the cluster in use, or are streamed if they are large."""
    device, client = placement()
    if client is not None and type(X).__module__.startswith(("dask", "zarr")):
        from graphssl.runtime.rows.collections import as_dask_array

        X = as_dask_array(X, client)
    elif device is None or not is_tensor(X):
        X = X if sp.issparse(X) else _as_numbers(X)
    X = _check_form(X, 2)
    if sp.issparse(X) or not may_stream or len(X) < FEWEST_TO_MOVE:
        return check_features(X)
    if device is not None:
        from graphssl.runtime.rows.device import DeviceRows

        return _check_values(DeviceRows.of(X, device))
    if client is not None:
        from graphssl.runtime.rows.remote import RemoteRows

        return _check_values(RemoteRows.of(X, Workers(client)))
    return _check_values(streamed(X))


def _check_form(features: Any, min_rows: int) -> Any:
    if features.ndim != 2:
        hint = "X.reshape(-1, 1) makes one column" if features.ndim < 2 else "try X.reshape(len(X), -1)"
        raise InputError(f"X must be 2-D, rows by columns, but its shape is {tuple(features.shape)}; {hint}.")
    if features.is_complex() if is_tensor(features) else features.dtype.kind not in "biuf":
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
    return features


def _as_numbers(X: Any) -> np.ndarray:
    if np.ma.is_masked(X):
        raise InputError("X has masked cells. Fill them in first.")
    try:
        array = np.asarray(to_host(X))
        return array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError) as error:
        raise InputError(f"X must be a table of numbers with rows of equal length: {error}.") from None


def _check_values(features: Matrix) -> Matrix:
    values = features.data[:, None] if sp.issparse(features) else features
    if features.dtype.kind != "f" or not values.size or (is_sound := collect(values, _sound_rows)).all():
        return features
    row = is_sound.argmin()
    cells = values[np.array([row])][0]
    column = np.argmin(np.abs(cells, dtype=float) <= MAX_VALUE)
    value = cells[column]
    if sp.issparse(features):
        row, column = np.searchsorted(features.indptr, row, "right") - 1, features.indices[row]
    raise InputError(
        f"X holds {value} at row {row}, column {column} (counted from 0). "
        f"Features must be finite and within ±{MAX_VALUE:g}."
    )


def _sound_rows(block: Any) -> Any:
    if float(block.min()) >= -MAX_VALUE and float(block.max()) <= MAX_VALUE:
        return np.ones(len(block), bool)
    xp = namespace(block)
    return (abs(xp.asarray(block, dtype=xp.float64)) <= MAX_VALUE).all(axis=1)
