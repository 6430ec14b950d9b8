"""Shortest paths from a set of rows.

`benchmarks/plumbing_graphs.py` times this beside SciPy's `dijkstra`, which also leaves ties to its heap's order.
"""

import numpy as np
import scipy.sparse as sp

from graphssl.runtime.heap import pop, push
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import prefetch


def nearest_sources(lengths: sp.csr_matrix, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dijkstra's search from all sources at once. Of equally near sources, the lowest-numbered wins.

    Args:
        lengths: (n, n) edge lengths. A stored zero is an edge.
        sources: Distinct row numbers.

    Returns:
        (n,) each row's nearest source, or -1 if no path leads to one; and (n,) the length of that path, or infinity.
    """
    origins = np.full(lengths.shape[0], -1, np.int32)
    origins[sources] = sources
    distances = np.full(lengths.shape[0], np.inf)
    distances[sources] = 0
    capacity = lengths.nnz + 1  # a row is pushed at most once per edge into it
    heap_costs = np.empty(capacity)
    heap_rows = np.empty(capacity, np.int32)
    sources = np.asarray(sources, np.int32)
    _dijkstra(lengths.indptr, lengths.indices, lengths.data, sources, origins, distances, heap_costs, heap_rows)
    return origins, distances


@kernel
def _dijkstra(
    indptr: np.ndarray,
    indices: np.ndarray,
    lengths: np.ndarray,
    sources: np.ndarray,
    origins: np.ndarray,
    distances: np.ndarray,
    heap_costs: np.ndarray,
    heap_rows: np.ndarray,
) -> None:
    indptr_2d = np.expand_dims(indptr, 0)  # `prefetch` takes matrices
    indices_2d = np.expand_dims(indices, 0)
    lengths_2d = np.expand_dims(lengths, 0)
    heap_size = 0
    n_started = 0
    while n_started < len(sources) or heap_size:
        if n_started < len(sources):  # the sources come first in any case, so they skip the heap
            distance = 0.0
            row = sources[n_started]
            n_started += 1
        else:
            distance, row, heap_size = pop(heap_costs, heap_rows, heap_size)
            # The heap's new top is likely to be next; its edges load while this row's are relaxed.
            prefetch(indices_2d, 0, indptr[heap_rows[0]])
            prefetch(lengths_2d, 0, indptr[heap_rows[0]])
            if distance > distances[row]:  # a shorter path was found after this one was pushed
                continue
        # Unsigned indices spare Numba's test for negative ones.
        for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            other = np.uint32(indices[edge])
            through_row = distance + lengths[edge]
            if through_row > distances[other]:
                continue
            if through_row < distances[other]:
                distances[other] = through_row
                origins[other] = origins[row]
                heap_size = push(heap_costs, heap_rows, heap_size, through_row, other)
                prefetch(indptr_2d, 0, other)
            elif origins[other] != other:
                origins[other] = min(origins[other], origins[row])
