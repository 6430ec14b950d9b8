"""What a constructor builds on: the rows, their neighbour lists, and which of them are labelled."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError, name_some
from graphssl.features.fingerprint import fingerprint
from graphssl.features.prepare import Preparation, choose_preparation
from graphssl.features.spectrum import COMPONENTS
from graphssl.graphs.edges import Edges
from graphssl.neighbors import Neighbors, Search
from graphssl.neighbors.exact import search_within
from graphssl.neighbors.index import Index
from graphssl.neighbors.search import unpack
from graphssl.neighbors.space import Space, make_space
from graphssl.runtime.rows import Matrix, Step, Streamed, collect, sample_rows, whole
from graphssl.runtime.tensors import is_tensor, to_host

SCALE_NEIGHBORS = 10


def spatial(distances: np.ndarray, metric: str | None) -> np.ndarray:
    """Distances that scale like lengths: a cosine distance is half a squared chord."""
    return np.sqrt(2 * distances) if metric == "cosine" else distances


def _unreduced(preparation: Preparation, is_dense: bool, block: Matrix) -> Matrix:
    rows = preparation.rescaled(block)
    rows = rows.toarray() if is_dense and sp.issparse(rows) else rows
    return rows if is_tensor(rows) else rows.astype(np.result_type(rows.dtype, np.float32), copy=False)


class Points:
    """Searches once, and serves every shorter list from the longest so far.

    Attributes:
        features: None where only neighbour lists were given.
        labelled: A mask of the rows that have a label, or None where no labels were given.
        fingerprint: Of `source`, the caller's features before they were prepared.
    """

    def __init__(
        self, features: Matrix | None, search: Search, given: Neighbors | None = None,
        source: Matrix | None = None, preparation: Preparation | None = None,
    ) -> None:  # fmt: skip
        self.features, self.search = features, search
        self.labelled: np.ndarray | None = None
        self.source: Matrix = features if source is None else source
        self.preparation = preparation or Preparation(search.metric)
        self.found, self.fingerprint = given, None if source is None else fingerprint(source)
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

    def neighbors_among(self, rows: np.ndarray, k: int, radius: float = np.inf) -> Neighbors:
        """A search of some rows only, numbered by their places in `rows`."""
        return self._follow_up().run(self.space.subset(rows), k, radius)

    def edges_from(self, rows: np.ndarray, k: int) -> Edges:
        """Edges from a few rows to their k nearest, found exactly."""
        k = min(k, len(self) - 1)
        tails, lengths = unpack(self.space, search_within(self.space, k, rows), k)
        return Edges(np.repeat(rows, k), tails.ravel(), lengths.ravel()).take(tails.ravel() >= 0)

    def distances_to(self, rows: np.ndarray) -> np.ndarray:
        """Every row's distance to the nearest of `rows`."""
        space = self.space
        index, metric = Index(space.subset(rows), 1, self._follow_up()), space.metric
        if isinstance(space.rows, Streamed):
            distances = collect(space.rows, lambda block: index.query(Space(to_host(block), metric))[1][:, 0])
            distances[space.void] = np.inf
        else:
            distances = index.query(Space(space.rows[:, rows], metric) if metric == "precomputed" else space)[1][:, 0]
        distances[rows] = 0
        return distances

    def _follow_up(self) -> Search:
        """Further searches are exact if the first was."""
        return replace(self.search, backend="exact" if self.found and self.found.backend == "exact" else "auto")

    @property
    def unreduced(self) -> Step:
        """Turns rows of `source` into floats, rescaled as prepared but not yet projected."""
        is_dense = self.preparation.used is None and not (sp.issparse(self.features) and self.space.is_sparse)
        return partial(_unreduced, self.preparation, is_dense)

    @cached_property
    def compact(self) -> Matrix:
        """Dense features that are narrow enough for a full covariance."""
        features: Any = self.features
        if sp.issparse(features) or features.shape[1] > COMPONENTS + 1:
            features = choose_preparation(features, "auto", None).apply(features)
        elif self.search.metric == "euclidean":
            return self.space.rows
        if sp.issparse(features) or features.shape[1] > COMPONENTS + 1:  # too few rows, or all alike, to prepare
            features = whole(features)[:, : COMPONENTS + 1]
        return make_space(features.toarray() if sp.issparse(features) else features, "euclidean").rows

    @cached_property
    def labelled_compact(self) -> np.ndarray:
        return np.asarray(self.compact[self.labelled_rows()])

    @cached_property
    def blank_rows(self) -> np.ndarray:
        """Rows of text without any word. Preparation gives them a place, but nothing is known of them."""
        if self.source is None or self.preparation.used is None:
            return np.empty(0, int)
        return np.flatnonzero(collect(self.source, lambda block: np.ravel((to_host(block) != 0).sum(axis=1)) == 0))

    def labelled_rows(self) -> np.ndarray:
        if self.labelled is None:
            raise InputError("This graph leans towards the labelled rows, so it needs the labels: pass y=.")
        return np.flatnonzero(self.labelled)

    def nearby(self) -> Neighbors:
        """Lists of a fixed length, for judging what is near and what is far whatever the graph's k."""
        if self.features is None and self.found:
            return self.found.nearest(SCALE_NEIGHBORS)
        return self.neighbors(SCALE_NEIGHBORS)

    @cached_property
    def radii(self) -> np.ndarray:
        """The size of each row's neighbourhood.

        None is below the median, so that a knot of near-copies does not make its surroundings look far away.
        """
        radii = self.spatial(self.nearby().nearest(max(1, min(SCALE_NEIGHBORS, len(self) // 5))).radii())
        typical = np.median(sample_rows(radii[radii > 0], 2**14)) if radii.any() else np.float32(0)
        return np.maximum(radii, typical)

    def spatial(self, distances: np.ndarray) -> np.ndarray:
        return spatial(distances, self.search.metric)

    def describe(self) -> str:
        if self.found is None:
            return ""
        recall = self.found.recall
        quality = "" if recall is None or self.found.backend == "exact" else f", recall {recall:.3f}"
        return f"{self.search.metric}, {self.found.backend} search{quality}"

    def remarks(self) -> list[str]:
        if self.found is None or self.features is None:
            return []
        blanks = [f"These rows are all zero, so their labels are guesses: {name_some(self.blank_rows)}."]
        return self.search.remarks(self.space, self.found) + blanks * bool(len(self.blank_rows))
