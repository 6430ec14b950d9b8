"""The ε-neighbourhood graph."""

import numpy as np

from graphssl.errors import InputError, check_number
from graphssl.graphs.constructor import Constructor
from graphssl.graphs.edges import Edges
from graphssl.graphs.points import Points
from graphssl.runtime.rows import sample_rows

WIDENING = 8
MAX_LISTED = 2 * 10**8
SAMPLED_PAIRS = 200
SAFETY = 1.3


class Epsilon(Constructor, name="epsilon"):
    """Links every two rows that lie within a radius. Where density varies, many rows stay isolated.

    Options:
        radius: In the metric's own units. By default, the one that gives a mean degree of k.
    """

    radius: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.radius is not None:
            check_number("radius", self.radius, ends="[)")

    def edges(self, points: Points) -> Edges:
        if self.radius is not None:
            return _pairs_within(points, np.arange(len(points)), self.k, self.radius, None)
        wanted, everyone = max(1, len(points) * self.k // 2), np.arange(len(points))
        # A sample that holds a few hundred of the wanted pairs bounds the radius, which spares most searching.
        sample = sample_rows(everyone, max(1000, int(len(points) * np.sqrt(SAMPLED_PAIRS / wanted))))
        bound = np.inf
        if 4 * len(sample) < len(points):
            expected = int(SAFETY * wanted * (len(sample) / len(points)) ** 2)
            bound = _pairs_within(points, sample, 2, np.inf, expected).lengths.max()
        edges = _pairs_within(points, everyone, self.k, bound, wanted)
        is_short = len(edges.heads) < wanted and bound < np.inf  # the sample misled
        return _pairs_within(points, everyone, self.k, np.inf, wanted) if is_short else edges


def _pairs_within(points: Points, rows: np.ndarray, k: int, radius: float, wanted: int | None) -> Edges:
    """Pairs of `rows` within the radius, which shrinks so that only the `wanted` shortest (and ties) remain."""
    edges = Edges.union()
    while len(rows) > 1:
        if len(rows) * min(k, len(rows)) > MAX_LISTED:
            raise InputError(
                f"A radius of {radius:g} links too many pairs (over {MAX_LISTED // 16:,}). Choose a smaller one."
            )
        near = points.neighbors(k) if len(rows) == len(points) else points.neighbors_among(rows, k, radius)
        found = Edges.from_lists(near, near.distances <= radius).renamed(rows)
        # A pair is missing only if both of its lists end inside the radius.
        is_full = (near.distances[:, -1] <= radius) & (near.indices[:, -1] >= 0)
        if near.backend == "exact" and not is_full.any():  # every pair among these rows was found from both ends
            is_searched = np.isin(np.arange(len(points)), rows, kind="table")
            others = edges.take(~(is_searched[edges.heads] & is_searched[edges.tails]))
            edges = Edges.union(others, found.take(found.heads < found.tails))
        else:
            edges = Edges.from_matrix(Edges.union(edges, found).to_matrix(len(points)))
        if wanted is not None and len(edges.lengths) >= wanted:
            radius = np.partition(edges.lengths, wanted - 1)[wanted - 1]
            edges = edges.take(edges.lengths <= radius)
        if near.k == len(rows) - 1 or (radius == 0 and wanted is not None):
            break
        rows, k = rows[is_full & (near.distances[:, -1] <= radius)], k * WIDENING
    return edges
