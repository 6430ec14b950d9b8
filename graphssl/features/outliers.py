"""Rows that lie far from all the others."""

import numpy as np

from graphssl.runtime.rows import sample_rows

WILD = 10  # times as far from the middle as nine rows in ten


def ordinary_rows(sample: np.ndarray) -> np.ndarray:
    """A mask without the wild rows, a single one of which would dominate a mean or a covariance."""
    few = np.sort(sample_rows(sample, 33), axis=0)
    offsets = sample - few[len(few) // 2]
    squares = np.einsum("ij,ij->i", offsets, offsets)
    return np.asarray(squares <= (WILD**2 * np.sort(squares)[9 * (len(squares) - 1) // 10] or np.inf))
