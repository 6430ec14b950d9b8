"""b-matching: the same degree for every row, at a small total distance."""

from graphssl.graphs.matching.constructor import BMatching

__all__ = ["BMatching"]
