"""What a constructor builds on: the rows, their neighbour lists, and which of them are labelled."""

from functools import cached_property

import numpy as np

from graphssl.errors import InputError
from graphssl.inputs.features import Matrix
from graphssl.neighbors import Neighbors, Search
from graphssl.neighbors.space import Space, make_space

SCALE_NEIGHBORS = 10


class Points:
    """Searches once, and serves every shorter list from the longest so far.

    Attributes:
        features: None where only neighbour lists were given.
        labelled: A mask of the rows that have a label, or None where no labels were given.
    """

    def __init__(
        self, features: Matrix | None, search: Search, given: Neighbors | None = None,
        labelled: np.ndarray | None = None,
    ) -> None:  # fmt: skip
        self.features, self.search, self.labelled = features, search, labelled
        self.found, self._is_given = given, given is not None
        self.count = len(given) if given is not None else features.shape[0]  # type: ignore[union-attr]
        if features is not None and features.shape[0] != self.count:
            raise InputError(f"The neighbour lists have {self.count:,} rows, but X has {features.shape[0]:,}.")

    def __len__(self) -> int:
        return int(self.count)

    @cached_property
    def space(self) -> Space:
        if self.features is None:
            raise InputError("This graph needs the features as well: pass X, with the lists as neighbors=.")
        return make_space(self.features, self.search.metric)

    def neighbors(self, k: int) -> Neighbors:
        """Each row's k nearest (all the others, if there are fewer)."""
        k = min(k, len(self) - 1)
        if self.found is None or self.found.k < k:
            if self.found is not None and self.features is None:
                raise InputError(f"This graph needs {k} neighbours per row, but the given lists hold {self.found.k}.")
            self.found = self.search.run(self.space, max(k, SCALE_NEIGHBORS))
        return self.found.nearest(k)

    def nearby(self) -> Neighbors:
        """Lists of a fixed length, for judging what is near and what is far whatever the graph's k."""
        is_fixed = self._is_given and self.features is None and self.found is not None
        return self.found.nearest(SCALE_NEIGHBORS) if is_fixed else self.neighbors(SCALE_NEIGHBORS)  # type: ignore[union-attr]

    def spatial(self, distances: np.ndarray) -> np.ndarray:
        """Distances that scale like lengths: a cosine distance is half a squared chord."""
        return np.sqrt(2 * distances) if self.search.metric == "cosine" else distances

    def describe(self) -> str:
        if self.found is None:
            return ""
        recall = self.found.recall
        quality = "" if recall is None or self.found.backend == "exact" else f", recall {recall:.3f}"
        return f"{self.search.metric}, {self.found.backend} search{quality}"

    def remarks(self) -> list[str]:
        return [] if self.found is None or self.features is None else self.search.remarks(self.space, self.found)
