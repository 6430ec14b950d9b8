"""The conjugate gradient's steps on a GPU.

They run in float64: a library's sparse product subtracts two sums, which on smooth scores float32 cannot afford.
"""

import warnings
from typing import Any

import numpy as np
import torch

from graphssl.linalg.hierarchy import COARSEST, Level
from graphssl.linalg.steps import Steps
from graphssl.runtime.tensors import to_device, to_host


class DeviceSteps(Steps):
    def __init__(self, level: Level, width: int, device: torch.device) -> None:
        super().__init__(level, width)
        self._device, count = device, len(level)
        starts, stops, columns, weights, ground = level.operator
        counts, first = self.put(stops - starts), self.put(starts)
        bounds = torch.cat([counts.new_zeros(1), counts.cumsum(0)])
        edges = self._range(int(bounds[-1])) + (first - bounds[:-1]).repeat_interleave(counts)
        columns, weights = self.put(columns.view(np.int32))[edges].long(), self.put(weights)[edges].double()
        self._links = _csr(bounds, columns, weights, count)
        self._diagonal = self._links @ weights.new_ones((count, 1)) + self.put(ground)[:, None]
        self._summing = _csr(self.put(level.children), self._range(count), weights.new_ones(count), count)
        self._parents, self._jacobi = self.put(level.parents.view(np.int32)).long(), self.put(self._jacobi)[:, None]
        self._inverse = self.put(level.inverse(np.eye(count))) if level.inverse and count <= COARSEST else None

    def _range(self, count: int) -> torch.Tensor:
        return torch.arange(count, device=self._device)

    def zeros(self, *shape: int, dtype: Any = None) -> Any:
        return torch.zeros((*shape, self.width), dtype=torch.float64, device=self._device)

    def put(self, values: np.ndarray) -> Any:
        return to_device(values, self._device)

    def as_doubles(self, pair: Any) -> Any:
        return pair[0, :-1]

    def invert(self, r: Any) -> Any:
        """A forest is eliminated one row after another, which is a job for the CPU."""
        return self.put(super().invert(to_host(r))) if self._inverse is None else self._inverse @ r

    def multiply(self, x: Any, out: Any) -> Any:
        x, out = x[: len(self.level)], out[: len(self.level)]
        out[:] = torch.addmm(self._diagonal * x, self._links, x, alpha=-1)
        return (x * out).sum(0)

    def descend(self, factors: Any, q: Any, r: Any, coarse_q: Any, coarse_r: Any) -> Any:
        q, r, count = q[:-1], r[:-1], len(coarse_q)
        r.addcmul_(q, factors[0], value=-1)
        coarse_q[:], coarse_r[:count] = (self._summing @ q)[:count], (self._summing @ r)[:count]
        return (q * r * self._jacobi).sum(0)

    def turn(self, factors: Any, correction: Any, r: Any, p: Any, x: Any) -> Any:
        r, p, x = r[:-1], p[:-1], x[:-1]
        step = correction[self._parents].addcmul_(r, self._jacobi)
        x.addcmul_(p, factors[0])
        torch.addcmul(step, p, factors[1], value=-1, out=p)
        return torch.stack([(step * r).sum(0), (step * step).sum(0), (x * x).sum(0)])

    def blend(self, out: Any, keep: float, values: Any, factors: np.ndarray) -> Any:
        out, scaled = out[: len(self.level)], values[: len(self.level)] * self.put(factors)
        return out.mul_(keep).add_(scaled).square().sum(0)


def _csr(bounds: torch.Tensor, columns: torch.Tensor, values: torch.Tensor, width: int) -> torch.Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse")  # PyTorch calls its support a beta
        return torch.sparse_csr_tensor(bounds, columns, values, (len(bounds) - 1, width), check_invariants=False)
