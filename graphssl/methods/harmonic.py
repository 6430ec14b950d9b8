"""The harmonic function, and label propagation, which converges to it."""

import numpy as np
import scipy.sparse as sp

from graphssl.linalg import LaplacianSystem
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
        solution = extend_harmonically(problem.graph.weights, problem, self.tolerance(problem))
        if self.class_mass:
            mass = solution.scores.sum(axis=0) - problem.targets.sum(axis=0)
            solution.evidence = solution.scores * ((problem.targets.sum(axis=0) + 1) / np.where(mass > 0, mass, 1))
        return solution


class Propagation(Harmonic, name="propagation"):
    """The limit of F ← D⁻¹WF with the labelled rows reset after each step, which is `harmonic`.

    Zhu and Ghahramani (2002), "Learning from labeled and unlabeled data with label propagation".
    """


def extend_harmonically(weights: sp.csr_matrix, problem: Problem, tol: float) -> Solution:
    """Solve L_UU F_U = W_UL Y."""
    is_free = problem.is_reached & ~problem.is_labelled
    links = weights[problem.rows].T.tocsr()
    border = np.flatnonzero(is_free & (np.diff(links.indptr) > 0))
    scores, convergence, _ = LaplacianSystem(weights, 0, is_free).solve(border, links[border] @ problem.targets, tol)
    scores[problem.rows] = problem.targets
    return Solution(scores, convergence)
