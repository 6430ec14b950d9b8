"""Linear models with a unit ridge penalty, no intercept and a weight per row, on a small dense design.

They are not scikit-learn's, so that `laprls` and `lapsvm` need not import it, and all classes share one Gram matrix.
"""

import numpy as np
from scipy.linalg import cho_solve

from graphssl.linalg import Convergence
from graphssl.runtime.threads import run_tasks

MAX_NEWTON_STEPS = 100  # it takes a few, so this only ends a cycle, which is then reported as not converged
STEP_LENGTHS = 0.7 ** np.arange(24)[:, None]  # the line search tries them all at once, from 1 down to 3e-4
SMALLEST_GAIN = 1e-12  # of the objective; less is rounding


def fit_ridge(design: np.ndarray, targets: np.ndarray, trust: np.ndarray, gram: np.ndarray | None = None) -> np.ndarray:
    """Minimise Σ_i trust_i·‖x_i·w - y_i‖² + ‖w‖², in the primal or the dual form, whichever is smaller.

    Args:
        design: (l, d) the rows x_i.
        targets: (l,) or (l, c).
        trust: (l,).
        gram: (l, l) the rows' products with each other, if they are known.

    Returns:
        w, (d,) or (d, c).
    """
    rows, columns = design.shape
    if rows < columns:
        gram = design @ design.T if gram is None else gram
        return design.T @ _solve_positive(gram + np.diag(1 / trust), targets)
    weighted = design.T * trust
    return _solve_positive(weighted @ design + np.eye(columns), weighted @ targets)


def fit_squared_hinge(design: np.ndarray, targets: np.ndarray, trust: np.ndarray) -> tuple[np.ndarray, Convergence]:
    """Minimise Σ_i trust_i·max(0, 1 - y_i·x_i·w)² + ‖w‖² for each column of the (l, c) 0/1 targets, with y = ±1.

    Returns:
        w, (d, c), and how the iteration ended.

    References:
        Chapelle (2007), "Training a support vector machine in the primal".
    """
    # The dual form needs the Gram matrix once fewer rows are active than there are columns.
    gram = design @ design.T if len(design) <= 2 * design.shape[1] else None
    fits = run_tasks(lambda signs: _newton(design, signs, trust, gram), list(2 * targets.T - 1))
    weights = np.column_stack([column for column, _ in fits])
    most_steps = max(steps for _, steps in fits)
    return weights, Convergence(most_steps, converged=most_steps < MAX_NEWTON_STEPS)


def _newton(
    design: np.ndarray, signs: np.ndarray, trust: np.ndarray, gram: np.ndarray | None
) -> tuple[np.ndarray, int]:
    """One class's w, (d,), and the steps taken. A Newton step is ridge regression on the rows inside the margin."""
    weights = np.zeros(design.shape[1])
    for step in range(1, MAX_NEWTON_STEPS):
        margins = signs * (design @ weights)
        is_active = margins < 1
        active_gram = None if gram is None else gram[is_active][:, is_active]
        goal = fit_ridge(design[is_active], signs[is_active], trust[is_active], active_gram)
        goal_margins = signs * (design @ goal)
        if np.array_equal(goal_margins < 1, is_active):
            return goal, step

        candidates = weights + STEP_LENGTHS * (goal - weights)
        objectives = _hinge_objective(candidates, margins + STEP_LENGTHS * (goal_margins - margins), trust)
        if objectives.min() >= _hinge_objective(weights, margins, trust) * (1 - SMALLEST_GAIN):
            return weights, step
        weights = candidates[objectives.argmin()]
    return weights, MAX_NEWTON_STEPS


def _hinge_objective(weights: np.ndarray, margins: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """For (..., d) weights and their (..., l) margins."""
    return np.maximum(0, 1 - margins) ** 2 @ trust + np.vecdot(weights, weights)


def _solve_positive(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    return cho_solve((np.linalg.cholesky(matrix).T, False), values, check_finite=False)
