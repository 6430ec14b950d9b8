"""The harmonic function, and label propagation, which converges to it."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.linalg import LaplacianSystem
from graphssl.linalg.blocks import WIDTHS
from graphssl.methods.method import LinearMethod, Problem, Solution


class Harmonic(LinearMethod, name="harmonic"):
    """Minimises Σ w_ij ‖F_i - F_j‖² with the labelled rows fixed, so each other row is its neighbours' mean.

    Zhu, Ghahramani and Lafferty (2003), "Semi-supervised learning using Gaussian fields and harmonic
    functions". With very few labels on a large graph the scores go flat; prefer `poisson` there.

    Options:
        class_mass: Decide after rescaling each class's total score to its count of labels plus one.
    """

    class_mass: bool = False

    def solve(self, problem: Problem) -> Solution:
        solution = extend_harmonically(problem, problem.trust, self.tolerance(problem))
        if self.class_mass:
            mass = solution.scores.sum(axis=0) - problem.targets.sum(axis=0)
            solution.evidence = solution.scores * ((problem.targets.sum(axis=0) + 1) / np.where(mass > 0, mass, 1))
        return solution


class Propagation(Harmonic, name="propagation"):
    """The limit of F ← D⁻¹WF with the labelled rows reset after each step, which is `harmonic`.

    Zhu and Ghahramani (2002), "Learning from labeled and unlabeled data with label propagation".
    """


def extend_harmonically(problem: Problem, strengths: np.ndarray, tol: float) -> Solution:
    """Solve L_UU F_U = W_UL Y, with each labelled row's edges multiplied by its strength."""
    weights, is_free = problem.graph.weights, problem.is_reached & ~problem.is_labelled
    factors = None
    if (strengths != 1).any():
        factors = np.ones(len(is_free), weights.dtype)
        factors[problem.rows] = strengths
    pull = label_pull(weights, problem.rows, strengths[:, None] * problem.targets)
    scores, convergence, _ = LaplacianSystem(weights, 0, is_free, factors).solve(*pull, tol)
    scores[problem.rows] = problem.targets
    return Solution(scores, convergence)


def label_pull(weights: sp.csr_matrix, rows: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, Any]:
    """The neighbours of `rows`, and W·values on them: sparse where there are many classes."""
    links = weights[rows].T.tocsr()
    border = np.flatnonzero(np.diff(links.indptr))
    if values.shape[1] <= WIDTHS[-1]:
        return border, links[border] @ values
    return border, (links[border] @ sp.csr_matrix(values)).tocsc()
