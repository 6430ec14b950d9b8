"""Graph transduction by alternating minimisation."""

from typing import ClassVar

import numpy as np
from scipy.linalg import inv

from graphssl.errors import InputError, check_number
from graphssl.methods.method import Method, Problem, Solution
from graphssl.runtime.jit import kernel
from graphssl.runtime.memory import require_memory

MOST_ROWS = 20_000


class GTAM(Method, name="gtam"):
    """Greedily gives one row after another the class with the largest entry of PZ, and returns PZ.

    P = (1 - α)(I - αS)⁻¹ with α = 1/(1 + μ), and Z holds each class's rows weighted by degree and scaled to the
    class's prior, so that no single label counts for much. Wang, Jebara and Chang (2008), "Graph transduction
    via alternating minimization". It is dense: n × n memory, and at most 20,000 rows.

    Options:
        mu: μ.
    """

    cost: ClassVar[float] = 100

    mu: float = 0.01

    def __post_init__(self) -> None:
        check_number("mu", self.mu)

    def check_size(self, rows: int) -> None:
        if rows > MOST_ROWS:
            raise InputError(f"gtam is a dense method for at most {MOST_ROWS:,} rows, not {rows:,}. Try poisson-mbo.")
        require_memory(16 * rows**2, f"gtam on {rows:,} rows", "Try poisson-mbo.")

    def solve(self, problem: Problem) -> Solution:
        graph, alpha = problem.graph, 1 / (1 + self.mu)
        degrees = np.where(graph.degrees > 0, graph.degrees, problem.mean_degree)
        scaling = degrees**-0.5
        system = graph.weights.multiply(-alpha * scaling).multiply(scaling[:, None]).toarray()
        np.fill_diagonal(system, 1)
        spreading = inv(system.T, overwrite_a=True, check_finite=False).T
        spreading *= 1 - alpha
        priors = problem.targets.mean(axis=0) if problem.shares is None else problem.shares
        weighted = degrees[problem.rows, None] * problem.targets
        sums, volumes = weighted.T @ spreading[problem.rows], weighted.sum(axis=0)
        _label_greedily(spreading, degrees, priors, problem.is_reached & ~problem.is_labelled, sums, volumes)
        return Solution(np.ascontiguousarray(sums.T * (len(priors) * priors / volumes)))


@kernel
def _label_greedily(
    spreading: np.ndarray, degrees: np.ndarray, priors: np.ndarray, is_open: np.ndarray, sums: np.ndarray,
    volumes: np.ndarray,
) -> None:  # fmt: skip
    leaders = np.full(len(priors), -1)  # each class's best open row, or -1 where that must be found again
    for _ in range(is_open.sum()):
        row, label, best = 0, 0, -1.0
        for column in range(len(priors)):
            if leaders[column] < 0 or not is_open[leaders[column]]:
                top = -1.0
                for other in range(len(degrees)):
                    if is_open[other] and sums[column, other] > top:
                        leaders[column], top = other, sums[column, other]
            value = sums[column, leaders[column]] * priors[column] / volumes[column]
            if value > best:
                row, label, best = leaders[column], column, value
        is_open[row], leaders[label] = False, -1
        volumes[label] += degrees[row]
        for other in range(len(degrees)):
            sums[label, other] += degrees[row] * spreading[row, other]
