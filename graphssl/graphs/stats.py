"""Measures of a graph's shape. They count edges and ignore weights."""

import numpy as np
import scipy.sparse as sp

from graphssl.graphs.edges import Edges
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import run_tasks

CLUSTERING_ROWS = 20_000  # a mean of this many values from 0 to 1 has a standard error below 0.004
PATH_SOURCES = 64  # each costs a pass over the whole graph
MIN_TAIL_ROWS = 25  # and 1% of the rows: a shorter tail fits any exponent


def describe(matrix: sp.csr_matrix, components: np.ndarray, codes: np.ndarray | None) -> dict[str, float]:
    """The statistics that `Graph.stats` returns.

    Args:
        matrix: (n, n), symmetric.
        components: (n,) each row's component.
        codes: (n,) each row's class or -1, if there are labels.
    """
    n_rows = matrix.shape[0]
    degrees = np.diff(matrix.indptr)
    clustering_rows = sample_rows(np.arange(n_rows), CLUSTERING_ROWS)
    stats = {
        "rows": n_rows,
        "edges": int(matrix.nnz // 2),
        "degree_min": int(degrees.min()),
        "degree_mean": float(degrees.mean()),
        "degree_max": int(degrees.max()),
        "degree_std": float(degrees.std()),
        "hubness": _skewness(degrees),
        "tail_exponent": tail_exponent(degrees),
        "components": int(components.max()) + 1,
        "largest_component": float(np.bincount(components).max() / n_rows),
        "isolated": int((degrees == 0).sum()),
        "clustering": _mean_clustering(matrix.indptr, matrix.indices, clustering_rows),
        "path_length": _mean_path_length(matrix),
    }
    if codes is not None:
        stats["cross_class_share"] = _cross_class_share(matrix, codes)
    return stats


def tail_exponent(degrees: np.ndarray) -> float:
    """γ in P(degree) ∝ degree^-γ, from the start of the tail that fits best; NaN if there is no tail.

    For each start, γ is the approximate maximum-likelihood estimate for whole numbers, and the fit is judged by the
    Kolmogorov-Smirnov distance. Clauset, Shalizi and Newman (2009), "Power-law distributions in empirical data".
    """
    values, counts = np.unique(degrees[degrees > 0], return_counts=True)
    fits = []
    for start in range(len(values) - 2):
        tail = values[start:]
        tail_counts = counts[start:]
        if tail_counts.sum() < max(MIN_TAIL_ROWS, len(degrees) // 100):
            break
        lower_edge = tail[0] - 0.5
        exponent = 1 + 1 / np.average(np.log(tail / lower_edge), weights=tail_counts)
        fitted_survival = ((tail + 0.5) / lower_edge) ** (1 - exponent)
        observed_survival = 1 - np.cumsum(tail_counts) / tail_counts.sum()
        fits.append((np.abs(observed_survival - fitted_survival).max(), exponent))
    return float(min(fits)[1]) if fits else np.nan


def _skewness(values: np.ndarray) -> float:
    deviation = values.std()
    return float(np.mean(((values - values.mean()) / deviation) ** 3)) if deviation else 0.0


def _cross_class_share(matrix: sp.csr_matrix, codes: np.ndarray) -> float:
    edges = Edges.from_matrix(matrix)
    head_codes = codes[edges.heads]
    tail_codes = codes[edges.tails]
    is_known = (head_codes >= 0) & (tail_codes >= 0)
    return float((head_codes != tail_codes)[is_known].mean()) if is_known.any() else np.nan


def _mean_path_length(matrix: sp.csr_matrix) -> float:
    sources = list(sample_rows(np.arange(matrix.shape[0]), PATH_SOURCES))
    searches = run_tasks(lambda source: _breadth_first(matrix.indptr, matrix.indices, source), sources)
    total_hops, n_paths = np.sum(searches, axis=0)
    return float(total_hops / n_paths) if n_paths else np.nan


@kernel
def _breadth_first(indptr: np.ndarray, indices: np.ndarray, source: int) -> tuple[int, int]:
    """The total hops from the source to the rows that it reaches, and how many those are."""
    hops = np.full(len(indptr) - 1, -1, np.int32)
    hops[source] = 0
    queue = np.empty(len(indptr), np.int32)
    queue[0] = source
    n_queued = 1
    n_done = 0
    total_hops = 0
    while n_done < n_queued:
        row = queue[n_done]
        n_done += 1
        total_hops += hops[row]
        for edge in range(indptr[row], indptr[row + 1]):
            other = indices[edge]
            if hops[other] < 0:
                hops[other] = hops[row] + 1
                queue[n_queued] = other
                n_queued += 1
    return total_hops, n_queued - 1


@kernel
def _mean_clustering(indptr: np.ndarray, indices: np.ndarray, rows: np.ndarray) -> float:
    """The mean over `rows` of the share of a row's pairs of neighbours that are linked."""
    neighbor_of = np.full(len(indptr) - 1, -1)
    total = 0.0
    for row in rows:
        degree = indptr[row + 1] - indptr[row]
        if degree < 2:
            continue
        for edge in range(indptr[row], indptr[row + 1]):
            neighbor_of[indices[edge]] = row
        linked_pairs = 0
        for edge in range(indptr[row], indptr[row + 1]):
            for onward in range(indptr[indices[edge]], indptr[indices[edge] + 1]):
                linked_pairs += neighbor_of[indices[onward]] == row
        total += linked_pairs / degree / (degree - 1)
    return total / len(rows)
