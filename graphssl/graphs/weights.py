"""Edge weights from edge lengths. None needs tuning, and none depends on the unit of the features."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError
from graphssl.graphs.edges import entry_rows, with_values
from graphssl.graphs.points import Points
from graphssl.neighbors.pairs import pair_distances
from graphssl.neighbors.space import make_space
from graphssl.runtime.threads import run_tasks, spans

# Every edge that a constructor picked must carry something, however long it is.
LIGHTEST = 1e-6
LOCAL_DECAY = 4

Weighting = Callable[[sp.csr_matrix, Points, int], np.ndarray]


def local_gaussian(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """The mean over both ends of exp(-4 d² / r²), where r is that end's distance to its k-th neighbour."""
    radii = np.maximum(points.spatial(points.neighbors(k).radii()), np.finfo(np.float32).tiny)
    weights = np.empty_like(lengths.data)

    def weigh(rows: slice) -> None:
        bounds = lengths.indptr[rows.start : rows.stop + 1]
        entries = slice(bounds[0], bounds[-1])
        distances = points.spatial(lengths.data[entries])
        with np.errstate(over="ignore"):
            ends = np.repeat(radii[rows], np.diff(bounds)), radii.take(lengths.indices[entries])
            mine, theirs = (np.exp(-LOCAL_DECAY * np.minimum(distances / radius, 3) ** 2) for radius in ends)
        weights[entries] = (mine + theirs) / 2

    run_tasks(weigh, spans(len(points), 8192))
    return weights


def gaussian(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """exp(-d² / 2σ²), with σ a third of the mean distance to the k-th neighbour (de Sousa et al. 2013)."""
    sigma = points.spatial(points.neighbors(k).radii()).mean(dtype=float) / 3 or 1.0
    return np.exp(-0.5 * (points.spatial(lengths.data) / np.float64(sigma)) ** 2)


def binary(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """1 on every edge."""
    return np.ones_like(lengths.data)


def cosine(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """The cosine similarity of the two rows, where it is positive."""
    if points.search.metric == "cosine":
        return 1 - lengths.data
    if points.features is None or points.search.metric == "precomputed":
        raise InputError("weights='cosine' needs the features, or lists found with metric='cosine'.")
    return 1 - pair_distances(make_space(points.features, "cosine"), entry_rows(lengths), lengths.indices)


WEIGHTINGS: dict[str, Weighting] = {
    "local-gaussian": local_gaussian,
    "gaussian": gaussian,
    "binary": binary,
    "cosine": cosine,
}


def weigh_edges(name: str, lengths: sp.csr_matrix, points: Points, k: int) -> sp.csr_matrix:
    return with_values(lengths, np.maximum(WEIGHTINGS[name](lengths, points, k), LIGHTEST, dtype=np.float32))
