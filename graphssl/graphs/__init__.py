"""Graphs over rows, and the constructors that make them."""

from graphssl.graphs.build import build_graph
from graphssl.graphs.constructor import Constructor
from graphssl.graphs.edges import Edges
from graphssl.graphs.graph import Graph
from graphssl.graphs.knn import KNN, MutualKNN
from graphssl.graphs.points import Points

__all__ = ["KNN", "Constructor", "Edges", "Graph", "MutualKNN", "Points", "build_graph"]
