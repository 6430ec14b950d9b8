"""A fit in the Laplacian's low eigenvectors."""

from typing import ClassVar

import numpy as np

from graphssl.errors import check_number
from graphssl.linalg import Convergence
from graphssl.methods.method import EVERYTHING
from graphssl.methods.spectral import Part, SpectralMethod

MOST_VECTORS = 100


class Eigenmaps(SpectralMethod, name="eigenmaps"):
    """Ridge regression of the labels on the m lowest solutions of Lv = λDv, in each component.

    Belkin and Niyogi (2004), "Semi-supervised learning on Riemannian manifolds".

    Options:
        n_vectors: m. By default the best by leave-one-out error, from the number of classes up to half the
            number of labels, and at most 100 or twice the classes.
        ridge: The penalty, for eigenvectors of unit mean square.
    """

    supports: ClassVar[frozenset[str]] = EVERYTHING

    ridge: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("ridge", self.ridge)

    def default_vectors(self, labels: int, classes: int) -> int:
        return max(classes, min(labels // 2, max(MOST_VECTORS, 2 * classes)))

    def fit_part(self, part: Part) -> tuple[np.ndarray, Convergence]:
        roots, most = np.sqrt(part.trust)[:, None], len(part.values)
        fewest = most if self.n_vectors else min(most, max(2, int(part.targets.any(axis=0).sum())))
        sizes = np.unique(np.geomspace(fewest, most, 12).round().astype(int))
        fits = (self._fit(roots * part.vectors[part.is_labelled, :size], roots * part.targets) for size in sizes)
        return min(fits, key=lambda fit: fit[0])[1], Convergence()

    def _fit(self, design: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
        """The leave-one-out squared error, and the coefficients."""
        solver = np.linalg.solve(design.T @ design + self.ridge * np.eye(design.shape[1]), design.T)
        coefficients, leverage = solver @ targets, np.vecdot(design, solver.T)
        return float(np.square((targets - design @ coefficients) / (1 - leverage[:, None])).sum()), coefficients
