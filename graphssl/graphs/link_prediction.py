"""A base graph plus the links that its structure predicts."""

from typing import Any, ClassVar

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError, check_choice, check_count, check_number
from graphssl.graphs.constructor import Constructor
from graphssl.graphs.edges import Edges, with_values
from graphssl.graphs.points import Points
from graphssl.graphs.weights import weigh_edges
from graphssl.neighbors.pairs import pair_distances

PREDICTORS = ("common-neighbors", "weighted-common-neighbors", "jaccard", "adamic-adar", "resource-allocation", "katz")
MAX_WALKS = 3 * 10**8


class MSTLink(Constructor, name="mst-link"):
    """Adds to a base graph the unlinked pairs with the best link-prediction scores; ties go to the closer pair.

    After Berton, Valverde-Rebaza and Lopes (2015), "Link prediction in graph construction for supervised and
    semi-supervised learning".

    Options:
        base: A constructor, or the name of one, which then gets this k.
        predictor: One of `PREDICTORS`.
        fraction: Edges to add, as a share of the base's.
        katz_steps: The longest walks that Katz's score counts, each step weighing 1 / (2 × largest degree).
    """

    size_option: ClassVar[str | None] = "fraction"

    base: Any = "mst"
    predictor: str = "weighted-common-neighbors"
    fraction: float = 1.0
    katz_steps: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("predictor", self.predictor, PREDICTORS)
        check_number("fraction", self.fraction, ends="[)")
        check_count("katz_steps", self.katz_steps, 2)
        if Constructor.lookup(self.base) is MSTLink and not isinstance(self.base, MSTLink):
            raise InputError("mst-link cannot be its own base.")

    def _base(self) -> Constructor:
        return Constructor.create(self.base, {} if isinstance(self.base, Constructor) else {"k": self.k})

    @property
    def uses_labels(self) -> bool:
        return self._base().uses_labels

    @property
    def list_length(self) -> int:
        return max(self.k, self._base().list_length)

    def edges(self, points: Points) -> Edges:
        lengths = self._base().edges(points).to_matrix(len(points))
        base = Edges.from_matrix(lengths)
        scores = link_scores(weigh_edges(self.weights, lengths, points, self.k), self.predictor, self.katz_steps)
        count = min(int(self.fraction * len(base.heads)), scores.nnz)
        if not count:
            return base
        values = scores.data.astype(np.float32)  # sums that differ only by their order then tie
        contenders = np.flatnonzero(values >= np.partition(values, -count)[-count])
        heads, tails = scores.row[contenders], scores.col[contenders]
        links = Edges(heads, tails, pair_distances(points.space, heads, tails))
        return Edges.union(base, links.take(np.lexsort((tails, heads, links.lengths, -values[contenders]))[:count]))


def link_scores(weights: sp.csr_matrix, predictor: str, katz_steps: int = 3) -> sp.coo_matrix:
    """The score of each unlinked pair (row < column) that has one."""
    links, degrees = with_values(weights, np.ones(weights.nnz)), np.diff(weights.indptr).astype(float)

    def step(walks: sp.csr_matrix) -> sp.csr_matrix:
        if degrees[walks.indices].sum() > MAX_WALKS:
            raise InputError(
                f"The base graph has over {MAX_WALKS:,} walks to score (its largest degree is {degrees.max():,.0f}). "
                "Use a sparser base, or drop duplicate rows."
            )
        return walks @ links

    if predictor == "katz":
        decay = 0.5 / max(1, degrees.max())
        walks = scores = decay * links
        for _ in range(katz_steps - 1):
            walks = decay * step(walks)
            scores = scores + walks
    elif predictor == "weighted-common-neighbors":
        scores = step(weights.astype(float))
        scores = (scores + scores.T) / 2
    else:
        middles = np.maximum(degrees, 2)[links.indices]
        divisors = {"adamic-adar": np.log(middles), "resource-allocation": middles}
        scores = step(with_values(links, links.data / divisors.get(predictor, 1)))
    scores = sp.triu(scores - scores.multiply(links), 1, "coo")
    if predictor == "jaccard":
        scores.data /= degrees[scores.row] + degrees[scores.col] - scores.data
    return scores
