"""OMNI-Prop."""

from typing import ClassVar

import numpy as np

from graphssl.data.targets import CLASSES, MULTILABEL
from graphssl.errors import check_number
from graphssl.linalg import LaplacianSystem
from graphssl.linalg.cover import double_cover
from graphssl.methods.harmonic import label_pull
from graphssl.methods.method import SOFT_LABELS, LinearMethod, Problem, Solution


class OmniProp(LinearMethod, name="omniprop"):
    """Rows with the same neighbours get the same class, whether or not those neighbours share it.

    The fixed point of T = (WF + λb)/(d + λ), then F = (WT + λb)/(d + λ) on the unlabelled rows, with b uniform.
    Yamaguchi, Faloutsos and Kitagawa (2015), "OMNI-Prop: seamless node classification on arbitrary label correlation".

    Options:
        prior_strength: λ. By default a hundredth of the mean degree.
    """

    supports: ClassVar[frozenset[str]] = frozenset({CLASSES, SOFT_LABELS, MULTILABEL})

    prior_strength: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prior_strength is not None:
            check_number("prior_strength", self.prior_strength)

    def solve(self, problem: Problem) -> Solution:
        # F and T are the two halves of one harmonic function on the double cover, with ground λ.
        count, weights = len(problem.graph), problem.graph.weights
        is_free = np.r_[problem.is_reached & ~problem.is_labelled, problem.is_reached]
        system = LaplacianSystem(double_cover(weights), self.prior_strength or problem.mean_degree / 100, is_free)
        border, pull = label_pull(weights, problem.rows, problem.targets)
        both, convergence, faint = system.solve(
            border + count, pull, self.tolerance(problem), fades=is_free & (np.arange(2 * count) < count)
        )
        absorbed = both[:count]
        absorbed[problem.rows] = problem.targets
        scores = absorbed + (1 - absorbed.sum(axis=1, keepdims=True)) / absorbed.shape[1]
        return Solution(scores, convergence, faint, evidence=absorbed)
