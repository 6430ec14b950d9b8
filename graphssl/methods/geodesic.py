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
        lengths, rows = problem.graph.path_lengths, problem.rows
        places = np.full(len(problem.graph) + 1, len(rows))  # the last stands for "unreached"
        places[rows] = np.arange(len(rows))
        table = np.r_[problem.targets, np.zeros((1, problem.targets.shape[1]))]
        scores = table.take(places[nearest_sources(lengths, rows)[0]], axis=0)
        if problem.shares is None:
            return Solution(scores)
        # Matching class shares moves rows to their next-nearest class, so it needs the distance to each.
        distances = np.stack([nearest_sources(lengths, rows[column > 0])[1] for column in problem.targets.T], axis=1)
        allowed = np.isfinite(distances)
        return Solution(
            scores, evidence=-np.where(allowed, distances, distances[allowed].max()), is_signed=True, allowed=allowed
        )
