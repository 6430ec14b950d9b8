"""Pictures, signals and counts."""

import numpy as np
import pandas as pd
import scipy.sparse as sp
from scipy.io import loadmat
from sklearn.datasets import fetch_openml

MNIST_LABELS_PER_CLASS = (1, 2, 3, 4, 5, 10, 20, 40, 80, 160)
MNIST_SPLITS = 100


def read_mnist():
    """Calder's splits are published as a pickle, so splits of the same sizes are drawn here."""
    X, y = fetch_openml("mnist_784", version=1, return_X_y=True, as_frame=False)
    arrays = {"X": X.astype(np.uint8), "y_true": y.astype(int)}
    members = [np.flatnonzero(y == digit) for digit in np.unique(y)]
    rng = np.random.default_rng(0)
    for count in MNIST_LABELS_PER_CLASS:
        splits = [[rng.choice(rows, count, replace=False) for rows in members] for _ in range(MNIST_SPLITS)]
        arrays[f"splits_{count * len(members)}"] = np.reshape(splits, (MNIST_SPLITS, -1))
    return arrays


def read_chapelle(path, *split_paths):
    file = loadmat(path)
    if "X" in file:
        X = file["X"]
    else:  # SecStr, whose rows are windows of amino acids
        X = (file["T"][:, :, None] == np.unique(file["T"])).reshape(len(file["T"]), -1).astype(np.uint8)
    arrays = {"X": X, "y_true": file["y"].ravel()}
    for split_path in split_paths:
        rows = loadmat(split_path)["idxLabs"].astype(int) - 1
        arrays[f"splits_{rows.shape[1]}"] = rows
    return arrays


def read_matlab(path, *, features="X", label="Y", is_sparse=False):
    file = loadmat(path)
    X = sp.csr_matrix(file[features]) if is_sparse else file[features]
    return {"X": X, "y_true": file[label].ravel().astype(int)}


def read_time_series(*paths):
    """Pools the UCR archive's .tsv files, whose label comes first, or aeon's .ts files, whose label comes last.

    The channels of a series lie one after another, and a gap takes its column's median.
    """
    rows = []
    labels = []
    for path in paths:
        for line in path.read_text(encoding="utf-8").splitlines():
            if line and not line.startswith(("#", "@")):
                values = line.replace(":", " ").replace(",", " ").split()
                labels.append(int(values.pop(-1 if path.suffix == ".ts" else 0)))
                rows.append(values)
    frame = pd.DataFrame(np.array(rows, float))
    return {"X": frame.fillna(frame.median()).to_numpy(), "y_true": np.array(labels)}


def read_gene_counts(path, *, genes):
    """Keeps the genes whose counts vary most."""
    import h5py

    with h5py.File(path) as file:
        X = file["X"][:]
        y = file["Y"][:].astype(int)
    return {"X": X[:, np.sort(np.argsort(X.var(axis=0))[-genes:])], "y_true": y}
