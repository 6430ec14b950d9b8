"""Some or all of a matrix's rows, in this process's memory."""

from functools import lru_cache
from typing import Any

import numpy as np

from graphssl.runtime.rows.base import Streamed

Matrix = Any  # a 2-D NumPy array, a SciPy CSR matrix, or from `load_features` a Streamed one


def sample_rows(matrix: Matrix, most: int) -> Matrix:
    """A fixed pseudo-random sample: a regular stride could fall in step with the data's own order."""
    if matrix.shape[0] <= most:
        return matrix[:] if isinstance(matrix, Streamed) else matrix
    return matrix[_sample_places(matrix.shape[0], most)]


@lru_cache(32)
def _sample_places(count: int, most: int) -> np.ndarray:
    return np.sort(np.random.default_rng(0).choice(count, most, replace=False))


def whole(features: Matrix) -> Matrix:
    """For work that cannot be done a block at a time."""
    return np.asarray(features) if isinstance(features, Streamed) else features
