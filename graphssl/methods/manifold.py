"""Manifold regularisation: kernel machines that are also smooth along the graph."""

from typing import ClassVar

import numpy as np
import scipy.sparse as sp
from scipy.linalg import cho_solve
from scipy.linalg.lapack import dpstrf, dtrtri

from graphssl.data.targets import CLASSES, MULTILABEL
from graphssl.errors import check_choice, check_count, check_number
from graphssl.learners.kernels import BLOCK_ROWS, KernelExpansion, centre_and_spread
from graphssl.linalg import Convergence
from graphssl.methods.method import EVERYTHING, LABEL_WEIGHTS, Method, Problem, Solution
from graphssl.neighbors import find_neighbors
from graphssl.runtime.memory import require_memory
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import run_tasks, spans

EXACT_ROWS = 2000
LANDMARKS = 1024
NEWTON_STEPS = 100


class LapRLS(Method, name="laprls"):
    """Minimises Σ_labelled ‖f(x_i) - Y_i‖² + γ_A‖f‖²_K + γ_I·tr(FᵀLF). With γ_I = 0 it is kernel ridge regression.

    Belkin, Niyogi and Sindhwani (2006), "Manifold regularization". Exact up to 2,000 rows; beyond that, f is
    a sum over landmarks (Nyström's method): the labelled rows, up to half of them, and a random rest.

    Options:
        kernel: "rbf" or "linear"; see `KernelExpansion`.
        gamma: The kernel's scale. By default 1/s², where s² is the rows' mean squared distance from their mean;
            for "rbf", 1/(s·r), where r is the landmarks' typical distance to their tenth neighbour.
        ambient: γ_A.
        intrinsic: γ_I. By default 100 over the sum of the degrees, and at most 0.1 over their mean.
        landmarks: How many; by default all rows up to 2,000, else 1,024.
    """

    supports: ClassVar[frozenset[str]] = EVERYTHING
    cost: ClassVar[float] = 30

    kernel: str = "rbf"
    gamma: float | None = None
    ambient: float = 3e-3
    intrinsic: float | None = None
    landmarks: int | None = None

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, ("rbf", "linear"))
        check_number("ambient", self.ambient)
        if self.gamma is not None:
            check_number("gamma", self.gamma)
        if self.intrinsic is not None:
            check_number("intrinsic", self.intrinsic, ends="[)")
        if self.landmarks is not None:
            check_count("landmarks", self.landmarks)

    def solve(self, problem: Problem) -> Solution:
        features, expansion = problem.features, self._basis(problem)
        count, dtype = len(problem.graph), float if len(problem.graph) <= EXACT_ROWS else np.float32
        size = expansion.landmarks.shape[0]
        require_memory(
            8 * size * (count / 2 + 5 * size), f"{self.name} with {size:,} landmarks", "Use fewer landmarks."
        )
        # In these coordinates the kernel norm is the Euclidean one.
        kernel = expansion.matrix(expansion.landmarks)
        kept, whitening = _whiten(kernel, 1e-11 if dtype is float else 1e-6)
        expansion.landmarks = expansion.landmarks[kept]
        mapped, blocks = np.empty((count, len(kept)), dtype), spans(count, BLOCK_ROWS // 4)
        narrow = whitening.astype(dtype)

        def map_block(rows: slice) -> None:
            block = kernel[rows, kept] if size == count else expansion.matrix(features[rows], dtype)
            np.matmul(block, narrow, out=mapped[rows])

        run_tasks(map_block, blocks, report=True)

        intrinsic = self.intrinsic
        if intrinsic is None:
            intrinsic = min(0.1, 100 / count) / problem.mean_degree
        laplacian = (intrinsic * (sp.diags(problem.graph.degrees) - problem.graph.weights)).astype(dtype).tocsr()

        def roughness(part: list[slice]) -> np.ndarray:
            return sum((mapped[rows].T @ (laplacian[rows] @ mapped)).astype(float) for rows in part)  # type: ignore[return-value]

        penalty = np.asarray(sum(run_tasks(roughness, [blocks[first::16] for first in range(16)])))
        penalty[np.diag_indices(len(kept))] += max(self.ambient, np.finfo(dtype).eps * penalty.trace())
        # And in these, both penalties together are.
        order, triangle = _whiten(penalty, 0)
        change = np.zeros((len(kept), len(order)))
        change[order] = triangle
        weights, convergence = self._fit(mapped[problem.rows] @ change, problem)
        expansion.coefficients = whitening @ (change @ weights)
        scores = (mapped @ (change @ weights).astype(dtype)).astype(float)
        return Solution(scores, convergence, is_signed=True, expansion=expansion)

    def _basis(self, problem: Problem) -> KernelExpansion:
        features, count = problem.features, len(problem.graph)
        size = min(count, self.landmarks or (count if count <= EXACT_ROWS else LANDMARKS))
        labelled = sample_rows(problem.rows, size // 2)
        others = np.random.default_rng(problem.random_state).permutation(np.setdiff1d(np.arange(count), labelled))
        origin, spread = centre_and_spread(features)
        landmarks = features[np.union1d(labelled, others[: size - len(labelled)])]
        if self.kernel == "rbf" and self.gamma is None and size > 1:
            spread = np.sqrt(spread * np.mean(find_neighbors(landmarks, 10).radii().astype(float) ** 2)) or spread
        return KernelExpansion(self.kernel, self.gamma or 1 / spread, origin, landmarks, np.empty(0))

    def _fit(self, design: np.ndarray, problem: Problem) -> tuple[np.ndarray, Convergence]:
        return _ridge(design, problem.targets, problem.trust), Convergence()


class LapSVM(LapRLS, name="lapsvm"):
    """`laprls` with the squared hinge loss Σ max(0, 1 - y_i f(x_i))², one class against the rest.

    Solved by Newton's method in the primal: Melacci and Belkin (2011), "Laplacian support vector machines
    trained in the primal".
    """

    supports: ClassVar[frozenset[str]] = frozenset({CLASSES, MULTILABEL, LABEL_WEIGHTS})

    def _fit(self, design: np.ndarray, problem: Problem) -> tuple[np.ndarray, Convergence]:
        gram = design @ design.T if len(design) <= 2 * design.shape[1] else None  # every class and step needs it
        fits = run_tasks(lambda signs: _newton(design, signs, problem.trust, gram), list(2 * problem.targets.T - 1))
        steps = max(steps for _, steps in fits)
        return np.stack([weights for weights, _ in fits], axis=1), Convergence(steps, 0, steps < NEWTON_STEPS)


def _whiten(matrix: np.ndarray, tol: float) -> tuple[np.ndarray, np.ndarray]:
    """By pivoted Cholesky: rows that span the others to within `tol`, and T with TᵀMT = I on those rows."""
    factor, pivots, rank, _ = dpstrf(matrix.T, tol * matrix.diagonal().max(), lower=True)
    return pivots[:rank] - 1, np.tril(dtrtri(factor[:rank, :rank], lower=True)[0]).T


def _ridge(design: np.ndarray, targets: np.ndarray, trust: np.ndarray, gram: np.ndarray | None = None) -> np.ndarray:
    """Minimise Σ trust·‖design·w - targets‖² + ‖w‖², in whichever of the two forms is smaller."""
    if len(design) < design.shape[1]:
        return design.T @ _solve((design @ design.T if gram is None else gram) + np.diag(1 / trust), targets)
    weighted = design.T * trust
    return _solve(weighted @ design + np.eye(len(weighted)), weighted @ targets)


def _solve(matrix: np.ndarray, values: np.ndarray) -> np.ndarray:
    return np.asarray(cho_solve((np.linalg.cholesky(matrix).T, False), values, check_finite=False))


def _newton(
    design: np.ndarray, signs: np.ndarray, trust: np.ndarray, gram: np.ndarray | None
) -> tuple[np.ndarray, int]:
    weights, shares = np.zeros(design.shape[1]), 0.7 ** np.arange(24)[:, None]
    for step in range(1, NEWTON_STEPS):
        margins = signs * (design @ weights)
        active = margins < 1
        goal = _ridge(design[active], signs[active], trust[active], None if gram is None else gram[active][:, active])
        reached = signs * (design @ goal)
        if np.array_equal(reached < 1, active):
            return goal, step
        tried, losses = weights + shares * (goal - weights), np.maximum(0, 1 - margins - shares * (reached - margins))
        objectives = losses**2 @ trust + np.vecdot(tried, tried)
        if objectives.min() >= (trust @ np.maximum(0, 1 - margins) ** 2 + weights @ weights) * (1 - 1e-12):
            return weights, step
        weights = tried[objectives.argmin()]
    return weights, NEWTON_STEPS
