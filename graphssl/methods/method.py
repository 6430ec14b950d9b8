"""What a method is given, what it returns, and the base of every method."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from graphssl.data.targets import CLASSES, MULTILABEL, REGRESSION
from graphssl.errors import InputError, check_number
from graphssl.graphs import Graph, Points
from graphssl.linalg import Convergence
from graphssl.registry import Component
from graphssl.runtime.rows import Matrix, whole

if TYPE_CHECKING:
    from graphssl.learners.kernels import KernelExpansion

SOFT_LABELS, LABEL_WEIGHTS = "soft labels", "label weights"
EVERYTHING = frozenset({CLASSES, SOFT_LABELS, MULTILABEL, REGRESSION, LABEL_WEIGHTS})


@dataclass
class Problem:
    """A graph with targets on some of its rows.

    Attributes:
        rows: The l labelled rows, ascending.
        targets: (l, c), one column per class or output.
        trust: (l,) the weight of each label; 1 unless the caller said otherwise.
        points: The features, where there are any.
        shares: The classes' true shares, where the caller knows them.
    """

    graph: Graph
    rows: np.ndarray
    targets: np.ndarray
    trust: np.ndarray
    points: Points | None = None
    shares: np.ndarray | None = None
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

    @property
    def weighted_targets(self) -> np.ndarray:
        return self.trust[:, None] * self.targets

    @property
    def mean_degree(self) -> float:
        """The scale for defaults that are measured against the weights."""
        return float(self.graph.degrees.mean()) or 1.0

    @property
    def features(self) -> Matrix:
        if self.points is None or self.points.features is None or self.points.search.metric == "precomputed":
            raise InputError("This method needs the features as well as a graph: pass X, and the graph as graph=.")
        return whole(self.points.features)


@dataclass
class Solution:
    """A method's answer.

    Attributes:
        scores: (n, c), exactly as the method's formula defines them.
        underflowed: Rows whose scores lie below the solver's error, and so decide nothing.
        evidence: What decides the classes, where that is not the scores.
        is_signed: Signed evidence becomes probabilities by a softmax; the rest, by dividing by each row's sum.
        allowed: (n, c) factors on the probabilities; 0 rules a class out.
        variance: Each row's posterior variance, for a method that has one.
        expansion: The scores as a function of the features, for a method that labels new rows itself.
        checks: Places in `rows` that the method held out itself, and whether it got each right.
        second_opinion: Gives each row's class by other means, which helps calibration.
        description: What ran, where the method chose.
    """

    scores: np.ndarray
    convergence: Convergence = field(default_factory=Convergence)
    underflowed: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))
    evidence: np.ndarray | None = None
    is_signed: bool = False
    allowed: np.ndarray | None = None
    variance: np.ndarray | None = None
    expansion: "KernelExpansion | None" = None
    checks: tuple[np.ndarray, np.ndarray] | None = None
    second_opinion: Callable[[], np.ndarray] | None = None
    description: str | None = None


class Method(Component):
    """Spreads labels over a graph. A subclass writes `solve`, and lists in `supports` what it is defined for."""

    kind: ClassVar[str] = "method"
    registry: ClassVar[dict[str, type]] = {}
    supports: ClassVar[frozenset[str]] = frozenset({CLASSES})
    cost: ClassVar[float] = 1  # in linear solves; dear methods are refitted fewer times for calibration

    def solve(self, problem: Problem) -> Solution:
        raise NotImplementedError(f"{type(self).__name__} must define solve(problem).")

    def check_size(self, rows: int) -> None:
        """Refuse, before any work, a number of rows that the method cannot take."""

    def lean(self) -> "Method":
        """The method without outputs that do not affect the labels."""
        return self

    def require(self, need: str) -> None:
        if need not in self.supports:
            others = ", ".join(name for name in self.registry if need in Method.lookup(name).supports)
            raise InputError(f"The method {self.name} is not defined for {need}. These are: {others}.")


class LinearMethod(Method):
    """A method that solves a grounded Laplacian system.

    Options:
        tol: The solver stops when its preconditioned residual is this share of the solution. By default 1e-4,
            which settles the labels, and 1e-6 under 10,000 rows, where more digits cost next to nothing.
    """

    supports: ClassVar[frozenset[str]] = EVERYTHING

    tol: float | None = None

    def __post_init__(self) -> None:
        if self.tol is not None:
            check_number("tol", self.tol, 0, 1)

    def tolerance(self, problem: Problem) -> float:
        return self.tol or (1e-6 if len(problem.graph) < 10_000 else 1e-4)
