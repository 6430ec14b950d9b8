"""The base of every graph constructor."""

from typing import ClassVar

from graphssl.errors import check_choice, check_count
from graphssl.graphs.edges import Edges
from graphssl.graphs.graph import Graph
from graphssl.graphs.points import Points
from graphssl.graphs.weights import WEIGHTINGS, weigh_edges
from graphssl.registry import Component
from graphssl.runtime.memory import require_memory
from graphssl.runtime.progress import stage


class Constructor(Component):
    """Picks a graph's edges. A subclass writes `edges`; symmetry, weights and checks are done for it.

    Annotated class attributes become options, and `class Mine(Constructor, name="mine")` registers a name.

    Options:
        k: Neighbours per row.
        weights: A name in `graphssl.graphs.weights.WEIGHTINGS`.

    Examples:
        >>> import graphssl
        >>> from graphssl.graphs import Constructor, Edges
        >>> class Within(Constructor):
        ...     limit: float = 1.5
        ...
        ...     def edges(self, points):
        ...         near = points.neighbors(self.k)
        ...         return Edges.from_lists(near, near.distances <= self.limit)
        >>> graphssl.build_graph([[0.0], [1.0], [2.0], [9.0]], Within()).n_edges
        2
    """

    kind: ClassVar[str] = "graph"
    registry: ClassVar[dict[str, type]] = {}
    # The option that sets the number of edges, which `compare(match_edges=True)` adjusts.
    size_option: ClassVar[str | None] = "k"
    # Peak memory per listed neighbour, the lists included, as `benchmarks/graph_memory.py` measures it.
    bytes_per_neighbor: ClassVar[int] = 50

    k: int = 10
    weights: str = "local-gaussian"

    def __post_init__(self) -> None:
        check_count("k", self.k)
        check_choice("weights", self.weights, WEIGHTINGS)

    @property
    def uses_labels(self) -> bool:
        """Whether the edges depend on which rows are labelled, so that `compare` rebuilds them for each split.

        `compare` also notices by itself when `edges` reads the labels from `points`.
        """
        return False

    @property
    def list_length(self) -> int:
        """The neighbours per row that `edges` will ask for, so that one search can serve several graphs."""
        return self.k

    def edges(self, points: Points) -> Edges:
        """The edges between `points`, with their lengths. Each needs to be given in one direction only."""
        raise NotImplementedError(f"{type(self).__name__} must define edges(points).")

    def check_memory(self, n_rows: int) -> None:
        """Refuse, before any search, a graph that cannot fit."""
        neighbors = min(int(self.list_length), n_rows - 1)
        bytes_per_k = n_rows * self.bytes_per_neighbor
        require_memory(
            neighbors * bytes_per_k,
            f"The graph {self.name} on {n_rows:,} rows, with {neighbors:,} neighbours each,",
            lambda free: f"Lower k: about {int(free / bytes_per_k):,} neighbours each would fit.",
        )

    def build(self, points: Points) -> Graph:
        """The weighted graph over `points`."""
        self.check_memory(len(points))
        with stage("graph"):
            lengths = Edges(*self.edges(points)).to_matrix(len(points))
            weights = weigh_edges(self.weights, lengths, points, self.k)
        return Graph(
            weights,
            lengths=lengths,
            description=f"{self.describe()}, {points.describe()}",
            remarks=points.remarks(),
            fingerprint=points.fingerprint,
            metric=points.search.metric,
            radii=points.radii,
        )
