"""The k-nearest-neighbour graphs."""

import numpy as np

from graphssl.graphs.constructor import Constructor
from graphssl.graphs.edges import Edges
from graphssl.graphs.points import Points
from graphssl.neighbors import Neighbors
from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_split


class KNN(Constructor, name="knn"):
    """Links two rows if either is among the other's k nearest."""

    def edges(self, points: Points) -> Edges:
        return Edges.from_lists(points.neighbors(self.k))


class MutualKNN(Constructor, name="mutual-knn"):
    """Links two rows if each is among the other's k nearest, so no row becomes a hub.

    Ozaki, Shimbo, Komachi and Matsumoto (2011), "Using the mutual k-nearest neighbor graphs for
    semi-supervised classification of natural language data".
    """

    def edges(self, points: Points) -> Edges:
        near = points.neighbors(self.k)
        return Edges.from_lists(near, is_mutual(near) & (near.indices > np.arange(len(near))[:, None]))


def is_mutual(near: Neighbors) -> np.ndarray:
    """For each listed neighbour, whether it lists the row in return."""
    mutual = np.empty(near.indices.shape, bool)
    run_split(_mark_mutual, len(near), near.indices, mutual)
    return mutual


@kernel
def _mark_mutual(start: int, stop: int, indices: np.ndarray, mutual: np.ndarray) -> None:
    for row in range(start, stop):
        for slot in range(indices.shape[1]):
            other, found = indices[row, slot], False
            for back in range(indices.shape[1]):
                found |= indices[other, back] == row
            mutual[row, slot] = found & (other >= 0)
