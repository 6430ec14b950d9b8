"""Label spreading: learning with local and global consistency."""

import numpy as np

from graphssl.errors import check_number
from graphssl.graphs import Graph
from graphssl.linalg import Answer, LaplacianSystem
from graphssl.methods.method import LinearMethod, Problem, Solution


class Spreading(LinearMethod, name="spreading"):
    """Solves (I - αS)F = (1 - α)Y with S = D^(-1/2) W D^(-1/2), trading smoothness against the labels.

    Zhou, Bousquet, Lal, Weston and Schölkopf (2004), "Learning with local and global consistency".

    Options:
        alpha: The share of a row's score that comes from its neighbours. The default is the paper's.

    Examples:
        >>> import graphssl
        >>> path = graphssl.Graph.from_edges([(0, 1), (1, 2), (2, 3)])
        >>> graphssl.propagate(path, [0, -1, -1, 1], method=Spreading(alpha=0.5)).labels.tolist()
        [0, 0, 1, 1]
    """

    alpha: float = 0.99

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("alpha", self.alpha, 0, 1)

    def solve(self, problem: Problem) -> Solution:
        system = SpreadingSystem(problem.graph, self.alpha)
        tol = self.tolerance(problem)
        answer = system.solve(problem.rows, problem.weighted_targets, tol, support=problem.is_reached)
        return Solution(answer.x, answer.convergence, answer.underflowed)


class SpreadingSystem:
    """(I - αS)F = (1 - α)Y, for any number of Y.

    With F = D^(1/2) Z and μ = (1 - α)/α, it is the Laplacian system (L + μD)Z = μD^(1/2) Y.
    """

    def __init__(self, graph: Graph, alpha: float) -> None:
        self._alpha = alpha
        self._mu = (1 - alpha) / alpha
        self._degrees = graph.degrees
        self._roots = np.sqrt(graph.degrees)[:, None]
        self._system = LaplacianSystem(graph.weights, self._mu * graph.degrees, is_free=graph.degrees > 0)

    def solve(self, rows: np.ndarray, values: np.ndarray, tol: float, *, support: np.ndarray | None = None) -> Answer:
        """F, for the Y that holds the (l, c) `values` in `rows`. The arguments are those of `LaplacianSystem.solve`."""
        answer = self._system.solve(rows, self._mu * self._roots[rows] * values, tol, support=support)
        answer.x[:] *= self._roots
        is_isolated = self._degrees[rows] == 0
        answer.x[rows[is_isolated]] = (1 - self._alpha) * values[is_isolated]
        return answer
