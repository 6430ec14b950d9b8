"""Loads the benchmark data from a folder; benchmarks/README.md says where each set comes from."""

import csv
from itertools import product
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


def write_moved_mnist(folder, path, rows, columns=64):
    """MNIST turned by up to 15° and shifted by up to two pixels, projected and shuffled, as an .npy.

    A smaller set uses only the mildest moves. Returns the classes.
    """
    from scipy import ndimage

    X, truth = load(folder, "mnist")
    moves = sorted(
        product(range(-15, 16, 5), range(-2, 3), range(-2, 3)), key=lambda m: np.linalg.norm(m / np.array([5, 1, 1]))
    )
    moves, rng, mean = moves[: -(-rows // len(X))], np.random.default_rng(0), X.mean(axis=0)
    axes = np.linalg.eigh(np.cov(X[::10].T))[1][:, : -columns - 1 : -1].astype(np.float32)
    places, out = (
        rng.permutation(len(X) * len(moves)),
        np.lib.format.open_memmap(path, "w+", np.float32, (rows, columns)),
    )
    classes = np.empty(rows, np.int8)
    for (angle, *shift), targets in zip(moves, np.split(places, len(moves)), strict=True):
        # Moving the axes one way is the same as moving the images the other.
        moved = np.roll(ndimage.rotate(axes.reshape(28, 28, -1), angle, reshape=False, order=1), shift, (0, 1))
        kept = targets < rows
        out[targets[kept]], classes[targets[kept]] = (X @ moved.reshape(784, -1) - mean @ axes)[kept], truth[kept]
    out.flush()
    return classes


def blobs(rows, columns, classes, seed=0):
    """Overlapping classes on a curved surface of at most 12 dimensions, with a little noise."""
    rng, inner = np.random.default_rng(seed), min(columns, 12)
    truth = rng.permutation(np.arange(rows) % classes)
    points = (
        rng.normal(size=(rows, inner))
        + (1.3 if inner > 3 else 2 * classes ** (1 / 3)) * rng.normal(size=(classes, inner))[truth]
    )
    if columns == inner:
        return points.astype(np.float32), truth
    X = np.sin(points.astype(np.float32) @ rng.standard_normal((inner, columns), np.float32) / 8)
    X += 0.02 * rng.standard_normal(X.shape, np.float32)
    return X, truth


def topics(rows, classes, words=20_000, length=60):
    """Word counts: a common Zipf law, and for a third of the words one of the class's own."""
    rng, truth = np.random.default_rng(0), np.arange(rows) % classes
    ranks = (words ** rng.random((rows, length))).astype(int) - 1
    drawn = np.where(rng.random(ranks.shape) < 1 / 3, (ranks + (1 + truth[:, None]) * 997) % words, ranks)
    counts = np.ones(drawn.size, np.float32), (np.repeat(np.arange(rows), length), drawn.ravel())
    return sp.csr_matrix(counts, (rows, words)), truth


def power_law(rows, links=5):
    """Two communities in which each row links to earlier ones, the earliest most; one link in twenty crosses."""
    from graphssl import Graph

    rng, heads = np.random.default_rng(0), np.repeat(np.arange(2, rows), links)
    tails = 2 * (heads // 2 * rng.random(len(heads)) ** 2).astype(int) + (heads + (rng.random(len(heads)) < 0.05)) % 2
    order = rng.permutation(rows)
    return Graph.from_edges(order[np.c_[heads, tails]]), np.argsort(order) % 2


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
