"""A 2-D map of some of a graph's rows."""

import numpy as np

from graphssl.graphs import KNN, Edges, Graph, Points
from graphssl.linalg import LaplacianSystem
from graphssl.neighbors import Search
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import Matrix, sample_rows
from graphssl.runtime.threads import use_threads

MAP_ROWS = 3000
EPOCHS = 200
REPULSIONS = 5


def map_rows(count: int, wanted: np.ndarray | None = None) -> np.ndarray:
    """A sample that keeps a picture light, with some rows that must be in it."""
    sample = sample_rows(np.arange(count), MAP_ROWS)
    return sample if wanted is None else np.union1d(sample, wanted)


def lay_out(graph: Graph, rows: np.ndarray, features: Matrix | None = None) -> np.ndarray:
    """(rows, 2) within the unit square: the features if they are 2-D, else a layout that keeps neighbours close."""
    if isinstance(features, np.ndarray) and features.shape[1] == 2:
        points = features[rows].astype(float)
    else:
        with use_threads(None):
            points = _force_layout(graph, rows)
    points -= points.min(axis=0)
    points /= points.max() or 1
    return np.asarray(points + (1 - points.max(axis=0)) / 2)


def _force_layout(graph: Graph, rows: np.ndarray) -> np.ndarray:
    """Noise diffused along the graph gives linked rows like values, which stand in for features."""
    rng, degrees = np.random.default_rng(0), np.maximum(graph.degrees, 1e-9 * (graph.degrees.max() or 1))
    system = LaplacianSystem(graph.weights, 0.03 * degrees, np.ones(len(graph), bool))
    everyone, parts = np.arange(len(graph)), []
    for _ in range(2):
        values = rng.standard_normal((len(graph), 16))
        for _ in range(2):
            values = system.solve(everyone, 0.03 * degrees[:, None] * values, 1e-2).x
        parts.append(values[rows])
    sketch = np.hstack(parts)
    sketch /= np.linalg.norm(sketch, axis=1, keepdims=True)
    links = Edges.from_matrix(
        graph.weights if len(rows) == len(graph) else KNN().build(Points(sketch, Search())).weights
    )
    axes, sizes, _ = np.linalg.svd(sketch - sketch.mean(axis=0), full_matrices=False)
    points = 10 * axes[:, :2] * sizes[:2] + rng.normal(0, 0.1, (len(rows), 2))
    # Heavier edges are drawn more often.
    strengths = np.sqrt(links.lengths, dtype=float)
    for epoch in range(EPOCHS if len(strengths) else 0):
        drawn = links.take(rng.choice(len(strengths), 4 * len(rows), p=strengths / strengths.sum()))
        strangers = rng.integers(len(rows), size=(len(drawn.heads), REPULSIONS))
        ends = drawn[:2] if epoch % 2 else drawn[1::-1]
        _nudge(points, *ends, strangers, 1 - epoch / EPOCHS)
    return np.asarray(points)


@kernel
def _nudge(points: np.ndarray, heads: np.ndarray, tails: np.ndarray, strangers: np.ndarray, rate: float) -> None:
    """Gradient steps on log(1 + d²) for linked rows and log(1 + 1/d²) for random pairs, as in LargeVis and UMAP."""
    for edge in range(len(heads)):
        head = heads[edge]
        for turn in range(-1, strangers.shape[1]):
            other = tails[edge] if turn < 0 else strangers[edge, turn]
            across, up = points[head, 0] - points[other, 0], points[head, 1] - points[other, 1]
            squared = across * across + up * up
            force = rate * (-0.5 if turn < 0 else 1 / (0.1 + squared)) / (1 + squared)
            points[head, 0] += force * across
            points[head, 1] += force * up
            if turn < 0:
                points[other, 0] -= force * across
                points[other, 1] -= force * up
