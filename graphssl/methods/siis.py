"""Semi-supervised learning under inadequate and incorrect supervision."""

import numpy as np

from graphssl.errors import check_number
from graphssl.graphs.edges import Edges
from graphssl.linalg import Convergence
from graphssl.methods.spectral import Part, SpectralMethod

MAX_STEPS = 1000
TOLERANCE = 1e-4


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

    def fit_part(self, part: Part) -> tuple[np.ndarray, Convergence]:
        edges, known, targets = Edges.from_matrix(part.weights), part.vectors[part.is_labelled], part.targets
        # Each edge is scaled by the root of its weight, which balances the two constraints.
        roots = np.sqrt(edges.lengths / edges.lengths.sum(dtype=float) * len(known))[:, None]
        design = np.vstack([roots * (part.vectors[edges.heads] - part.vectors[edges.tails]), known])
        limits = np.vstack([roots, np.full((len(known), 1), self.fidelity)])
        gram, penalty = design.T @ design, np.diag(2 * self.beta * np.maximum(part.values, 0))
        coefficients, rho = np.zeros((design.shape[1], targets.shape[1])), 1.0
        duals = np.zeros((len(design), targets.shape[1]))
        for step in range(1, MAX_STEPS + 1):
            residuals = design @ coefficients
            residuals[-len(known) :] -= targets
            # The dual step is a projection on each row's ball, and the slack is what that cuts off.
            updated = duals + rho * residuals
            updated *= limits / np.maximum(np.sqrt(np.vecdot(updated, updated))[:, None], limits)
            slope = design.T @ (2 * updated - duals) + penalty @ coefficients
            change = np.linalg.lstsq(penalty + rho * gram, slope)[0]
            coefficients, duals, rho = coefficients - change, updated, min(1.05 * rho, 1e7)
            residual = float(np.abs(change).max() / (np.abs(coefficients).max() or 1))
            if step > 5 and residual <= TOLERANCE:
                break
        return coefficients, Convergence(step, residual, residual <= TOLERANCE)
