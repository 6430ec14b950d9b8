"""Semi-supervised learning under inadequate and incorrect supervision."""

import numpy as np

from graphssl.errors import check_number
from graphssl.graphs.edges import Edges
from graphssl.linalg import Convergence
from graphssl.methods.spectral import SpectralMethod, SpectralProblem

TOLERANCE = 1e-4  # of a step, relative to the coefficients; as for the linear methods, it settles the labels
MIN_STEPS = 6  # the multipliers start at zero, so the first steps can be small without being near the end
MAX_STEPS = 1000  # only ends an iteration that has stalled, which is then reported as not converged
PENALTY_GROWTH = 1.05  # ρ must grow for the iteration to settle, and slowly for it to settle at the minimum
LARGEST_PENALTY = 1e7  # beyond, rounding in ρ·residual would disturb the multipliers


class SIIS(SpectralMethod, name="siis"):
    """Minimises Σ_edges w_ij‖F_i - F_j‖ + a·Σ_labelled ‖F_i - Y_i‖ + β·tr(AᵀΛA) over F = VA, by ADMM.

    The norms are not squared, so a wrong label or edge pulls no harder for being far off. V and Λ are the low
    solutions of Lv = λDv, and the weights are scaled to sum to the number of labels. After Gong, Zhang, Yang and
    Tao (2017), "Learning with inadequate and incorrect supervision".

    Options:
        n_vectors: By default twice the classes, but at most half the labels and at least the classes.
        fidelity: a.
        beta: β.
    """

    fidelity: float = 2.0
    beta: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        check_number("fidelity", self.fidelity)
        check_number("beta", self.beta, ends="[)")

    def default_vectors(self, labels: int, classes: int) -> int:
        return max(classes, min(labels // 2, 2 * classes))

    def fit_coefficients(self, component: SpectralProblem) -> tuple[np.ndarray, Convergence]:
        vectors = component.vectors
        labels = len(component.targets)
        edges = Edges.from_matrix(component.weights)
        # An edge's weight is split evenly between its row of the design and its radius, which balances the edges'
        # constraints against the labels'.
        roots = np.sqrt(edges.lengths / edges.lengths.sum(dtype=float) * labels)[:, None]
        design = np.vstack([roots * (vectors[edges.heads] - vectors[edges.tails]), vectors[component.is_labelled]])
        radii = np.vstack([roots, np.full((labels, 1), self.fidelity)])
        curvatures = 2 * self.beta * np.maximum(component.values, 0)
        return _minimise_sum_of_norms(design, radii, component.targets, curvatures)


def _minimise_sum_of_norms(
    design: np.ndarray, radii: np.ndarray, targets: np.ndarray, curvatures: np.ndarray
) -> tuple[np.ndarray, Convergence]:
    """Minimise Σ_i radius_i·‖(XA - T)_i‖ + tr(AᵀCA)/2 by ADMM, with multipliers U and a growing penalty ρ:

        U′ = U + ρ(XA - T), with each row projected on the ball of its radius
        A ← A - (C + ρXᵀX)⁻¹(Xᵀ(2U′ - U) + CA)

    The slack variable is what the projection cuts off, so it is never stored.

    Args:
        design: X, (r, m).
        radii: (r, 1).
        targets: (l, c), the last rows of T. The others are zero.
        curvatures: (m,) the diagonal of C.

    Returns:
        A, (m, c), and how the iteration ended.
    """
    gram = design.T @ design
    regulariser = np.diag(curvatures)
    # A vector that lives on a few light rows is huge there. Unscaled, it would make `lstsq` take the others for noise.
    scales = 1 / np.sqrt(np.maximum(gram.diagonal(), len(targets)))[:, None]
    coefficients = np.zeros((design.shape[1], targets.shape[1]))
    multipliers = np.zeros((len(design), targets.shape[1]))
    penalty = 1.0
    for step in range(1, MAX_STEPS + 1):
        residuals = design @ coefficients
        residuals[-len(targets) :] -= targets
        projected = multipliers + penalty * residuals
        projected *= radii / np.maximum(np.sqrt(np.vecdot(projected, projected))[:, None], radii)
        gradient = design.T @ (2 * projected - multipliers) + regulariser @ coefficients
        hessian = regulariser + penalty * gram
        change = scales * np.linalg.lstsq(scales * hessian * scales.T, scales * gradient)[0]
        coefficients -= change
        multipliers = projected
        penalty = min(PENALTY_GROWTH * penalty, LARGEST_PENALTY)
        relative_change = float(np.abs(change).max() / (np.abs(coefficients).max() or 1))
        if step >= MIN_STEPS and relative_change <= TOLERANCE:
            break
    return coefficients, Convergence(step, relative_change, relative_change <= TOLERANCE)
