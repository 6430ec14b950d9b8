"""Dask's and Zarr's collections as Dask arrays whose shape is known."""

import dask.array
import numpy as np
from distributed import Client

from graphssl.errors import InputError, name_some
from graphssl.runtime.rows.base import Matrix


def as_dask_array(X: Matrix, client: Client) -> dask.array.Array:
    """From a Zarr array, a Dask array or a Dask data frame."""
    if type(X).__module__.startswith("zarr"):
        return dask.array.from_zarr(X)
    with client.as_current():
        if isinstance(X, dask.array.Array):
            return X.compute_chunk_sizes() if np.isnan(X.shape).any() else X
        if not hasattr(X, "columns"):
            raise InputError(f"X must be a Dask array or data frame, not a {type(X).__name__}.")
        not_numbers = [name for name, dtype in X.dtypes.items() if dtype.kind not in "biuf"]
        if not_numbers:
            raise InputError(f"On a cluster every column must hold numbers. Encode or drop: {name_some(not_numbers)}.")
        return X.astype(float).to_dask_array(lengths=True)
