"""The base of every graph constructor."""

from typing import ClassVar

from graphssl.errors import check_choice, check_count
from graphssl.graphs.edges import Edges
from graphssl.graphs.graph import Graph
from graphssl.graphs.points import Points
from graphssl.graphs.weights import WEIGHTINGS, weigh_edges
from graphssl.registry import Component
from graphssl.runtime.progress import stage


class Constructor(Component):
    """Picks edges; symmetry, weights and checks are shared. A subclass writes `edges`.

    Options:
        k: Neighbours per row.
        weights: A name in `graphssl.graphs.weights.WEIGHTINGS`.
    """

    kind: ClassVar[str] = "graph"
    registry: ClassVar[dict[str, type]] = {}
    size_option: ClassVar[str | None] = "k"  # the option that sets the number of edges

    k: int = 10
    weights: str = "local-gaussian"

    def __post_init__(self) -> None:
        check_count("k", self.k)
        check_choice("weights", self.weights, WEIGHTINGS)

    @property
    def uses_labels(self) -> bool:
        """Whether the edges depend on which rows are labelled."""
        return False

    @property
    def list_length(self) -> int:
        """The neighbours per row that `edges` will ask for, so that one search can serve several graphs."""
        return self.k

    def edges(self, points: Points) -> Edges:
        raise NotImplementedError(f"{type(self).__name__} must define edges(points).")

    def build(self, points: Points) -> Graph:
        with stage("graph"):
            lengths = Edges(*self.edges(points)).to_matrix(len(points))
            weights = weigh_edges(self.weights, lengths, points, self.k)
        description = f"{self.describe()}, {points.describe()}"
        return Graph(
            weights,
            lengths,
            description=description,
            remarks=points.remarks(),
            fingerprint=points.fingerprint,
            metric=points.search.metric,
            radii=points.radii,
        )
