"""Writes a graph constructor, and compares it with two built-in ones on the same splits."""

from pathlib import Path

import numpy as np

import graphssl
from graphssl.graphs import Constructor, Edges


class SharedNeighbors(Constructor):
    """Keeps the neighbours with which a row has at least `shared` others in common (after Jarvis and Patrick)."""

    shared: int = 2

    def edges(self, points):
        near = points.neighbors(self.k)
        mine, theirs = near.indices[:, None, None, :], near.indices[near.indices][..., None]
        return Edges.from_lists(near, (mine == theirs).sum(axis=(2, 3)) >= self.shared)


data = np.load(Path(__file__).with_name("digits.npz"))
graphs = ["knn", "mutual-knn", SharedNeighbors()]
table = graphssl.compare(data["X"], data["y_true"], graphs=graphs, methods="wnll", labels_per_class=5, connect=True)
print(table.to_markdown())
print(f"accuracy: {table.set_index('graph')['accuracy']['SharedNeighbors']:.0%}")
