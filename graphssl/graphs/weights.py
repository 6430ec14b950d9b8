"""Edge weights from edge lengths. None needs tuning."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError
from graphssl.graphs.edges import entry_rows, map_edges, with_values
from graphssl.graphs.points import Points
from graphssl.graphs.reconstruction import reconstruction
from graphssl.neighbors.pairs import pair_distances
from graphssl.neighbors.space import make_space

# Every edge that a constructor picked must carry something, however long it is.
LIGHTEST = 1e-6
LOCAL_DECAY = 4

Weighting = Callable[[sp.csr_matrix, Points, int], np.ndarray]


def local_kernel(distances: np.ndarray, radii: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.exp(-LOCAL_DECAY * np.minimum(distances / np.maximum(radii, np.finfo(np.float32).tiny), 3) ** 2)


def mean_local_kernel(distances: np.ndarray, head_radii: np.ndarray, tail_radii: np.ndarray) -> np.ndarray:
    return (local_kernel(distances, head_radii) + local_kernel(distances, tail_radii)) / 2


def local_gaussian(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """The mean over both ends of exp(-4 d² / r²), where r is that end's distance to its k-th neighbour."""
    radii = points.spatial(points.neighbors(k).radii())
    return _by_ends(lengths, points, radii, mean_local_kernel)


def self_tuning(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """exp(-6 d² / (r_i r_j)), after Zelnik-Manor and Perona (2004): light where one end is much denser."""

    def weigh(distances: np.ndarray, mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.exp(-6 * np.minimum((distances / np.maximum(mine * theirs, np.finfo(np.float32).tiny)) ** 2, 2))

    return _by_ends(lengths, points, np.sqrt(points.spatial(points.neighbors(k).radii())), weigh)


def _by_ends(
    lengths: sp.csr_matrix, points: Points, per_row: np.ndarray, weigh: Callable[..., np.ndarray]
) -> np.ndarray:
    return map_edges(lengths, per_row, lambda data, *ends: weigh(points.spatial(data), *ends), np.float32)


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


def inverse_distance(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """1 / (1 + d), as in RGCLI. The only weighting that depends on the unit of the features."""
    return 1 / (1 + lengths.data)


WEIGHTINGS: dict[str, Weighting] = {
    "local-gaussian": local_gaussian,
    "self-tuning": self_tuning,
    "gaussian": gaussian,
    "binary": binary,
    "cosine": cosine,
    "inverse-distance": inverse_distance,
    "reconstruction": reconstruction,
}


def weigh_edges(name: str, lengths: sp.csr_matrix, points: Points, k: int) -> sp.csr_matrix:
    weights = WEIGHTINGS[name](lengths, points, k).astype(np.float32, copy=False)
    return with_values(lengths, np.maximum(weights, LIGHTEST, out=weights))
