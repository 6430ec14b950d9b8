"""Measures of a graph's shape. They count edges and ignore weights."""

import numpy as np
import scipy.sparse as sp

from graphssl.graphs.edges import Edges
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import run_tasks

CLUSTERING_ROWS = 20_000
PATH_SOURCES = 64
SHORTEST_TAIL = 25


def describe(matrix: sp.csr_matrix, components: np.ndarray, codes: np.ndarray | None) -> dict[str, float]:
    degrees, rows = np.diff(matrix.indptr), np.arange(matrix.shape[0])
    spread, arrays = degrees.std(), (matrix.indptr, matrix.indices)
    paths = np.sum(run_tasks(lambda source: _breadth_first(*arrays, source), list(sample_rows(rows, PATH_SOURCES))), axis=0)
    stats = {
        "rows": len(rows),
        "edges": int(matrix.nnz // 2),
        "degree_min": int(degrees.min()),
        "degree_mean": float(degrees.mean()),
        "degree_max": int(degrees.max()),
        "degree_std": float(spread),
        "hubness": float(np.mean(((degrees - degrees.mean()) / spread) ** 3)) if spread else 0.0,
        "tail_exponent": tail_exponent(degrees),
        "components": int(components.max()) + 1,
        "largest_component": float(np.bincount(components).max() / len(rows)),
        "isolated": int((degrees == 0).sum()),
        "clustering": _mean_clustering(*arrays, sample_rows(rows, CLUSTERING_ROWS)),
        "path_length": float(paths[0] / paths[1]) if paths[1] else np.nan,
    }
    if codes is not None:
        edges = Edges.from_matrix(matrix)
        heads, tails = codes[edges.heads], codes[edges.tails]
        known = (heads >= 0) & (tails >= 0)
        stats["cross_class_share"] = float((heads != tails)[known].mean()) if known.any() else np.nan
    return stats


def tail_exponent(degrees: np.ndarray) -> float:
    """γ in P(degree) ∝ degree^-γ, from the start of the tail that fits best; NaN if there is no tail.

    Clauset, Shalizi and Newman (2009), "Power-law distributions in empirical data".
    """
    values, counts = np.unique(degrees[degrees > 0], return_counts=True)
    fits = []
    for start in range(len(values) - 2):
        tail, weights = values[start:], counts[start:]
        if weights.sum() < max(SHORTEST_TAIL, len(degrees) // 100):
            break
        exponent = 1 + 1 / np.average(np.log(tail / (tail[0] - 0.5)), weights=weights)
        beyond = ((tail + 0.5) / (tail[0] - 0.5)) ** (1 - exponent)
        fits.append((np.abs(1 - np.cumsum(weights) / weights.sum() - beyond).max(), exponent))
    return float(min(fits)[1]) if fits else np.nan


@kernel
def _breadth_first(starts: np.ndarray, columns: np.ndarray, source: int) -> tuple[int, int]:
    """The total hops from the source to the rows that it reaches, and how many those are."""
    hops, queue = np.full(len(starts) - 1, -1, np.int32), np.empty(len(starts), np.int32)
    hops[source], queue[0], done, queued, total = 0, source, 0, 1, 0
    while done < queued:
        row = queue[done]
        done, total = done + 1, total + hops[row]
        for edge in range(starts[row], starts[row + 1]):
            if hops[columns[edge]] < 0:
                hops[columns[edge]], queue[queued] = hops[row] + 1, columns[edge]
                queued += 1
    return total, queued - 1


@kernel
def _mean_clustering(starts: np.ndarray, columns: np.ndarray, rows: np.ndarray) -> float:
    marks, total = np.full(len(starts) - 1, -1), 0.0
    for row in rows:
        degree, closed = starts[row + 1] - starts[row], 0
        if degree < 2:
            continue
        for edge in range(starts[row], starts[row + 1]):
            marks[columns[edge]] = row
        for edge in range(starts[row], starts[row + 1]):
            for onward in range(starts[columns[edge]], starts[columns[edge] + 1]):
                closed += marks[columns[onward]] == row
        total += closed / degree / (degree - 1)
    return total / len(rows)
