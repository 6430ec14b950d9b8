"""Confidence-aware modulated label propagation."""

from typing import Any, ClassVar

import numpy as np

from graphssl.data.targets import CLASSES
from graphssl.errors import InputError, check_choice, check_number
from graphssl.linalg import Convergence, LaplacianSystem
from graphssl.linalg.cover import double_cover
from graphssl.methods.method import SOFT_LABELS, LinearMethod, Problem, Solution
from graphssl.methods.parw import PARW

ENOUGH_EDGES = 10


class CAMLP(LinearMethod, name="camlp"):
    """Solves (I + βD)F - βWFH = Y′, where H says which classes link to which and Y′ is uniform on unlabelled rows.

    Yamaguchi, Faloutsos and Kitagawa (2016), "CAMLP: confidence-aware modulated label propagation".

    Options:
        beta: β. By default 100 over the mean degree.
        affinity: H, (c, c) with classes in sorted order and rows that sum to 1; "identity"; "estimate", from
            the edges between labelled rows; or "auto", which estimates where ten or more such edges show
            that classes link to others more than to themselves, and to themselves under twice as often as by chance.
    """

    supports: ClassVar[frozenset[str]] = frozenset({CLASSES, SOFT_LABELS})

    beta: float | None = None
    affinity: Any = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.beta is not None:
            check_number("beta", self.beta)
        if isinstance(self.affinity, str):
            check_choice("affinity", self.affinity, ("auto", "estimate", "identity"))

    def solve(self, problem: Problem) -> Solution:
        ground = 1 / self.beta if self.beta else problem.mean_degree / 100
        affinity, uniform = self._affinity(problem), 1 / problem.targets.shape[1]
        if np.array_equal(affinity, np.eye(len(affinity))):
            walk = PARW(absorption=ground, tol=self.tol).solve(problem)
            walk.evidence, walk.scores = (
                walk.scores,
                walk.scores + uniform * (1 - walk.scores.sum(axis=1, keepdims=True)),
            )
            return walk
        # In the eigenvectors of H, each column has a system of its own.
        strengths, modes = np.linalg.eig(affinity)
        if np.abs(strengths.imag).max() > 1e-9 or np.linalg.cond(modes) > 1e6:
            raise InputError(
                "affinity must suit undirected edges: a symmetric matrix, with its rows scaled to sum to 1."
            )
        modes = modes.real + modes.imag  # real, and still a basis where rounding split a repeated value
        sources = np.zeros((len(problem.graph), len(affinity)))
        sources[problem.rows] = problem.targets - uniform
        drift = uniform * (affinity.sum(axis=0) - 1) * problem.graph.degrees[:, None]
        sources, convergence = (ground * sources + drift) @ modes, Convergence()
        for mode, strength in enumerate(np.clip(strengths.real, -1, 1)):
            sources[:, mode], part = self._solve_mode(problem, ground, strength, sources[:, [mode]])
            convergence = convergence.worst(part)
        deviation = sources @ np.linalg.inv(modes)
        sizes = np.abs(deviation).max(axis=1, keepdims=True)
        return Solution(
            deviation + uniform, convergence, evidence=deviation / np.where(sizes > 0, sizes, 1), is_signed=True
        )

    def _solve_mode(
        self, problem: Problem, ground: float, strength: float, source: np.ndarray
    ) -> tuple[np.ndarray, Convergence]:
        """Solve (ground + D - strength·W)x = source. With a negative strength, x and -x solve the double cover's."""
        weights, size, reached = problem.graph.weights, max(abs(strength), 1e-6), problem.is_reached
        grounds = (ground + (1 - size) * problem.graph.degrees) / size
        if strength < 0:
            weights, grounds, source, reached = (
                double_cover(weights),
                np.tile(grounds, 2),
                np.r_[source, -source],
                np.tile(reached, 2),
            )
        system = LaplacianSystem(weights, grounds, np.ones(len(grounds), bool))
        answer = system.solve(np.arange(len(grounds)), source / size, self.tolerance(problem))
        return answer.x[: len(problem.graph), 0], answer.convergence

    def _affinity(self, problem: Problem) -> np.ndarray:
        classes = problem.targets.shape[1]
        if not isinstance(self.affinity, str):
            given = np.asarray(self.affinity, float)
            if (
                given.shape != (classes, classes)
                or not (given >= 0).all()
                or not np.allclose(given.sum(axis=1), 1, atol=1e-3)
            ):
                raise InputError(f"affinity must be {classes} × {classes} and non-negative, with rows that sum to 1.")
            return np.asarray(given / given.sum(axis=1, keepdims=True))
        links = problem.graph.weights[problem.rows][:, problem.rows].sign()
        counts = problem.targets.T @ (links @ problem.targets)
        # Among many classes, even a third of the edges staying within one is a strong preference.
        by_chance = np.square(counts.sum(axis=0)).sum() / max(links.nnz, 1)
        is_heterophilous = links.nnz >= 2 * ENOUGH_EDGES and counts.trace() < min(links.nnz / 2, 2 * by_chance)
        if self.affinity == "identity" or (self.affinity == "auto" and not is_heterophilous):
            return np.eye(classes)
        counts += 1 / classes
        for _ in range(200):  # Sinkhorn's scaling, so that no class gains by being common
            counts /= np.sqrt(np.outer(counts.sum(axis=1), counts.sum(axis=1)))
        return np.asarray(counts)
