"""Shortest paths from a set of rows."""

import numpy as np
import scipy.sparse as sp

from graphssl.runtime.heap import pop, push
from graphssl.runtime.jit import kernel


def nearest_sources(lengths: sp.csr_matrix, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Dijkstra's search from all sources at once: each row's nearest source (-1 if none) and its distance."""
    origins, distances = np.full(lengths.shape[0], -1, np.int32), np.full(lengths.shape[0], np.inf)
    origins[sources], distances[sources] = sources, 0
    room = len(sources) + lengths.nnz + 1
    costs, items = np.zeros(room), np.empty(room, np.int32)
    items[: len(sources)] = sources
    _settle(lengths.indptr, lengths.indices, lengths.data, origins, distances, costs, items, len(sources))
    return origins, distances


@kernel
def _settle(
    starts: np.ndarray, columns: np.ndarray, lengths: np.ndarray, origins: np.ndarray, distances: np.ndarray,
    costs: np.ndarray, items: np.ndarray, size: int,
) -> None:  # fmt: skip
    while size:
        distance, row, size = pop(costs, items, size)
        if distance > distances[row]:
            continue
        for edge in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            other, onward = np.uint32(columns[edge]), distance + lengths[edge]
            if onward <= distances[other]:
                if onward < distances[other]:
                    distances[other], origins[other] = onward, origins[row]
                    size = push(costs, items, size, onward, other)
                elif origins[other] != other:
                    origins[other] = min(origins[other], origins[row])
