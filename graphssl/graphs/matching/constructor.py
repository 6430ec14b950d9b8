"""The b-matching constructor: prices, a greedy pass, then augmenting paths on ever wider candidates."""

from itertools import count

import numpy as np

from graphssl.errors import check_choice, check_count
from graphssl.graphs.constructor import Constructor
from graphssl.graphs.edges import Edges
from graphssl.graphs.matching.augment import augment
from graphssl.graphs.matching.greedy import match_greedily
from graphssl.graphs.matching.prices import find_prices
from graphssl.graphs.points import Points
from graphssl.neighbors.pairs import pair_distances

SMALL_PROBLEM = 100_000  # over k: candidate edges that cost next to nothing, and that a small k needs most
FEW_ROWS = 32
PATIENT_ROUNDS = 3


class BMatching(Constructor, name="b-matching"):
    """Minimises the total distance over graphs in which every row has exactly k edges, to within about 1%.

    With k = 1 it can be a few percent off. Where n·k is odd, one row is one short.
    Jebara, Wang and Chang (2009), "Graph construction and b-matching
    for semi-supervised learning".

    Options:
        candidates: The nearest rows considered at first; by default 2k or k + 10, and more on small data.
            Rows left short get more.
        solver: "regular", or "greedy", which takes candidate edges shortest first while both ends have room.
            That equals b-Suitor (Khan et al. 2016), and leaves some rows short.
    """

    candidates: int | None = None
    solver: str = "regular"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("candidates", self.list_length, self.k)
        check_choice("solver", self.solver, ("regular", "greedy"))

    @property
    def list_length(self) -> int:
        return max(2 * self.k, self.k + 10) if self.candidates is None else self.candidates

    def edges(self, points: Points) -> Edges:
        is_free_to_widen = self.candidates is None and self.solver == "regular" and points.features is not None
        first_width = max(self.list_length, SMALL_PROBLEM // len(points) // self.k * is_free_to_widen)
        lengths = Edges.from_lists(points.neighbors(first_width)).to_matrix(len(points))
        void = points.space.void if points.features is not None else np.empty(0, int)
        degree = max(0, min(self.k, len(points) - len(void) - 1))
        room = np.full(len(points), degree, np.int32)
        room[void] = 0
        candidates = Edges.from_matrix(lengths)
        if self.solver == "greedy" or not degree:
            return match_greedily(candidates, candidates.lengths, room)
        prices = find_prices(lengths, degree)
        matched = match_greedily(
            candidates, candidates.lengths - prices[candidates.heads] - prices[candidates.tails], room
        )
        for round_ in count():
            # Paths of three edges cannot repeat one, and always exist once the candidates are complete.
            matched = augment(lengths, matched, prices, room, longest=len(points) if round_ < PATIENT_ROUNDS else 3)
            width = first_width << round_
            if room.sum() <= 1 or (round_ > PATIENT_ROUNDS and width > 2 * len(points)):
                break
            lengths = Edges.union(Edges.from_matrix(lengths), _wider(points, room, degree, width)).to_matrix(
                len(points)
            )
        return matched


def _wider(points: Points, room: np.ndarray, degree: int, width: int) -> Edges:
    """More candidates for the rows that are short: each other and, once they are few, everyone nearby."""
    short = np.flatnonzero(room)
    # Copies all list the same few rows, so they also get the rows beside them when sorted by nearest neighbour.
    line = short[np.argsort(points.nearby().indices[short, 0], kind="stable")]
    heads, tails = (
        np.concatenate(ends) for ends in zip(*((line[:-s], line[s:]) for s in range(1, degree + 1)), strict=True)
    )
    parts = [Edges(heads, tails, pair_distances(points.space, heads, tails))]
    if len(short) > 1:
        parts.append(Edges.from_lists(points.neighbors_among(short, 2 * degree)).renamed(short))
    if len(short) <= max(FEW_ROWS, 2 * degree):
        parts.append(points.edges_from(short, 2 * width))
    edges = Edges.union(*parts)
    return edges.take(np.isfinite(edges.lengths))
