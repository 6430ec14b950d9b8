"""Loads the benchmark data from a folder, which fetch.py builds; and generates data."""

import csv
import math
from itertools import product
from pathlib import Path

import numpy as np
import scipy.sparse as sp

SIDE = 28  # of an MNIST picture
PIXELS = SIDE * SIDE


def load(folder, name, max_rows=None):
    """Return float32 features (dense or CSR) and the true classes, as numbers from 0."""
    with np.load(Path(folder) / f"{name}.npz") as file:
        truth = file["y_true"]
        if "X" in file:
            X = file["X"].astype(np.float32)
        else:
            parts = (file["X_data"].astype(np.float32), file["X_indices"], file["X_indptr"])
            X = sp.csr_matrix(parts, shape=tuple(file["X_shape"]))
    if max_rows and len(truth) > max_rows:
        keep = kept_rows(len(truth), max_rows)
        X = X[keep]
        truth = truth[keep]
    return X, np.unique(truth, return_inverse=True)[1]


def kept_rows(count, most):
    """A fixed sample of the rows, in order."""
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def splits(folder, name, labels):
    """The stored sets of labelled rows, one per line."""
    with np.load(Path(folder) / f"{name}.npz") as file:
        return file[f"splits_{labels}"]


def _principal_axes(sample, count):
    return np.linalg.eigh(np.cov(sample.T))[1][:, ::-1][:, :count].astype(np.float32)


def shifted_mnist(folder, rows, columns=128):
    """MNIST rolled by up to two pixels down and one across, on its principal components, shuffled."""
    X, truth = load(folder, "mnist")
    images = X.reshape(-1, SIDE, SIDE)
    shifts = sorted(product(range(-2, 3), range(-1, 2)), key=np.linalg.norm)[: math.ceil(rows / len(X))]

    def shifted(pictures, shift):
        return np.roll(pictures, shift, (1, 2)).reshape(-1, PIXELS)

    sample = np.concatenate([shifted(images[start::40], shift) for start, shift in enumerate(shifts)])
    axes = _principal_axes(sample, columns)
    parts = [(shifted(images, shift) - sample.mean(axis=0)) @ axes for shift in shifts]
    order = np.random.default_rng(0).permutation(len(X) * len(shifts))[:rows]
    return np.concatenate(parts)[order], np.tile(truth, len(shifts))[order]


def write_moved_mnist(folder, path, rows, columns=64):
    """MNIST turned by up to 15° and shifted by up to two pixels, projected and shuffled, as an .npy.

    A smaller set uses only the mildest moves. Returns the classes.
    """
    from scipy import ndimage

    X, truth = load(folder, "mnist")
    moves = product(range(-15, 16, 5), range(-2, 3), range(-2, 3))  # the angle and the shift
    moves = sorted(moves, key=lambda move: np.linalg.norm(np.divide(move, [5, 1, 1])))[: math.ceil(rows / len(X))]
    axes = _principal_axes(X[::10], columns)
    centre = X.mean(axis=0) @ axes
    places = np.random.default_rng(0).permutation(len(X) * len(moves))
    out = np.lib.format.open_memmap(path, "w+", np.float32, (rows, columns))
    classes = np.empty(rows, np.int8)
    for (angle, *shift), targets in zip(moves, np.split(places, len(moves)), strict=True):
        # Moving the axes one way is the same as moving the images the other.
        turned = ndimage.rotate(axes.reshape(SIDE, SIDE, -1), angle, reshape=False, order=1)
        moved = np.roll(turned, shift, (0, 1)).reshape(PIXELS, -1)
        kept = targets < rows
        out[targets[kept]] = (X @ moved - centre)[kept]
        classes[targets[kept]] = truth[kept]
    out.flush()
    return classes


def blobs(rows, columns, classes, seed=0):
    """Overlapping classes on a curved surface of at most 12 dimensions, with a little noise."""
    rng = np.random.default_rng(seed)
    inner = min(columns, 12)
    truth = rng.permutation(np.arange(rows) % classes)
    spread = 1.3 if inner > 3 else 2 * classes ** (1 / 3)
    points = rng.normal(size=(rows, inner)) + spread * rng.normal(size=(classes, inner))[truth]
    if columns == inner:
        return points.astype(np.float32), truth
    X = np.sin(points.astype(np.float32) @ rng.standard_normal((inner, columns), np.float32) / 8)
    X += 0.02 * rng.standard_normal(X.shape, np.float32)
    return X, truth


def topics(rows, classes, words=20_000, length=60):
    """Word counts: a common Zipf law, and for a third of the words one of the class's own."""
    rng = np.random.default_rng(0)
    truth = np.arange(rows) % classes
    ranks = (words ** rng.random((rows, length))).astype(int) - 1
    own_words = (ranks + (1 + truth[:, None]) * 997) % words
    drawn = np.where(rng.random(ranks.shape) < 1 / 3, own_words, ranks)
    places = (np.repeat(np.arange(rows), length), drawn.ravel())
    return sp.csr_matrix((np.ones(drawn.size, np.float32), places), (rows, words)), truth


def power_law(rows, links=5):
    """Two communities in which each row links to earlier ones, the earliest most; one link in twenty crosses."""
    from graphssl import Graph

    rng = np.random.default_rng(0)
    heads = np.repeat(np.arange(2, rows), links)  # even rows are one community, and odd rows the other
    earlier_pairs = (heads // 2 * rng.random(len(heads)) ** 2).astype(int)
    is_crossing = rng.random(len(heads)) < 0.05
    tails = 2 * earlier_pairs + (heads + is_crossing) % 2
    order = rng.permutation(rows)
    return Graph.from_edges(order[np.column_stack([heads, tails])]), np.argsort(order) % 2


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
