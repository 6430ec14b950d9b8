"""The nearest label along the graph."""

from typing import ClassVar

import numpy as np

from graphssl.graphs.paths import nearest_sources
from graphssl.methods.method import EVERYTHING, LABEL_WEIGHTS, Method, Problem, Solution


class Geodesic(Method, name="geodesic"):
    """Each row copies the label with the shortest path to it, over edge lengths (or 1/weight where there are none).

    Moscovich, Jaffe and Nadler (2017), "Minimax-optimal semi-supervised regression on unknown manifolds".
    """

    supports: ClassVar[frozenset[str]] = EVERYTHING - {LABEL_WEIGHTS}

    def solve(self, problem: Problem) -> Solution:
        lengths = problem.graph.path_lengths
        rows = problem.rows
        nearest, _ = nearest_sources(lengths, rows)
        # An unreached row's nearest label is -1, which indexes the extra place, and that the extra row of zeros.
        places = np.full(len(problem.graph) + 1, len(rows))
        places[rows] = np.arange(len(rows))
        targets = np.vstack([problem.targets, np.zeros(problem.targets.shape[1])])
        scores = targets.take(places[nearest], axis=0)
        if problem.shares is None:
            return Solution(scores)

        # Matching class shares moves rows to their next-nearest class, so it needs the (n, c) distances to each.
        distances = np.column_stack([nearest_sources(lengths, rows[column > 0])[1] for column in problem.targets.T])
        is_reachable = np.isfinite(distances)
        distances[~is_reachable] = distances[is_reachable].max()
        return Solution(scores, evidence=-distances, is_signed=True, allowed=is_reachable)
