"""Edge weights from edge lengths. None needs tuning.

Below, d is an edge's length and r_i is row i's distance to its k-th neighbour.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError
from graphssl.graphs.edges import entry_rows, map_edges, with_values
from graphssl.graphs.points import Points
from graphssl.graphs.reconstruction import reconstruction
from graphssl.neighbors.pairs import pair_distances
from graphssl.neighbors.space import make_space
from graphssl.runtime.memory import require_memory

# (the (n, n) matrix of lengths, the points, k) -> (nnz,) a weight for each stored entry
Weighting = Callable[[sp.csr_matrix, Points, int], np.ndarray]

# Every edge that a constructor picked must carry something, however long it is.
MIN_WEIGHT = 1e-6
LOCAL_DECAY = 4  # as in Calder et al. (2020), "Poisson learning": the k-th neighbour weighs about 2% of a copy
SELF_TUNING_DECAY = 6  # between rows of equal radius, the k-th neighbour weighs about 0.25% of a copy
# Caps on the exponents keep long edges from underflowing.
MAX_LOCAL_RATIO = 3  # of d / r
MAX_SELF_TUNING_RATIO = 2  # of d² / (r_i r_j); the weight there is 6·10⁻⁶, just above `MIN_WEIGHT`
BYTES_TO_SYMMETRISE = 32  # per entry: its value, the transposed entry and their mean, in float64
MIN_RADIUS = np.finfo(np.float32).tiny  # a row with k copies has a radius of 0


def local_kernel(distances: np.ndarray, radii: np.ndarray) -> np.ndarray:
    """exp(-4 d² / r²)."""
    with np.errstate(over="ignore"):
        ratios = distances / np.maximum(radii, MIN_RADIUS)
    return np.exp(-LOCAL_DECAY * np.minimum(ratios, MAX_LOCAL_RATIO) ** 2)


def mean_local_kernel(distances: np.ndarray, head_radii: np.ndarray, tail_radii: np.ndarray) -> np.ndarray:
    """The mean of `local_kernel` over an edge's two ends."""
    return (local_kernel(distances, head_radii) + local_kernel(distances, tail_radii)) / 2


def local_gaussian(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """The mean over both ends of exp(-4 d² / r²)."""

    def weigh(distances: np.ndarray, head_radii: np.ndarray, tail_radii: np.ndarray) -> np.ndarray:
        return mean_local_kernel(points.spatial(distances), head_radii, tail_radii)

    return map_edges(lengths, _radii(points, k), weigh, np.float32)


def self_tuning(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """exp(-6 d² / (r_i r_j)), after Zelnik-Manor and Perona (2004): light where one end is much denser."""

    # The radii come as square roots, since their own product can overflow or underflow.
    def weigh(distances: np.ndarray, head_roots: np.ndarray, tail_roots: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            ratios = (points.spatial(distances) / np.maximum(head_roots * tail_roots, MIN_RADIUS)) ** 2
        return np.exp(-SELF_TUNING_DECAY * np.minimum(ratios, MAX_SELF_TUNING_RATIO))

    return map_edges(lengths, np.sqrt(_radii(points, k)), weigh, np.float32)


def gaussian(lengths: sp.csr_matrix, points: Points, k: int) -> np.ndarray:
    """exp(-d² / 2σ²), with σ a third of the mean r (de Sousa et al. 2013)."""
    mean_radius = _radii(points, k).mean(dtype=float)
    sigma = np.float64(mean_radius / 3 if mean_radius > 0 else 1)
    return np.exp(-0.5 * (points.spatial(lengths.data) / sigma) ** 2)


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
# These treat an edge's two ends alike, to the last bit, which spares them a transpose.
_SYMMETRIC = (local_gaussian, self_tuning, gaussian, binary, cosine, inverse_distance)


def weigh_edges(name: str, lengths: sp.csr_matrix, points: Points, k: int) -> sp.csr_matrix:
    """The symmetric matrix of weights, with the entries of `lengths`.

    Where a weighting gives an edge's two directions different values, the edge gets their mean.
    """
    weighting = WEIGHTINGS[name]
    if weighting in _SYMMETRIC:
        values = weighting(lengths, points, k)
    else:
        require_memory(BYTES_TO_SYMMETRISE * lengths.nnz, f"Weighing {lengths.nnz // 2:,} edges by {name}", "Lower k.")
        values = np.asarray(weighting(lengths, points, k), float)
        if values.shape != (lengths.nnz,) or not np.isfinite(values).all():
            raise InputError(f"The weighting {name!r} must return a finite number for each entry of lengths.data.")
        reverse_values = with_values(lengths, values).T.tocsr().data
        values = (values + reverse_values) / 2
    values = values.astype(np.float32, copy=False)
    return with_values(lengths, np.maximum(values, MIN_WEIGHT, out=values))


def _radii(points: Points, k: int) -> np.ndarray:
    return points.spatial(points.neighbors(k).radii())
