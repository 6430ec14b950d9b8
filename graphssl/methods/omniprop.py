"""OMNI-Prop."""

from typing import ClassVar

import numpy as np

from graphssl.data.targets import CLASSES, MULTILABEL
from graphssl.errors import check_number
from graphssl.linalg import LaplacianSystem
from graphssl.linalg.laplacian import double_cover
from graphssl.methods.harmonic import boundary_sources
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
        # Without b, F and T are the two halves of one (2n, c) harmonic function on the double cover, with shift λ.
        size = len(problem.graph)
        weights = problem.graph.weights
        shift = self.prior_strength or problem.mean_degree / 100
        is_inferred = problem.is_reached & ~problem.is_labelled
        system = LaplacianSystem(double_cover(weights), shift, np.concatenate([is_inferred, problem.is_reached]))
        neighbors, sources = boundary_sources(weights, problem.rows, problem.targets)
        support = np.concatenate([is_inferred, np.zeros(size, bool)])
        answer = system.solve(neighbors + size, sources, self.tolerance(problem), support=support)

        from_labels = answer.x[:size]
        from_labels[problem.rows] = problem.targets
        from_prior = (1 - from_labels.sum(axis=1, keepdims=True)) / from_labels.shape[1]
        return Solution(from_labels + from_prior, answer.convergence, answer.underflowed, evidence=from_labels)
