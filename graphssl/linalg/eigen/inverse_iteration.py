"""Block inverse iteration for Lv = λDv, which stays accurate when the weights span many orders of magnitude.

It works on v itself, so that a row of tiny degree counts as much as any other, and repeats:

    X = (L + σD)⁻¹DV    by the solver, which never subtracts one weight from another
    V = the Ritz vectors in the span of X

The Ritz pairs come from the singular values of BX, where B is the weighted incidence matrix, with L = BᵀB.
Rounding then limits √λ and not λ, so values down to about 1e-28 are told apart.

References:
    Parlett (1980), "The symmetric eigenvalue problem", on subspace iteration.
"""

import numpy as np
import scipy.sparse as sp

from graphssl.linalg.blocks import BLOCK_COLUMNS
from graphssl.linalg.convergence import Convergence
from graphssl.linalg.eigen.problem import TOLERANCE, Eigenpairs, Eigenproblem
from graphssl.linalg.system import LaplacianSystem
from graphssl.runtime.threads import spans

# σ as a share of the highest value wanted. That hardly slows the iteration, and it bounds the amplification of any
# lower vector, which could otherwise swamp the higher ones.
RELATIVE_SHIFT = 0.01
SMALLEST_SHIFT = 1e-26  # well above the energy that rounding leaves in a vector, which is about epsilon squared
SOLVE_TOLERANCE = 1e-6  # far enough below TOLERANCE to leave the residuals their meaning
MAX_STEPS = 500  # only ends an iteration that has stalled, which is then reported as not converged
EDGES_AT_ONCE = 2**14  # BX has a row per edge, and is never held whole


def inverse_iteration(problem: Eigenproblem, count: int, seed: int) -> Eigenpairs:
    """The `count` lowest pairs, to ‖(λ + σ)x - v‖ ≤ TOLERANCE·‖v‖ in both the D-norm and the plain one."""
    size = len(problem)
    wanted = count - 1  # beside the constant vector
    width = min(size - 1, 2 * wanted + BLOCK_COLUMNS)  # errors shrink by λ_wanted / λ_width in each step
    edges = sp.triu(problem.weights, format="coo")
    images = np.random.default_rng(seed).normal(size=(size, width))
    for step in range(1, MAX_STEPS + 1):  # noqa: B007
        values, vectors = _rayleigh_ritz(edges, _orthonormalised(problem, images))
        shift = max(RELATIVE_SHIFT * values[wanted - 1], SMALLEST_SHIFT)
        system = LaplacianSystem(problem.weights, shift * problem.degrees, np.ones(size, bool))
        sources = problem.degrees[:, None] * vectors * (values + shift)
        images = system.solve(np.arange(size), sources, SOLVE_TOLERANCE).x
        residual = _relative_difference(problem, images[:, :wanted], vectors[:, :wanted])
        if residual <= TOLERANCE:
            break
    convergence = Convergence(step, residual, residual <= TOLERANCE)
    return problem.eigenpairs(values[:wanted], problem.roots[:, None] * vectors[:, :wanted], convergence)


def _orthonormalised(problem: Eigenproblem, block: np.ndarray) -> np.ndarray:
    """A basis of the (n, k) block's span that is D-orthonormal, and D-orthogonal to the constant vector."""
    # With the heaviest rows first, Householder's QR keeps the light ones accurate relative to their own size.
    order = np.argsort(-problem.degrees, kind="stable")
    roots = problem.roots[order, None]
    orthonormal, _ = np.linalg.qr(np.hstack([roots, roots * block[order]]))
    basis = np.empty(block.shape)
    basis[order] = orthonormal[:, 1:] / roots
    return basis


def _rayleigh_ritz(edges: sp.coo_matrix, basis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The Ritz values, (k,) ascending, and vectors, (n, k), of a D-orthonormal basis."""
    triangle = np.empty((0, basis.shape[1]))  # R of the QR factors of BX, which has the same singular values
    for part in spans(edges.nnz, EDGES_AT_ONCE):
        differences = np.sqrt(edges.data[part, None]) * (basis[edges.row[part]] - basis[edges.col[part]])
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, differences]), mode="r"))
    _, singular_values, coordinates = np.linalg.svd(triangle)
    return singular_values[::-1] ** 2, basis @ coordinates[::-1].T


def _relative_difference(problem: Eigenproblem, images: np.ndarray, vectors: np.ndarray) -> float:
    """The largest ‖image - vector‖ / ‖vector‖ of any column, in the D-norm or the plain one."""
    squares = np.square(images - vectors)
    in_d_norm = problem.degrees @ squares
    in_plain_norm = squares.sum(axis=0) / np.square(vectors).sum(axis=0)
    return float(np.sqrt(max(in_d_norm.max(), in_plain_norm.max())))
