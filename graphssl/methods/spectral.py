"""The base of methods that work in the Laplacian's low eigenvectors, one component at a time."""

from typing import ClassVar, NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.errors import check_count
from graphssl.linalg import Convergence
from graphssl.linalg.eigen import low_eigenpairs
from graphssl.methods.method import Method, Problem, Solution


class Part(NamedTuple):
    """One component, with the solutions of Lv = λDv scaled so that the constant one is 1."""

    weights: sp.csr_matrix
    values: np.ndarray
    vectors: np.ndarray
    is_labelled: np.ndarray
    targets: np.ndarray
    trust: np.ndarray


class SpectralMethod(Method):
    cost: ClassVar[float] = 20

    n_vectors: int | None = None

    def __post_init__(self) -> None:
        if self.n_vectors is not None:
            check_count("n_vectors", self.n_vectors)

    def default_vectors(self, labels: int, classes: int) -> int:
        raise NotImplementedError

    def fit_part(self, part: Part) -> tuple[np.ndarray, Convergence]:
        """The coefficients of the first few vectors."""
        raise NotImplementedError

    def solve(self, problem: Problem) -> Solution:
        graph = problem.graph
        solution = Solution(np.zeros((len(graph), problem.targets.shape[1])), is_signed=True)
        by_component = np.split(np.argsort(graph.components, kind="stable"), np.cumsum(np.bincount(graph.components)))
        for component in np.unique(graph.components[problem.rows]):
            members = by_component[component]
            is_labelled = problem.is_labelled[members]
            labels = np.searchsorted(problem.rows, members[is_labelled])
            targets = problem.targets[labels]
            if (targets == targets[0]).all():
                solution.scores[members] = targets[0]
                continue
            count = self.n_vectors or self.default_vectors(len(labels), max(2, int(targets.any(axis=0).sum())))
            weights = graph.weights if len(members) == len(graph) else graph.weights[members][:, members]
            values, vectors, found = low_eigenpairs(weights, min(count, len(members)), problem.random_state)
            vectors /= np.abs(vectors[0, 0])
            coefficients, fitted = self.fit_part(
                Part(weights, values, vectors, is_labelled, targets, problem.trust[labels])
            )
            solution.scores[members] = vectors[:, : len(coefficients)] @ coefficients
            solution.convergence = solution.convergence.worst(found).worst(fitted)
        return solution
