"""The smoothest eigenvectors of a graph."""

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh
from scipy.sparse.linalg import eigsh

from graphssl.linalg.system import Convergence, LaplacianSystem

DENSE_ROWS = 600
BLOCK = 16
TOLERANCE = 1e-3
SHIFT = 1e-9
CROWDED = 0.06


def low_eigenpairs(weights: sp.csr_matrix, count: int, seed: int) -> tuple[np.ndarray, np.ndarray, Convergence]:
    """The `count` lowest solutions of Lv = λDv, with VᵀDV = I, for a connected graph.

    Block Davidson: the basis grows by multigrid solves for the residuals of the lowest unconverged pairs.
    Where even the lowest values are large, as in social graphs, solves single out nothing: Lanczos takes over.
    """
    weights = weights.astype(float) / weights.data.max()
    degrees = weights.sum(axis=1).A1
    size, roots = len(degrees), np.sqrt(degrees)[:, None]
    normalised = sp.identity(size, format="csr") - sp.csr_matrix(weights.multiply(1 / roots).multiply(1 / roots.T))
    if size <= max(DENSE_ROWS, 8 * (count + BLOCK)):
        values, vectors = eigh(normalised.toarray(), subset_by_index=(0, count - 1), check_finite=False)
        return values, vectors / roots, Convergence()

    system, everyone = LaplacianSystem(weights, SHIFT * degrees, np.ones(size, bool)), np.arange(size)
    room, convergence = 2 * count + 4 * BLOCK, Convergence(converged=False)
    basis, images = np.empty((2, room, size))  # as rows
    basis[0], images[0], used = roots.T / np.linalg.norm(roots), 0, 1
    projected, settled = np.zeros((room, room)), 1
    residuals = np.random.default_rng(seed).normal(size=(BLOCK, size))
    while convergence.iterations < 20 * (count // BLOCK + 5):
        convergence.iterations += 1
        residuals -= np.outer(residuals @ basis[0], basis[0])
        fresh = (system.solve(everyone, roots * residuals.T, 0.1).x * roots).T
        for _ in range(2):  # once more repairs the rounding of the first pass
            fresh -= (fresh @ basis[:used].T) @ basis[:used]
            fresh /= np.linalg.norm(fresh, axis=1, keepdims=True)
            spread, turn = np.linalg.eigh(fresh @ fresh.T)
            fresh = (turn / np.sqrt(np.maximum(spread, 1e-14))).T @ fresh
        new = slice(used, used := used + BLOCK)
        basis[new], images[new] = fresh, (normalised @ fresh.T).T
        projected[new, :used] = images[new] @ basis[:used].T
        values, mixes = np.linalg.eigh(projected[:used, :used], "L")
        window = slice(min(settled, used - BLOCK), min(settled, used - BLOCK) + BLOCK)
        residuals = mixes.T[window] @ images[:used] - (mixes * values).T[window] @ basis[:used]
        errors = np.linalg.norm(residuals, axis=1) / values[min(count, used - 1)]
        passed = np.argmin(np.append(errors < TOLERANCE, False))
        settled, convergence.residual = window.start + int(passed), float(errors[: count - window.start].max(initial=0))
        if settled >= count:
            convergence.converged = True
            break
        if convergence.iterations == 2 and values[BLOCK // 2] > CROWDED:
            return _by_lanczos(normalised, roots, count, TOLERANCE * values[BLOCK // 2], seed)
        if used + BLOCK > room:
            kept = count + BLOCK
            basis[1:kept], images[1:kept] = mixes.T[1:kept] @ basis[:used], mixes.T[1:kept] @ images[:used]
            projected[:], used, mixes = 0, kept, np.eye(kept)
            projected[range(kept), range(kept)] = values[:kept]
    return values[:count], (mixes.T[:count] @ basis[:used]).T / roots, convergence


def _by_lanczos(
    normalised: sp.csr_matrix, roots: np.ndarray, count: int, tol: float, seed: int
) -> tuple[np.ndarray, np.ndarray, Convergence]:
    order = np.argsort(-roots[:, 0], kind="stable")  # hubs together stay in the cache
    walk = (sp.identity(len(roots), format="csr") - normalised)[order][:, order].astype(np.float32)
    start = np.random.default_rng(seed).standard_normal(len(roots), np.float32)
    values, found = eigsh(walk, count, which="LA", v0=start, tol=tol)
    vectors = np.empty(found.shape)
    vectors[order] = found[:, ::-1]
    vectors[:, :1] = roots / np.linalg.norm(roots)  # the first pair is known exactly
    return np.r_[0.0, 1 - values[-2::-1].astype(float)], vectors / roots, Convergence()
