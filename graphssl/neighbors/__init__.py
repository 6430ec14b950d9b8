"""Nearest-neighbour searches, all returning `Neighbors`."""

from graphssl.neighbors.result import Neighbors
from graphssl.neighbors.search import BACKENDS, Search, find_neighbors
from graphssl.neighbors.space import METRICS

__all__ = ["BACKENDS", "METRICS", "Neighbors", "Search", "find_neighbors"]
