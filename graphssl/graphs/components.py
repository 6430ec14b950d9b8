"""Connected components and spanning forests, by union-find."""

import numpy as np
import scipy.sparse as sp

from graphssl.graphs.edges import Edges
from graphssl.runtime.jit import kernel, subroutine


def connected_components(matrix: sp.csr_matrix, keep: np.ndarray | None = None) -> np.ndarray:
    """Number each row's component, from 0 in order of first row. `keep` masks the stored entries."""
    parents = np.arange(matrix.shape[0], dtype=np.int32)
    _link_rows(matrix.indptr, matrix.indices, np.empty(0, bool) if keep is None else keep, parents)
    return _numbered(parents)


def merge_components(components: np.ndarray, edges: Edges) -> tuple[np.ndarray, Edges]:
    """Kruskal's rule: take, shortest first, each edge that joins two components. Returns both results."""
    edges = edges.shortest_first()
    parents, is_taken = np.arange(components.max() + 1, dtype=np.int32), np.empty(len(edges.heads), bool)
    _link_pairs(components[edges.heads], components[edges.tails], parents, is_taken)
    return _numbered(parents)[components], edges.take(is_taken)


def _numbered(parents: np.ndarray) -> np.ndarray:
    while (parents != (grandparents := parents[parents])).any():
        parents = grandparents
    return np.cumsum(parents == np.arange(len(parents)), dtype=np.int32)[parents] - 1


@subroutine
def _link(parents: np.ndarray, a: int, b: int) -> bool:
    """Unite two sets under the lower root (Rem's algorithm); false if they were one already."""
    while parents[a] != parents[b]:
        if parents[a] < parents[b]:
            a, b = b, a
        above, parents[a] = parents[a], parents[b]
        if above == a:
            return True
        a = above
    return False


@kernel
def _link_rows(starts: np.ndarray, columns: np.ndarray, keep: np.ndarray, parents: np.ndarray) -> None:
    for row in range(len(parents)):
        for entry in range(starts[row], starts[row + 1]):
            if columns[entry] > row:
                break
            if not len(keep) or keep[entry]:
                _link(parents, np.int32(row), np.int32(columns[entry]))


@kernel
def _link_pairs(heads: np.ndarray, tails: np.ndarray, parents: np.ndarray, is_taken: np.ndarray) -> None:
    for edge in range(len(heads)):
        is_taken[edge] = _link(parents, heads[edge], tails[edge])
