"""Finds the labelled rows that are copies or near copies of each other."""

import numpy as np
import scipy.sparse as sp

from graphssl.graphs import Edges, Graph
from graphssl.graphs.components import merge_components
from graphssl.graphs.points import spatial
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import in_spans

# Of a neighbourhood's radius. With ten rows within the radius, about one lies this near by chance on a plane, and in
# five dimensions one in twenty-four.
NEAR_COPY = 1 / 3
# The cosine between the links of two rows. Unweighted copies with 20 links pass it if they share all but one.
SAME_LINKS = 0.95


def copy_groups(graph: Graph, rows: np.ndarray) -> np.ndarray:
    """(l,) a number from 0 up for each of the labelled `rows`, which its copies and near copies share."""
    groups = np.arange(len(rows), dtype=np.int32)
    if graph.copies is not None:
        groups = np.unique(graph.copies[rows], return_inverse=True)[1].astype(np.int32)
    heads, tails, entries = _edges_within(graph.weights, rows)
    if not len(entries):
        return groups
    if graph.lengths is None or graph.radii is None:
        is_copy = _have_same_links(graph, rows[heads], rows[tails], graph.weights.data[entries])
    else:
        lengths = spatial(graph.lengths.data[entries], graph.metric)
        radii = np.minimum(graph.radii[rows[heads]], graph.radii[rows[tails]])
        is_copy = lengths <= NEAR_COPY * np.maximum(radii, _unlabelled_radius(graph.radii, rows))
    if not is_copy.any():
        return groups
    links = Edges(heads, tails, np.zeros(len(heads), np.float32)).take(is_copy)
    return merge_components(groups, links)[0]


def _edges_within(weights: sp.csr_matrix, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each edge between two of `rows`, once: the places of its ends in `rows`, and its own in the matrix's entries."""
    places = np.full(weights.shape[0], -1, np.int32)
    places[rows] = np.arange(len(rows))
    starts = weights.indptr[rows]
    counts = weights.indptr[rows + 1] - starts
    heads = np.repeat(places[rows], counts)
    entries = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(len(heads))
    tails = places[weights.indices[entries]]
    is_within = tails > heads
    return heads[is_within], tails[is_within], entries[is_within]


def _unlabelled_radius(radii: np.ndarray, rows: np.ndarray) -> float:
    """Many near copies shrink their own radii, so the rows that are still to be labelled set a floor."""
    others = sample_rows(np.delete(radii, rows), 1024)
    return float(np.median(others)) if len(others) else 0.0


def _have_same_links(graph: Graph, heads: np.ndarray, tails: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For a graph without distances: whether the ends of each edge have nearly the same weights to the other rows.

    Each end is given the edge's weight to itself as well, which makes the rows of exact copies equal.
    """
    degrees = graph.degrees[heads], graph.degrees[tails]
    alike = np.flatnonzero(np.minimum(*degrees) >= SAME_LINKS**4 * np.maximum(*degrees))  # saves most of the work

    def are_parallel(span: slice) -> np.ndarray:
        edges = alike[span]
        first = graph.weights[heads[edges]].astype(float)
        second = graph.weights[tails[edges]].astype(float)
        own = weights[edges].astype(float) ** 2
        product = _row_products(first, second) + 2 * own
        norms = np.sqrt(_row_products(first, first) + own) * np.sqrt(_row_products(second, second) + own)
        return product >= SAME_LINKS * norms

    is_same = np.zeros(len(heads), bool)
    is_same[alike] = in_spans(are_parallel, len(alike), bool, 4096)
    return is_same


def _row_products(first: sp.csr_matrix, second: sp.csr_matrix) -> np.ndarray:
    return first.multiply(second) @ np.ones(first.shape[1])
