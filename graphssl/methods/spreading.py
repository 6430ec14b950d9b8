"""Label spreading: learning with local and global consistency."""

from collections.abc import Callable

import numpy as np

from graphssl.errors import check_number
from graphssl.linalg import Answer, LaplacianSystem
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
        spread = spreader(problem, self.alpha, self.tolerance(problem))
        return Solution(*spread(problem.rows, problem.weighted_targets, fades=True))


def spreader(problem: Problem, alpha: float, tol: float) -> Callable[..., Answer]:
    """Solves (I - αS)F = (1 - α)Y for Y on some rows. With F = D^(1/2) Z that is (L + μD)Z = μD^(1/2)Y."""
    mu, degrees = (1 - alpha) / alpha, problem.graph.degrees
    roots, system = np.sqrt(degrees)[:, None], LaplacianSystem(problem.graph.weights, mu * degrees, degrees > 0)

    def spread(rows: np.ndarray, values: np.ndarray, fades: bool) -> Answer:
        answer = system.solve(rows, mu * roots[rows] * values, tol, fades=problem.is_reached if fades else None)
        answer.x[:] *= roots
        alone = degrees[rows] == 0
        answer.x[rows[alone]] = (1 - alpha) * values[alone]
        return answer

    return spread
