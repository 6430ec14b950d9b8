"""Kernel functions, and scores written as a sum of kernels."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from graphssl.runtime.rows import Matrix, sample_rows
from graphssl.runtime.threads import run_tasks, spans

BLOCK_ROWS = 2048


@dataclass
class KernelExpansion:
    """f(x) = Σ_j k(x, landmark_j) · coefficients_j.

    "rbf" is exp(-γ‖x - z‖²); "linear" is 1 + γ⟨x - origin, z - origin⟩.
    """

    kernel: str
    gamma: float
    origin: np.ndarray
    landmarks: Matrix
    coefficients: np.ndarray

    def matrix(self, rows: Matrix, dtype: type = float) -> np.ndarray:
        """The kernel between the rows and the landmarks."""
        left, right = self._scaled(rows, dtype), self._scaled(self.landmarks, dtype)
        products = left @ right.T
        products = products.toarray() if sp.issparse(products) else products
        if self.kernel == "linear":
            return np.asarray(products + 1)
        products *= 2
        products -= _squared_norms(left)[:, None]
        products -= _squared_norms(right)
        return np.asarray(np.exp(np.clip(products, -60, 0, out=products), out=products))

    def evaluate(self, features: Matrix) -> np.ndarray:
        blocks = spans(features.shape[0], BLOCK_ROWS)
        return np.concatenate(run_tasks(lambda block: self.matrix(features[block]) @ self.coefficients, blocks))

    def _scaled(self, rows: Matrix, dtype: type) -> Matrix:
        if sp.issparse(self.landmarks):
            return (sp.csr_matrix(rows) * np.sqrt(self.gamma)).astype(dtype)
        rows = rows.toarray() if sp.issparse(rows) else rows
        return ((rows - self.origin) * np.sqrt(self.gamma)).astype(dtype, copy=False)


def _squared_norms(rows: Matrix) -> np.ndarray:
    return np.asarray(np.ravel(rows.power(2).sum(axis=1)) if sp.issparse(rows) else np.vecdot(rows, rows))


def centre_and_spread(features: Matrix) -> tuple[np.ndarray, float]:
    """The mean row (empty for sparse features, which are not centred), and the mean squared distance from it."""
    sample = sample_rows(features, 4096).astype(float)
    mean = np.asarray(sample.mean(axis=0)).ravel()
    if sp.issparse(sample):
        return np.zeros(0), float(_squared_norms(sample).mean() - mean @ mean) or 1.0
    return mean, float(_squared_norms(sample - mean).mean()) or 1.0
