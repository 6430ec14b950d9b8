"""A fit in the Laplacian's low eigenvectors."""

from typing import ClassVar

import numpy as np

from graphssl.errors import check_count, check_number
from graphssl.linalg.eigen import low_eigenpairs
from graphssl.methods.method import EVERYTHING, Method, Problem, Solution

MOST_VECTORS = 100


class Eigenmaps(Method, name="eigenmaps"):
    """Ridge regression of the labels on the m lowest solutions of Lv = λDv, in each component.

    Belkin and Niyogi (2004), "Semi-supervised learning on Riemannian manifolds".

    Options:
        n_vectors: m. By default the best by leave-one-out error, from the number of classes up to half the
            number of labels, and at most 100 or twice the classes.
        ridge: The penalty, for eigenvectors of unit mean square.
    """

    supports: ClassVar[frozenset[str]] = EVERYTHING
    cost: ClassVar[float] = 20

    n_vectors: int | None = None
    ridge: float = 0.1

    def __post_init__(self) -> None:
        check_number("ridge", self.ridge)
        if self.n_vectors is not None:
            check_count("n_vectors", self.n_vectors)

    def solve(self, problem: Problem) -> Solution:
        graph = problem.graph
        solution = Solution(np.zeros((len(graph), problem.targets.shape[1])), is_signed=True)
        by_component = np.split(np.argsort(graph.components, kind="stable"), np.cumsum(np.bincount(graph.components)))
        for component in np.unique(graph.components[problem.rows]):
            members = by_component[component]
            is_labelled = problem.is_labelled[members]
            labels = np.searchsorted(problem.rows, members[is_labelled])
            targets, roots = problem.targets[labels], np.sqrt(problem.trust[labels])[:, None]
            if (targets == targets[0]).all():
                solution.scores[members] = targets[0]
                continue
            fewest = max(2, int(targets.any(axis=0).sum()))
            most = self.n_vectors or max(fewest, min(len(labels) // 2, max(MOST_VECTORS, 2 * fewest)))
            weights = graph.weights if len(members) == len(graph) else graph.weights[members][:, members]
            _, vectors, convergence = low_eigenpairs(weights, min(most, len(members)), problem.random_state)
            vectors /= np.abs(vectors[0, 0])
            sizes = [most] if self.n_vectors else np.unique(np.geomspace(fewest, most, 12).round().astype(int))
            fits = (self._fit(roots * vectors[is_labelled, :size], roots * targets) for size in sizes)
            coefficients = min(fits, key=lambda fit: fit[0])[1]
            solution.scores[members] = vectors[:, : len(coefficients)] @ coefficients
            solution.convergence = solution.convergence.worst(convergence)
        return solution

    def _fit(self, design: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
        """The leave-one-out squared error, and the coefficients."""
        solver = np.linalg.solve(design.T @ design + self.ridge * np.eye(design.shape[1]), design.T)
        coefficients, leverage = solver @ targets, np.vecdot(design, solver.T)
        return float(np.square((targets - design @ coefficients) / (1 - leverage[:, None])).sum()), coefficients
