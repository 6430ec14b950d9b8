"""Berton's graphs, whose edges lean towards the labelled rows. They use which rows are labelled, not the classes."""

from typing import ClassVar

import numpy as np

from graphssl.errors import check_count
from graphssl.graphs.components import connected_components
from graphssl.graphs.constructor import Constructor
from graphssl.graphs.edges import Edges
from graphssl.graphs.knn import is_mutual
from graphssl.graphs.points import Points


class RGCLI(Constructor, name="rgcli"):
    """Each row links to the mutual neighbours j that minimise δ(row, j) + δ(j, nearest labelled row).

    Berton, Faleiros, Valejo, Valverde-Rebaza and Lopes (2017), "RGCLI: robust graph that considers labeled
    instances for semi-supervised learning". The authors' weights are `weights="inverse-distance"`.

    Options:
        k: The candidates.
        links: How many each row picks.
    """

    size_option: ClassVar[str | None] = "links"

    k: int = 20
    links: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("links", self.links)

    @property
    def uses_labels(self) -> bool:
        return True

    def edges(self, points: Points) -> Edges:
        return _towards_labels(points, self.k, self.links)


class GBILI(Constructor, name="gbili"):
    """RGCLI's best link per row; then rows in unlabelled components link to all their neighbours in labelled ones.

    After Berton and Lopes (2014), "Graph construction based on labeled instances for semi-supervised learning".

    Options:
        k: The candidates.
    """

    @property
    def uses_labels(self) -> bool:
        return True

    def edges(self, points: Points) -> Edges:
        near, edges = points.neighbors(self.k), _towards_labels(points, self.k, 1)
        components = connected_components(edges.to_matrix(len(points)))
        is_anchored = np.isin(components, components[points.labelled_rows()])
        return Edges.union(edges, Edges.from_lists(near, ~is_anchored[:, None] & is_anchored[near.indices]))


def _towards_labels(points: Points, k: int, links: int) -> Edges:
    sources = points.labelled_rows()
    near = points.neighbors(k)
    mutual, chosen = is_mutual(near), np.zeros(near.indices.shape, bool)
    # A row that can reach no label is a last resort, but still a candidate.
    reach = np.minimum(points.distances_to(sources), 1e37)
    costs, rows = np.where(mutual, near.distances + reach[near.indices], np.inf), np.arange(len(near))
    for _ in range(min(links, near.k)):
        best = costs.argmin(axis=1)
        chosen[rows, best], costs[rows, best] = True, np.inf
    return Edges.from_lists(near, chosen & mutual)
