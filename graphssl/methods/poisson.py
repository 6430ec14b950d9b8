"""Poisson learning."""

from typing import ClassVar

import numpy as np
import scipy.sparse as sp

from graphssl.data.targets import REGRESSION
from graphssl.linalg import LaplacianSystem
from graphssl.methods.method import EVERYTHING, LinearMethod, Problem, Solution
from graphssl.runtime.rows import row_blocks
from graphssl.runtime.threads import run_tasks, spans


class Poisson(LinearMethod, name="poisson"):
    """Solves LU = Y - ȳ with Σ d_i U_i = 0, in each component: labels are sources, not fixed values.

    Calder, Cook, Thorpe and Slepčev (2020), "Poisson learning: graph based semi-supervised learning at
    very low label rates". Strong with very few labels; it presumes classes of similar size.
    """

    supports: ClassVar[frozenset[str]] = EVERYTHING - {REGRESSION}

    def solve(self, problem: Problem) -> Solution:
        graph, rows = problem.graph, problem.rows
        components, count = graph.components, graph.n_components
        sources, means = centred_sources(problem)
        has_sources = np.bincount(components[rows], np.abs(sources).max(axis=1) > 1e-12 * problem.trust, count) > 0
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
        parts = spans(len(scores), max(count, 2**22 // scores.shape[1]))
        offsets = sum(
            run_tasks(lambda span: _sum_by(components[span], count, graph.degrees[span], scores[span]), parts)
        )
        offsets /= np.where(volumes > 0, volumes, 1)[:, None]
        run_tasks(lambda span: scores[span].__isub__(offsets[components[span]]), row_blocks(scores))
        # Where all of a component's labels agree, the scores are zero and those labels decide.
        allowed = np.where(has_sources[:, None], means > 0, means)
        allowed = allowed.astype(bool) if np.isin(allowed, (0, 1)).all() else allowed
        return Solution(
            scores, convergence, is_signed=True, allowed=None if (allowed == 1).all() else allowed[components]
        )


def centred_sources(problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Y - ȳ with each component's own mean, and those means."""
    homes, count = problem.graph.components[problem.rows], problem.graph.n_components
    totals = np.maximum(np.bincount(homes, problem.trust, count), 1e-300)
    means = _sum_by(homes, count, problem.trust, problem.targets) / totals[:, None]
    return problem.trust[:, None] * (problem.targets - means[homes]), means


def _sum_by(groups: np.ndarray, count: int, weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Weighted sums of the rows of `values`, one per group."""
    return sp.csc_matrix((weights, groups, np.arange(len(groups) + 1)), shape=(count, len(groups))) @ values
