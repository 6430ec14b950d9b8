"""Samples a data set, and writes it in the folder's layout."""

from contextlib import contextmanager

import numpy as np
import scipy.sparse as sp

# A class must have rows left to score after five have been labelled.
SMALLEST_CLASS = 20
SMALLEST_SAMPLED_CLASS = 10


def sample(arrays, most_rows):
    """At most so many rows in a random order, without the rarest classes and the columns that never vary."""
    X = arrays["X"]
    y = np.asarray(arrays["y_true"])
    rows = np.random.default_rng(0).permutation(_common_rows(y, SMALLEST_CLASS))[:most_rows]
    rows = rows[_common_rows(y[rows], SMALLEST_SAMPLED_CLASS)]
    X = X[rows]
    if X.ndim == 2 and not sp.issparse(X):
        X = X[:, X.min(axis=0) < X.max(axis=0)]
    return {"X": X, "y_true": y[rows]}


def _common_rows(y, fewest):
    """The rows whose class has at least so many; all rows, if y holds measurements."""
    if y.dtype.kind == "f":
        return np.arange(len(y))
    _, classes, counts = np.unique(y, return_inverse=True, return_counts=True)
    return np.flatnonzero(counts[classes] >= fewest)


def save(path, arrays, is_regression):
    """Classes become numbers from 0 in sorted order, and -1 where `has_label` is false."""
    arrays = dict(arrays)
    y = np.asarray(arrays["y_true"])
    if not is_regression:
        has_label = arrays.get("has_label", np.ones(len(y), bool))
        arrays["y_true"] = np.full(len(y), -1)
        arrays["y_true"][has_label] = np.unique(y[has_label], return_inverse=True)[1]
    X = arrays.pop("X")
    if X.shape[0] != len(y):
        raise ValueError(f"There are {X.shape[0]} rows and {len(y)} labels.")
    if sp.issparse(X):
        X = sp.csr_matrix(X, dtype=np.float32)
        arrays |= {"X_data": X.data, "X_indices": X.indices, "X_indptr": X.indptr, "X_shape": X.shape}
    else:
        arrays["X"] = X.astype(np.float32) if X.itemsize > 4 else X
    with whole_file(path) as file:
        np.savez_compressed(file, **arrays)


@contextmanager
def whole_file(path):
    """Opens a file that gets its name once it is complete, so that a broken one is never skipped as done."""
    path.parent.mkdir(exist_ok=True)
    unfinished = path.with_name(f"{path.name}.part")
    with unfinished.open("wb") as file:
        yield file
    unfinished.replace(path)
