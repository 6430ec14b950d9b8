"""Connected components and spanning forests, by union-find.

`benchmarks/plumbing_graphs.py` puts both at three times the speed of SciPy's, or more.
"""

import numpy as np
import scipy.sparse as sp

from graphssl.graphs.edges import Edges
from graphssl.runtime.jit import kernel, subroutine


def connected_components(matrix: sp.csr_matrix, keep: np.ndarray | None = None) -> np.ndarray:
    """(n,) each row's component, numbered from 0 in the order of their first rows.

    Args:
        matrix: (n, n), symmetric, with sorted columns.
        keep: (nnz,) which stored entries count as edges; by default, all.
    """
    parents = np.arange(matrix.shape[0], dtype=np.int32)
    _unite_entries(matrix.indptr, matrix.indices, np.empty(0, bool) if keep is None else keep, parents)
    return _number_sets(parents)


def merge_components(components: np.ndarray, edges: Edges) -> tuple[np.ndarray, Edges]:
    """Kruskal's rule: take, shortest first, each edge that joins two components.

    Returns:
        (n,) the components after merging, and the edges that were taken.
    """
    edges = edges.shortest_first()
    parents = np.arange(components.max() + 1, dtype=np.int32)
    is_taken = np.empty(len(edges.heads), bool)
    _unite_pairs(components[edges.heads], components[edges.tails], parents, is_taken)
    return _number_sets(parents)[components], edges.take(is_taken)


def _number_sets(parents: np.ndarray) -> np.ndarray:
    """Follow the parents to the roots by pointer jumping, and number the roots in order."""
    while True:
        grandparents = parents[parents]
        if np.array_equal(grandparents, parents):
            break
        parents = grandparents
    is_root = parents == np.arange(len(parents))
    return np.cumsum(is_root, dtype=np.int32)[parents] - 1


@subroutine
def _unite(parents: np.ndarray, first: int, second: int) -> bool:
    """Unite two sets under the lower root, by Rem's algorithm with splicing. False if they were one already."""
    while parents[first] != parents[second]:
        if parents[first] < parents[second]:
            first, second = second, first
        old_parent = parents[first]
        parents[first] = parents[second]
        if old_parent == first:
            return True
        first = old_parent
    return False


@kernel
def _unite_entries(indptr: np.ndarray, indices: np.ndarray, keep: np.ndarray, parents: np.ndarray) -> None:
    """An empty `keep` keeps every entry."""
    for row in range(len(parents)):
        for entry in range(indptr[row], indptr[row + 1]):
            if indices[entry] > row:  # the lower triangle holds every edge
                break
            if not len(keep) or keep[entry]:
                _unite(parents, np.int32(row), np.int32(indices[entry]))


@kernel
def _unite_pairs(heads: np.ndarray, tails: np.ndarray, parents: np.ndarray, is_taken: np.ndarray) -> None:
    for edge in range(len(heads)):
        is_taken[edge] = _unite(parents, heads[edge], tails[edge])
