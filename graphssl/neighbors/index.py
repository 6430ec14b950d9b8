"""Searches a space for rows that are not in it."""

import numpy as np

from graphssl.neighbors.exact import search_exact, suits_tree
from graphssl.neighbors.ivf.search import Router
from graphssl.neighbors.search import Search, unpack
from graphssl.neighbors.space import FAST_METRICS, Space

EXACT_VALUES = 2**18
EXACT_ROWS = 1000


class Index:
    """Built once and queried many times. A row's answer does not depend on the rows queried with it."""

    def __init__(self, space: Space, k: int, search: Search) -> None:
        self.space, self.k, self._cells = space, min(k, len(space)), None
        is_fast = space.metric in FAST_METRICS and not space.is_sparse and not suits_tree(space)
        is_large = is_fast and len(space) > max(EXACT_ROWS, 16 * k) and space.rows.size > EXACT_VALUES
        if is_large and search.backend != "exact" and search.recall < 1:
            self._cells = Router(space, self.k, search.recall, np.random.default_rng(search.random_state))

    def query(self, queries: Space) -> tuple[np.ndarray, np.ndarray]:
        """The indices and distances of each query's k nearest rows, padded with -1 and infinity."""
        if self._cells:
            lists = self._cells.query(queries.rows)
        else:
            groups = np.zeros(len(queries), np.int32), np.ones(len(self.space), np.int32)
            lists = search_exact(queries, groups[0], self.space, groups[1], self.k)
        indices, distances = unpack(self.space, lists, self.k)
        indices[queries.void], distances[queries.void] = -1, np.inf
        return indices, distances
