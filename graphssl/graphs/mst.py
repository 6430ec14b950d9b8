"""The minimum spanning tree, alone and united with the mutual kNN graph."""

from typing import ClassVar

import numpy as np

from graphssl.graphs.components import merge_components
from graphssl.graphs.connect import join_components, nearest_outside
from graphssl.graphs.constructor import Constructor
from graphssl.graphs.edges import Edges
from graphssl.graphs.knn import MutualKNN
from graphssl.graphs.points import Points


class MST(Constructor, name="mst"):
    """The tree of least total distance over all rows, by Borůvka's (1926) algorithm.

    It is the true minimum wherever the search is exact. After an approximate search it is the minimum
    over the k-nearest-neighbour edges, with any separate parts joined by their shortest edges.
    """

    size_option: ClassVar[str | None] = None

    def edges(self, points: Points) -> Edges:
        near, alone = points.neighbors(self.k), np.arange(len(points), dtype=np.int32)
        if near.backend == "exact" and points.features is not None:
            return _boruvka(points, self.k)
        components, forest = merge_components(alone, Edges.from_lists(near, near.indices >= 0))
        return Edges.union(forest, join_components(points, components, None))


class MutualKNNMST(MutualKNN, name="mutual-knn-mst"):
    """The mutual kNN graph united with the minimum spanning tree, which connects it (after Ozaki et al. 2011)."""

    def edges(self, points: Points) -> Edges:
        return Edges.union(super().edges(points), MST(k=self.k).edges(points))


def _boruvka(points: Points, k: int) -> Edges:
    """Each component takes its shortest way out; a row searches past its list only if it might hold that way."""
    near, rows = points.neighbors(k), np.arange(len(points), dtype=np.int32)
    components, tree = rows, Edges.union()
    # Each row's nearest row in another component. Once that has been merged in, the length is a lower bound.
    exits = Edges(rows, rows.copy(), near.radii())
    while components.max() > 0:
        is_outside = (components[near.indices] != components[:, None]) & (near.indices >= 0)
        listed, slots = is_outside.any(axis=1), is_outside.argmax(axis=1)
        tails = np.where(listed, near.indices[rows, slots], exits.tails)
        lengths = np.where(listed, near.distances[rows, slots], exits.lengths)
        is_known = components[tails] != components
        shortest = np.full(components.max() + 1, np.inf, np.float32)
        np.minimum.at(shortest, components[is_known], lengths[is_known])
        is_moving = components != np.bincount(components).argmax()  # the largest can wait for the others
        is_moving[points.space.void] = False
        doubtful = np.flatnonzero(is_moving & ~is_known & (lengths < shortest[components]))
        found = nearest_outside(points.space, components, doubtful) if len(doubtful) else Edges.union()
        exits.tails[found.heads], exits.lengths[found.heads] = found.tails, found.lengths
        offers = Edges.union(Edges(rows, tails, lengths).take(is_known & is_moving), found)
        components, taken = merge_components(components, offers.shortest_per(components))
        if not len(taken.heads):
            break
        tree = Edges.union(tree, taken)
    return tree
