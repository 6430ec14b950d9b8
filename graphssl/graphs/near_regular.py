"""Sequential kNN, which evens out the degrees."""

import numpy as np

from graphssl.errors import check_choice, check_count
from graphssl.graphs.constructor import Constructor
from graphssl.graphs.edges import Edges
from graphssl.graphs.points import Points
from graphssl.neighbors.space import FAST_METRICS
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import collect, sample_rows
from graphssl.runtime.tensors import beside


class NearRegular(Constructor, name="near-regular"):
    """Every row gets at least k edges, and few get many more.

    In round t = 1..k, each row with fewer than t edges links to its nearest candidate that also has fewer
    than t, or else to the one with fewest. After Vega-Oliveros, Berton, Eberle, Lopes and Zhao (2014),
    "Regular graph construction for semi-supervised learning".

    Options:
        candidates: The nearest rows that a row may link to; by default k. More give more even degrees.
        order: Who goes first in a round: "closeness" (farthest from the mean row; needs Euclidean or cosine
            features, else it is "sparsity"), "sparsity" (farthest from its neighbours) or "index".
    """

    candidates: int | None = None
    order: str = "closeness"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_count("candidates", self.list_length, self.k)
        check_choice("order", self.order, ("closeness", "sparsity", "index"))

    @property
    def list_length(self) -> int:
        return self.k if self.candidates is None else self.candidates

    def edges(self, points: Points) -> Edges:
        near = points.neighbors(self.list_length)
        if self.order == "index":
            remoteness = np.zeros(len(points))
        elif self.order == "closeness" and points.features is not None and near.metric in FAST_METRICS:
            # The mean squared distance to all rows, less a constant.
            sample = sample_rows(points.space.rows, 2**16)
            middle = np.full(sample.shape[0], 1 / sample.shape[0], np.float32) @ sample
            products = collect(points.space.rows, lambda block: block @ beside(block, middle))
            remoteness = points.space.squared_norms - 2 * products
        else:
            remoteness = near.distances.sum(axis=1)
        is_linked = near.indices < 0
        _link_in_rounds(near.indices, np.argsort(-remoteness, kind="stable"), self.k, is_linked)
        return Edges.from_lists(near, is_linked)


@kernel
def _link_in_rounds(indices: np.ndarray, order: np.ndarray, k: int, is_linked: np.ndarray) -> None:
    degrees = np.zeros(len(order), np.int32)
    for cap in range(1, k + 1):
        for row in order:
            if degrees[row] >= cap:
                continue
            best, fewest = -1, len(order)
            for slot in range(indices.shape[1]):
                if not is_linked[row, slot] and degrees[indices[row, slot]] < fewest:
                    best, fewest = slot, degrees[indices[row, slot]]
                    if fewest < cap:
                        break
            if best >= 0:
                other = indices[row, best]
                is_linked[row, best] = True
                degrees[row] += 1
                degrees[other] += 1
                for slot in range(indices.shape[1]):
                    is_linked[other, slot] |= indices[other, slot] == row
