"""Shrunk linear discriminant analysis, from the labels alone or from guesses for every row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cholesky
from scipy.linalg.lapack import dtrtri

from graphssl.features.outliers import ordinary_rows
from graphssl.runtime.rows import Matrix, sample_rows
from graphssl.runtime.tensors import beside

GUESS_SHRINKAGE = 0.1
MOST_LABELS = 2000  # of wide features, whose fit is cubic in the labels
NARROW = 1024


@dataclass
class Linear:
    slopes: np.ndarray
    intercepts: np.ndarray

    def __post_init__(self) -> None:
        self._single = self.slopes.astype(np.float32)

    def __call__(self, block: Matrix) -> Any:
        product = block @ beside(block, self._single)
        return product + beside(product, self.intercepts)


def fit_labels(known: Matrix, targets: np.ndarray, spread: np.ndarray) -> Linear:
    """Log-odds from labelled rows. The fewer they are, the nearer the covariance is held to diag(spread²)."""
    if known.shape[1] > NARROW and len(targets) > MOST_LABELS:
        rows = np.union1d(sample_rows(np.arange(len(targets)), MOST_LABELS), targets.argmax(axis=0))
        known, targets = known[rows], targets[rows]
    counts = np.maximum(targets.sum(axis=0), 1e-9)
    known = (known @ sp.diags(1 / spread)).tocsr() if sp.issparse(known) else known / spread
    means, columns = np.asarray(known.T @ (targets / counts)), known.shape[1]
    freedom = max(1, len(targets) - len(counts))
    shrinkage = columns / (columns + 2 * freedom)
    if columns <= len(targets):
        scatter = _dense(known.T @ known) - (means * counts) @ means.T
        ridge = shrinkage * max(scatter.trace(), 1e-9) / columns
        slopes = freedom * np.linalg.solve((1 - shrinkage) * scatter + ridge * np.eye(columns), means)
    else:  # the same by Woodbury's identity, with the residuals R = C·known
        centring = np.eye(len(targets)) - (targets / counts) @ targets.T
        gram = centring @ _dense(known @ known.T) @ centring
        ridge = shrinkage * max(gram.trace(), 1e-9) / columns
        mix = np.linalg.solve(gram + ridge / (1 - shrinkage) * np.eye(len(gram)), centring @ (known @ means))
        slopes = freedom * (means - known.T @ (centring @ mix)) / ridge
    return Linear(slopes / spread[:, None], np.log(counts) - np.vecdot(means.T, slopes.T) / 2)


def fit_guesses(rows: np.ndarray, guesses: np.ndarray, classes: int) -> tuple[Linear, np.ndarray]:
    """Log-odds from guessed classes, and a map under which the classes are round and their centres farther apart."""
    is_ordinary = ordinary_rows(rows)
    rows, guesses = rows[is_ordinary], guesses[is_ordinary]
    members = sp.csr_matrix((np.ones(len(rows), np.float32), (guesses, np.arange(len(rows)))), (classes, len(rows)))
    origin, counts = rows.mean(axis=0), np.maximum(np.bincount(guesses, minlength=classes), 1)
    rows = rows - origin
    means = members @ rows / counts[:, None]
    residuals = rows - means[guesses].astype(rows.dtype)
    within = (residuals.T @ residuals).astype(float) / len(rows)
    floor = 1e-6 * np.square(rows[:256]).mean() + 1e-30
    ridge = GUESS_SHRINKAGE * max(within.trace() / len(within), floor)
    root = cholesky((1 - GUESS_SHRINKAGE) * within + ridge * np.eye(len(within)), check_finite=False)
    whitening = dtrtri(root)[0]
    centres = means @ whitening
    slopes, apart = whitening @ centres.T, centres - centres.mean(axis=0)
    _, sizes, axes = np.linalg.svd(apart, full_matrices=False)
    stretch = whitening + (whitening @ axes.T * ((1 + sizes**2 / classes) ** 0.25 - 1)) @ axes
    return Linear(slopes, np.log(counts) - origin @ slopes - np.vecdot(centres, centres) / 2), stretch


def _dense(matrix: Matrix) -> np.ndarray:
    return np.asarray(matrix.toarray() if sp.issparse(matrix) else matrix, float)
