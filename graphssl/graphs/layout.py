"""A 2-D map of some of a graph's rows.

1. Random noise is diffused along the whole graph, so that linked rows get like values: an embedding.
2. The rows to be shown start at the embedding's first two principal components.
3. Stochastic gradient steps pull linked rows together and push random pairs apart, as in LargeVis and UMAP.
   Where only a sample is shown, few of its rows share an edge, so they are linked by their neighbours in the embedding.
"""

import numpy as np
import scipy.sparse as sp

from graphssl.graphs.edges import Edges, map_edges, with_values
from graphssl.graphs.weights import mean_local_kernel
from graphssl.linalg import LaplacianSystem
from graphssl.neighbors import find_neighbors
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import Matrix, sample_rows
from graphssl.runtime.threads import use_threads

MAP_ROWS = 3000  # keeps an HTML page under 600 kB
RESTART = 0.03  # of the diffusion's random walk, which so runs about 30 steps
NOISE_COLUMNS = 16  # per batch; batches bound the memory on a large graph
NOISE_BATCHES = 2
EMBEDDING_NEIGHBORS = 10  # as in the default graph
EPOCHS = 200  # UMAP's default on large data
NEGATIVE_SAMPLES = 5  # random rows pushed away per edge; UMAP's default
EDGES_PER_ROW = 4  # drawn in each epoch


def map_rows(count: int, wanted: np.ndarray | None = None) -> np.ndarray:
    """The rows to show out of `count`, in order: a sample that keeps a picture light, and any `wanted` ones."""
    sample = sample_rows(np.arange(count), MAP_ROWS)
    return sample if wanted is None else np.union1d(sample, wanted)


def lay_out(weights: sp.csr_matrix, rows: np.ndarray, features: Matrix | None = None) -> np.ndarray:
    """Positions for some of a graph's rows, centred in the unit square.

    Args:
        weights: (n, n), symmetric.
        rows: The rows to place, in order.
        features: (n, d). If d is 2, they are the map.

    Returns:
        (len(rows), 2).
    """
    if isinstance(features, np.ndarray) and features.shape[1] == 2:
        positions = features[rows].astype(float)
    else:
        with use_threads(None):
            positions = _force_layout(weights, rows)
    positions -= positions.min(axis=0)
    positions /= positions.max() or 1
    margins = (1 - positions.max(axis=0)) / 2
    return positions + margins


def _force_layout(weights: sp.csr_matrix, rows: np.ndarray) -> np.ndarray:
    rng = np.random.default_rng(0)
    embedding = _diffusion_embedding(weights, rows, rng)
    is_whole_graph = len(rows) == weights.shape[0]
    heads, tails, edge_weights = Edges.from_matrix(weights if is_whole_graph else _neighbor_weights(embedding))

    axes, singular_values, _ = np.linalg.svd(embedding - embedding.mean(axis=0), full_matrices=False)
    jitter = rng.normal(0, 0.1, (len(rows), 2))  # parts the rows that have the same embedding
    positions = 10 * axes[:, :2] * singular_values[:2] + jitter
    if not len(heads):
        return positions

    chances = np.sqrt(edge_weights, dtype=float)  # heavier edges are drawn more often
    chances /= chances.sum()
    for epoch in range(EPOCHS):
        drawn = rng.choice(len(chances), EDGES_PER_ROW * len(rows), p=chances)
        negatives = rng.integers(len(rows), size=(len(drawn), NEGATIVE_SAMPLES))
        heads, tails = tails, heads  # only heads are pushed, so the ends take turns
        _gradient_steps(positions, heads[drawn], tails[drawn], negatives, 1 - epoch / EPOCHS)
    return positions


def _diffusion_embedding(weights: sp.csr_matrix, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Unit vectors for `rows`: noise smoothed twice by (L + μD)⁻¹ μD, with μ = `RESTART`."""
    n_rows = weights.shape[0]
    degrees = weights @ np.ones(n_rows)
    degrees = np.maximum(degrees, 1e-9 * (degrees.max() or 1))  # an isolated row would make the system singular
    restarts = RESTART * degrees
    system = LaplacianSystem(weights, restarts, np.ones(n_rows, bool))
    batches = []
    for _ in range(NOISE_BATCHES):
        values = rng.standard_normal((n_rows, NOISE_COLUMNS))
        for _ in range(2):
            values = system.solve(np.arange(n_rows), restarts[:, None] * values, 1e-2).x
        batches.append(values[rows])
    embedding = np.hstack(batches)
    return embedding / np.linalg.norm(embedding, axis=1, keepdims=True)


def _neighbor_weights(embedding: np.ndarray) -> sp.csr_matrix:
    """The weights of the embedding's kNN graph."""
    near = find_neighbors(embedding, EMBEDDING_NEIGHBORS)
    lengths = Edges.from_lists(near).to_matrix(len(embedding))
    return with_values(lengths, map_edges(lengths, near.radii(), mean_local_kernel, np.float32))


@kernel
def _gradient_steps(
    positions: np.ndarray, heads: np.ndarray, tails: np.ndarray, negatives: np.ndarray, learning_rate: float
) -> None:
    """Descend on log(1 + d²) for each edge, and on log(1 + 1/d²) from its head to each of its `negatives`."""
    for edge in range(len(heads)):
        head = heads[edge]
        tail = tails[edge]
        dx = positions[head, 0] - positions[tail, 0]
        dy = positions[head, 1] - positions[tail, 1]
        pull = learning_rate * 0.5 / (1 + (dx * dx + dy * dy))
        positions[head, 0] -= pull * dx
        positions[head, 1] -= pull * dy
        positions[tail, 0] += pull * dx
        positions[tail, 1] += pull * dy
        for other in negatives[edge]:
            dx = positions[head, 0] - positions[other, 0]
            dy = positions[head, 1] - positions[other, 1]
            squared = dx * dx + dy * dy
            push = learning_rate * (1 / (0.1 + squared)) / (1 + squared)  # 0.1 keeps it finite at d = 0
            positions[head, 0] += push * dx
            positions[head, 1] += push * dy
