"""Ridge regression whose penalty does not depend on the unit of the features."""

import numpy as np

from graphssl.learners.discriminant import Linear


def fit_linear_ridge(known: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> Linear:
    """Minimise Σ w(i)·‖x(i)·B + b - y(i)‖² + λ‖B‖², where the weights have mean 1.

    λ is the rows' mean squared distance from their centre, so the penalty weighs about as much as one label.

    Args:
        known: (l, d) the labelled rows, dense.
        targets: (l, c).
        weights: (l,) positive.
    """
    weights = weights / weights.mean()
    centre = weights @ known / len(known)
    mean = weights @ targets / len(known)
    roots = np.sqrt(weights)[:, None]
    rows = roots * (known - centre)
    scatter = rows.T @ rows
    penalty = scatter.trace() / len(known) or 1.0
    slopes = np.linalg.solve(scatter + penalty * np.eye(len(scatter)), rows.T @ (roots * (targets - mean)))
    return Linear(slopes, mean - centre @ slopes)
