"""A fit in the Laplacian's low eigenvectors."""

from typing import ClassVar

import numpy as np

from graphssl.errors import check_number
from graphssl.linalg import Convergence
from graphssl.methods.method import EVERYTHING
from graphssl.methods.spectral import SpectralMethod, SpectralProblem, count_classes

MOST_VECTORS = 100  # the eigensolver's work grows with the square of their number
SIZES_TRIED = 12  # evenly spaced in the logarithm: from 2 to 100, each is about 1.4 times the last
SMALLEST_SLACK = 1e-12  # of 1 - leverage, which is rounding where a vector serves a single label


class Eigenmaps(SpectralMethod, name="eigenmaps"):
    """Ridge regression of the labels on the m lowest solutions V of Lv = λDv, in each component.

    F = VA, where A minimises Σ_labelled ‖F_i - Y_i‖² + ridge·‖A‖². Belkin and Niyogi (2004), "Semi-supervised
    learning on Riemannian manifolds".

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

    def fit_coefficients(self, component: SpectralProblem) -> tuple[np.ndarray, Convergence]:
        most = len(component.values)
        fewest = most if self.n_vectors else min(most, count_classes(component.targets))
        sizes = np.unique(np.geomspace(fewest, most, SIZES_TRIED).round().astype(int))

        # Ridge regression is least squares with √ridge·I below the design. QR solves that without squaring the
        # design, whose entries can be huge, and the factors of its first k columns are the first k of the factors.
        roots = np.sqrt(component.trust)[:, None]
        targets = roots * component.targets
        design = np.vstack([roots * component.vectors[component.is_labelled], np.sqrt(self.ridge) * np.eye(most)])
        orthonormal, triangle = np.linalg.qr(design)
        orthonormal = orthonormal[: len(targets)]
        projections = orthonormal.T @ targets
        errors = [_leave_one_out_error(orthonormal[:, :size], projections[:size], targets) for size in sizes]
        best = sizes[np.argmin(errors)]
        return np.linalg.solve(triangle[:best, :best], projections[:best]), Convergence()


def _leave_one_out_error(basis: np.ndarray, projections: np.ndarray, targets: np.ndarray) -> float:
    """Σ ‖residual_i / (1 - leverage_i)‖² of the fit QQᵀY, given Q, (l, k), and QᵀY, (k, c)."""
    slack = np.maximum(1 - np.vecdot(basis, basis), SMALLEST_SLACK)
    return float(np.square((targets - basis @ projections) / slack[:, None]).sum())
