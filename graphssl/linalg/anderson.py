"""Anderson acceleration of a fixed-point iteration, column by column."""

from collections.abc import Callable

import numpy as np

from graphssl.linalg.system import Convergence

DEPTH = 10


def find_fixed_point(step: Callable[[np.ndarray], np.ndarray], x: np.ndarray, tol: float, most: int) -> Convergence:
    """Change x in place until `step(x)`, an estimate of its error, is within `tol` of it.

    Each new x is the mix of recent ones whose steps cancel best. Walker and Ni (2011), "Anderson acceleration
    for fixed-point iterations".
    """
    moved, steps = np.zeros((2, x.shape[1], DEPTH, len(x)))
    grams = np.zeros((x.shape[1], DEPTH, DEPTH))
    for iteration in range(most):
        slot, used = iteration % DEPTH, min(iteration + 1, DEPTH)
        steps[:, slot] = step(x).T
        moved[:, slot] = x.T + steps[:, slot]
        grams[:, slot] = grams[:, :, slot] = (steps @ steps[:, slot, :, None])[:, :, 0]
        residual = np.sqrt(grams[:, slot, slot] / np.maximum(np.einsum("ij,ij->j", x, x), 1e-300)).max()
        if residual <= tol:
            break
        sizes = np.sqrt(np.maximum(np.diagonal(grams, 0, 1, 2)[:, :used, None], 1e-200))
        cosines = grams[:, :used, :used] / sizes / sizes.mT + 1e-9 * np.eye(used)
        mix = np.linalg.solve(cosines, sizes.min(axis=1, keepdims=True) / sizes) / sizes
        x[:] = ((mix / mix.sum(axis=1, keepdims=True)).mT @ moved[:, :used])[:, 0].T
    return Convergence(iteration + 1, float(residual), bool(residual <= tol))
