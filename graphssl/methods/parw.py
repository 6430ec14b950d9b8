"""Partially absorbing random walks."""

from graphssl.errors import check_number
from graphssl.linalg import LaplacianSystem
from graphssl.methods.method import LinearMethod, Problem, Solution


class PARW(LinearMethod, name="parw"):
    """Solves (L + λI)F = λY: the chance that a walk, absorbed at each row with odds λ : degree, ends on a class.

    Wu, Li, So, Wright and Chang (2012), "Learning with partially absorbing random walks".

    Options:
        absorption: λ. By default a hundredth of the mean degree, so that a walk takes about a hundred steps.
    """

    absorption: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.absorption is not None:
            check_number("absorption", self.absorption)

    def solve(self, problem: Problem) -> Solution:
        absorption = self.absorption or problem.mean_degree / 100
        system = LaplacianSystem(problem.graph.weights, shift=absorption, is_free=problem.is_reached)
        sources = absorption * problem.weighted_targets  # (l, c): λY on the labelled rows
        answer = system.solve(problem.rows, sources, self.tolerance(problem), support=problem.is_reached)
        return Solution(answer.x, answer.convergence, answer.underflowed)
