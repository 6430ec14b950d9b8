"""The solver's steps on a GPU."""

import warnings

import numpy as np
import torch
from torch import Tensor

from graphssl.linalg.hierarchy import COARSEST_ROWS, Level


class DeviceSteps:
    """`steps.SolverSteps` on PyTorch tensors.

    They are float64, whatever PyTorch's default type: its sparse product gives Ax as diag(A)x - Wx, and on smooth
    scores float32 cannot afford that subtraction.
    """

    def __init__(self, level: Level, width: int, device: torch.device) -> None:
        self.level = level
        self.width = width
        self._device = device
        self._size = len(level)

        self._weights = self._weight_matrix()
        ones = torch.ones(self._size, dtype=torch.float64, device=device)
        self._diagonal = self._weights @ ones[:, None] + self.from_host(level.matrix.shift)[:, None]
        self._smoother = self.from_host(level.smoother())[:, None]
        rows = torch.arange(self._size, device=device)
        self._restriction = self._csr(self.from_host(level.aggregate_starts), rows, ones)
        self._aggregates = self.from_host(level.aggregates.view(np.int32)).long()
        self._dense_inverse = None
        if level.inverse and self._size <= COARSEST_ROWS:
            self._dense_inverse = self.from_host(level.inverse(np.eye(self._size)))

    def zeros(self, *shape: int) -> Tensor:
        return torch.zeros((*shape, self.width), dtype=torch.float64, device=self._device)

    def double_zeros(self, *shape: int) -> Tensor:
        return self.zeros(*shape)

    def reuse_as_doubles(self, pair: Tensor) -> Tensor:
        return pair[0, : self._size]

    def from_host(self, values: np.ndarray) -> Tensor:
        return torch.as_tensor(values, device=self._device)

    def to_host(self, values: Tensor) -> np.ndarray:
        return values.cpu().numpy()

    def dot(self, left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(0)

    def divide(self, numerators: Tensor, denominators: Tensor) -> Tensor:
        return numerators / torch.where(denominators > 0, denominators, torch.inf)

    def solve_directly(self, r: Tensor) -> Tensor:
        if self._dense_inverse is not None:
            return self._dense_inverse @ r
        # A forest is eliminated one row after another, which is a job for the CPU.
        assert self.level.inverse
        return self.from_host(self.level.inverse(self.to_host(r)))

    def multiply(self, x: Tensor, out: Tensor) -> Tensor:
        x = x[: self._size]
        out = out[: self._size]
        out[:] = torch.addmm(self._diagonal * x, self._weights, x, alpha=-1)
        return self.dot(x, out)

    def update_and_restrict(
        self, coefficients: Tensor, q: Tensor, r: Tensor, coarse_q: Tensor, coarse_r: Tensor
    ) -> Tensor:
        q = q[: self._size]
        r = r[: self._size]
        r.addcmul_(q, coefficients[0], value=-1)
        coarse_size = len(coarse_q)
        coarse_q[:] = (self._restriction @ q)[:coarse_size]
        coarse_r[:coarse_size] = (self._restriction @ r)[:coarse_size]
        return self.dot(q, r * self._smoother)

    def prolong_and_update(self, coefficients: Tensor, correction: Tensor, r: Tensor, p: Tensor, x: Tensor) -> Tensor:
        r = r[: self._size]
        p = p[: self._size]
        x = x[: self._size]
        z = correction[self._aggregates].addcmul_(r, self._smoother)
        x.addcmul_(p, coefficients[0])
        torch.addcmul(z, p, coefficients[1], value=-1, out=p)
        return torch.stack([self.dot(p, r), self.dot(z, z), self.dot(x, x)])

    def scale_and_add(self, out: Tensor, keep: float, values: Tensor, factors: np.ndarray) -> Tensor:
        out = out[: self._size]
        scaled = values[: self._size] * self.from_host(factors)
        out.mul_(keep).add_(scaled)
        return self.dot(out, out)

    def _weight_matrix(self) -> Tensor:
        """W as (n, n) CSR, without the gaps between the level's rows."""
        matrix = self.level.matrix
        counts = self.from_host(matrix.stops - matrix.starts)
        bounds = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        gaps = self.from_host(matrix.starts) - bounds[:-1]
        edges = torch.arange(int(bounds[-1]), device=self._device) + gaps.repeat_interleave(counts)
        columns = self.from_host(matrix.columns.view(np.int32))[edges].long()
        return self._csr(bounds, columns, self.from_host(matrix.weights)[edges].double())

    def _csr(self, bounds: Tensor, columns: Tensor, values: Tensor) -> Tensor:
        shape = (len(bounds) - 1, self._size)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse")  # PyTorch calls its support a beta
            return torch.sparse_csr_tensor(bounds, columns, values, shape, device=self._device, check_invariants=False)
