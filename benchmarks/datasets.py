"""Loads the benchmark data from a folder; benchmarks/README.md says where each set comes from."""

import csv
from pathlib import Path

import numpy as np
import scipy.sparse as sp


def load(folder, name, max_rows=None):
    """Return float32 features (dense or CSR) and the true classes, as numbers from 0."""
    with np.load(Path(folder) / f"{name}.npz") as file:
        truth = file["y_true"]
        if "X" in file:
            X = file["X"].astype(np.float32)
        else:
            parts = file["X_data"].astype(np.float32), file["X_indices"], file["X_indptr"]
            X = sp.csr_matrix(parts, shape=tuple(file["X_shape"]))
    if max_rows and len(truth) > max_rows:
        keep = np.sort(np.random.default_rng(0).choice(len(truth), max_rows, replace=False))
        X, truth = X[keep], truth[keep]
    return X, np.unique(truth, return_inverse=True)[1]


def splits(folder, name, labels):
    """The source's official sets of labelled rows, one per line."""
    with np.load(Path(folder) / f"{name}.npz") as file:
        return file[f"splits_{labels}"]


def shifted_mnist(folder, rows, columns=128):
    """MNIST rolled by up to two pixels down and one across, on its principal components, shuffled."""
    X, truth = load(folder, "mnist")
    images, rng = X.reshape(-1, 28, 28), np.random.default_rng(0)
    shifts = sorted(((down, across) for down in range(-2, 3) for across in range(-1, 2)), key=np.linalg.norm)
    shifts = shifts[: -(-rows // len(X))]
    sample = np.concatenate([np.roll(images[i::40], shift, (1, 2)) for i, shift in enumerate(shifts)]).reshape(-1, 784)
    axes = np.linalg.eigh(np.cov(sample.T))[1][:, : -columns - 1 : -1].astype(np.float32)
    parts = [(np.roll(images, shift, (1, 2)).reshape(-1, 784) - sample.mean(axis=0)) @ axes for shift in shifts]
    order = rng.permutation(len(X) * len(shifts))[:rows]
    return np.concatenate(parts)[order], np.tile(truth, len(shifts))[order]


def banking_tfidf(folder):
    from sklearn.feature_extraction.text import TfidfVectorizer

    with (Path(folder) / "csv" / "banking77_train.csv").open(encoding="utf-8", newline="") as file:
        texts, names = zip(*list(csv.reader(file))[1:], strict=True)
    return TfidfVectorizer(dtype=np.float32).fit_transform(texts), np.unique(names, return_inverse=True)[1]


def reveal(truth, rows):
    y = np.full(len(truth), -1)
    y[rows] = truth[rows]
    return y


def per_class(truth, count, seed=0):
    """`count` rows of each class, or half of a smaller class."""
    rng = np.random.default_rng(seed)
    members = [np.flatnonzero(truth == label) for label in np.unique(truth)]
    return np.sort(np.concatenate([rng.choice(rows, min(count, len(rows) // 2), replace=False) for rows in members]))
