"""Anderson acceleration of a fixed-point iteration, column by column.

SciPy's `optimize.anderson` takes one vector. Here every column has a mix of its own, and all share each step.
"""

from collections.abc import Callable

import numpy as np

from graphssl.linalg.convergence import SMALLEST_NORM, Convergence

DEPTH = 10  # the iterates remembered; each costs two copies of x
RIDGE = 1e-9  # on the steps' cosines, which become singular as the steps become parallel
SMALLEST_SQUARE = 1e-200  # keeps a step of zero from being divided by


def find_fixed_point(
    step: Callable[[np.ndarray], np.ndarray], x: np.ndarray, tol: float, max_steps: int
) -> Convergence:
    """Change the (n, c) x in place until ‖step(x)‖ ≤ tol·‖x‖ in every column.

    With s_k = step(x_k) for the recent iterates, the next is Σ m_k (x_k + s_k), where m minimises ‖Σ m_k s_k‖
    subject to Σ m_k = 1.

    References:
        Walker and Ni (2011), "Anderson acceleration for fixed-point iterations".
    """
    size, columns = x.shape
    steps = np.zeros((columns, DEPTH, size))  # s_k, in a ring of slots
    moved = np.zeros((columns, DEPTH, size))  # x_k + s_k
    grams = np.zeros((columns, DEPTH, DEPTH))  # s_j·s_k
    for iteration in range(max_steps):
        slot = iteration % DEPTH
        steps[:, slot] = step(x).T
        moved[:, slot] = x.T + steps[:, slot]
        products = (steps @ steps[:, slot, :, None])[:, :, 0]
        grams[:, slot, :] = products
        grams[:, :, slot] = products
        x_squares = np.maximum(np.einsum("ij,ij->j", x, x), SMALLEST_NORM**2)
        residual = float(np.sqrt(products[:, slot] / x_squares).max())
        if residual <= tol:
            break
        used = min(iteration + 1, DEPTH)
        mix = _best_mix(grams[:, :used, :used])
        x[:] = (mix.mT @ moved[:, :used])[:, 0].T
    return Convergence(iteration + 1, residual, residual <= tol)


def _best_mix(grams: np.ndarray) -> np.ndarray:
    """m ∝ G⁻¹1 as (c, k, 1), for the (c, k, k) Gram matrices G. It is solved with the steps scaled to unit length."""
    norms = np.sqrt(np.maximum(np.diagonal(grams, axis1=1, axis2=2), SMALLEST_SQUARE))[:, :, None]
    cosines = grams / norms / norms.mT + RIDGE * np.eye(grams.shape[1])
    mix = np.linalg.solve(cosines, norms.min(axis=1, keepdims=True) / norms) / norms
    return mix / mix.sum(axis=1, keepdims=True)
