"""Poisson learning."""

from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from graphssl.linalg import LaplacianSystem
from graphssl.methods.method import LinearMethod, Problem, Solution


class Poisson(LinearMethod, name="poisson"):
    """Solves LU = Y - ȳ with Σ d_i U_i = 0, in each component: labels are sources, not fixed values.

    Calder, Cook, Thorpe and Slepčev (2020), "Poisson learning: graph based semi-supervised learning at
    very low label rates". Strong with very few labels; it presumes classes of similar size.
    """

    is_signed: ClassVar[bool] = True

    def solve(self, problem: Problem) -> Solution:
        graph, rows, targets = problem.graph, problem.rows, problem.targets
        components, count = graph.components, graph.n_components
        present = _sum_by(components[rows], count, np.ones(len(rows)), targets)
        sources = (
            targets
            - (present / np.maximum(np.bincount(components[rows], minlength=count), 1)[:, None])[components[rows]]
        )
        has_sources = np.bincount(components[rows], sources.any(axis=1), count) > 0
        # L is singular: hold each component's heaviest row at zero, and centre afterwards.
        heaviest = np.zeros(count)
        np.maximum.at(heaviest, components, graph.degrees)
        candidates = np.flatnonzero(graph.degrees == heaviest[components])
        is_free = has_sources[components]
        is_free[candidates[np.unique(components[candidates], return_index=True)[1]]] = False
        scores, convergence, _ = LaplacianSystem(graph.weights, 0, is_free).solve(
            rows, sources, self.tolerance(problem)
        )
        volumes = np.bincount(components, graph.degrees)
        means = _sum_by(components, count, graph.degrees, scores) / np.where(volumes > 0, volumes, 1)[:, None]
        scores -= means if count == 1 else means[components]
        return Solution(scores, convergence, allowed=None if present.all() else (present > 0)[components])


def _sum_by(groups: np.ndarray, count: int, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Weighted sums of the rows of `values`, one per group."""
    return sp.csc_matrix((weights, groups, np.arange(len(groups) + 1)), shape=(count, len(groups))) @ values
