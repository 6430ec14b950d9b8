"""A graph that grows outwards from the labels by preferential attachment."""

from typing import ClassVar

import numpy as np

from graphssl.errors import check_count, check_number
from graphssl.graphs.components import connected_components
from graphssl.graphs.constructor import Constructor
from graphssl.graphs.edges import Edges, entry_rows
from graphssl.graphs.paths import nearest_sources
from graphssl.graphs.points import Points
from graphssl.graphs.weights import weigh_edges
from graphssl.runtime.jit import kernel


class PreferentialAttachment(Constructor, name="preferential-attachment"):
    """Rows arrive in order of their distance from the labels along the kNN graph, and attach to earlier neighbours.

    Each draws `links` of them (all, if there are fewer) with probability proportional to
    similarity × (degree + appeal). The draws follow `random_state`. After Barabási and Albert (1999),
    "Emergence of scaling in random networks".

    Options:
        k: The candidates.
        links: Edges per arriving row.
        label_appeal: The appeal of a labelled row; any other's is 1.
    """

    size_option: ClassVar[str | None] = "links"

    k: int = 20
    links: int = 3
    label_appeal: float = 20.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("links", self.links)
        check_number("label_appeal", self.label_appeal)

    @property
    def uses_labels(self) -> bool:
        return True

    def edges(self, points: Points) -> Edges:
        lengths = Edges.from_lists(points.neighbors(self.k)).to_matrix(len(points))
        is_labelled = np.zeros(len(points), bool) if points.labelled is None else points.labelled
        # A part with no label grows from its first row.
        components = connected_components(lengths)
        firsts = np.unique(components, return_index=True)[1]
        seeds = np.union1d(np.flatnonzero(is_labelled), firsts[np.bincount(components, is_labelled) == 0])
        order = np.lexsort((~is_labelled, nearest_sources(lengths, seeds)[1]))
        # The largest values of weight / exponential noise are a weighted draw without replacement.
        noise = np.random.default_rng(points.search.random_state).standard_exponential(lengths.nnz, np.float32)
        luck = weigh_edges("local-gaussian", lengths, points, self.k).data / (noise + 1e-30)
        appeal, is_chosen = np.where(is_labelled, float(self.label_appeal), 1), np.zeros(lengths.nnz, bool)
        _attach(lengths.indptr, lengths.indices, order, luck, appeal, self.links, is_chosen)
        return Edges(entry_rows(lengths), lengths.indices, lengths.data).take(np.flatnonzero(is_chosen))


@kernel
def _attach(
    starts: np.ndarray, columns: np.ndarray, order: np.ndarray, luck: np.ndarray, appeal: np.ndarray, links: int,
    is_chosen: np.ndarray,
) -> None:  # fmt: skip
    pull = np.zeros(len(order))  # degree + appeal, or 0 until the row arrives
    for row in order:
        for _ in range(links):
            best, strongest = -1, 0.0
            for edge in range(starts[row], starts[row + 1]):
                strength = luck[edge] * pull[columns[edge]] * (not is_chosen[edge])
                best, strongest = (edge, strength) if strength > strongest else (best, strongest)
            if best < 0:
                break
            is_chosen[best] = True
            pull[columns[best]] += 1
            appeal[row] += 1
        pull[row] = appeal[row]
