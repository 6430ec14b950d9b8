"""Label spreading: learning with local and global consistency."""

import numpy as np

from graphssl.errors import check_number
from graphssl.linalg import LaplacianSystem
from graphssl.methods.method import LinearMethod, Problem, Solution


class Spreading(LinearMethod, name="spreading"):
    """Solves (I - αS)F = (1 - α)Y with S = D^(-1/2) W D^(-1/2), trading smoothness against the labels.

    Zhou, Bousquet, Lal, Weston and Schölkopf (2004), "Learning with local and global consistency".

    Options:
        alpha: The share of a row's score that comes from its neighbours.
    """

    alpha: float = 0.99

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, 0, 1)

    def solve(self, problem: Problem) -> Solution:
        # With F = D^(1/2) Z the system becomes (L + μD)Z = μD^(1/2)Y.
        mu, degrees, rows = (1 - self.alpha) / self.alpha, problem.graph.degrees, problem.rows
        roots = np.sqrt(degrees)[:, None]
        system = LaplacianSystem(problem.graph.weights, mu * degrees, problem.is_reached & (degrees > 0))
        scores, convergence, faint = system.solve(
            rows, mu * roots[rows] * problem.targets, self.tolerance(problem), fades=problem.is_reached
        )
        scores *= roots
        alone = degrees[rows] == 0
        scores[rows[alone]] = (1 - self.alpha) * problem.targets[alone]
        return Solution(scores, convergence, faint)
