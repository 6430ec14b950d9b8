"""What a method is given, what it returns, and the base of every method."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np

from graphssl.errors import check_number
from graphssl.graphs import Graph
from graphssl.linalg import Convergence
from graphssl.registry import Component


@dataclass
class Problem:
    """A graph with targets on some of its rows.

    Attributes:
        rows: The l labelled rows, ascending.
        targets: (l, c), one column per class.
    """

    graph: Graph
    rows: np.ndarray
    targets: np.ndarray
    random_state: int = 0

    @cached_property
    def is_labelled(self) -> np.ndarray:
        mask = np.zeros(len(self.graph), bool)
        mask[self.rows] = True
        return mask

    @cached_property
    def is_reached(self) -> np.ndarray:
        """Whether a row's component holds a label."""
        has_label = np.zeros(self.graph.n_components, bool)
        has_label[self.graph.components[self.rows]] = True
        return has_label[self.graph.components]


@dataclass
class Solution:
    """A method's answer.

    Attributes:
        scores: (n, c), exactly as the method's formula defines them.
        evidence: What decides the classes, where that is not the scores.
        allowed: An (n, c) mask of the classes that a row may take, where some are ruled out.
        faint: Rows whose scores lie below the solver's error, and so decide nothing.
        variance: Each row's posterior variance, for a method that has one.
    """

    scores: np.ndarray
    convergence: Convergence = field(default_factory=Convergence)
    faint: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    evidence: np.ndarray | None = None
    allowed: np.ndarray | None = None
    variance: np.ndarray | None = None


class Method(Component):
    """Spreads labels over a graph. A subclass writes `solve`."""

    kind: ClassVar[str] = "method"
    registry: ClassVar[dict[str, type]] = {}
    # Signed scores become probabilities by a softmax; the others, by dividing each row by its sum.
    is_signed: ClassVar[bool] = False

    def solve(self, problem: Problem) -> Solution:
        raise NotImplementedError(f"{type(self).__name__} must define solve(problem).")


class LinearMethod(Method):
    """A method that solves a grounded Laplacian system.

    Options:
        tol: The solver stops when its preconditioned residual is this share of the solution. By default 1e-4,
            which settles the labels, and 1e-6 under 10,000 rows, where more digits cost next to nothing.
    """

    tol: float | None = None

    def __post_init__(self) -> None:
        if self.tol is not None:
            check_number("tol", self.tol, 0, 1)

    def tolerance(self, problem: Problem) -> float:
        return self.tol or (1e-6 if len(problem.graph) < 10_000 else 1e-4)
