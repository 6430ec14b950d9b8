"""Dask's and Zarr's collections as Dask arrays whose shape is known."""

from typing import Any

import dask.array
import numpy as np

from graphssl.errors import InputError, name_some


def as_dask_array(X: Any, client: Any) -> Any:
    if type(X).__module__.startswith("zarr"):
        return dask.array.from_zarr(X)
    with client.as_current():
        if not hasattr(X, "to_dask_array"):
            return X.compute_chunk_sizes() if np.isnan(X.shape).any() else X
        if others := [name for name, kind in X.dtypes.items() if kind.kind not in "biuf"]:
            raise InputError(f"On a cluster every column must hold numbers. Encode or drop: {name_some(others)}.")
        return X.astype(float).to_dask_array(lengths=True)
