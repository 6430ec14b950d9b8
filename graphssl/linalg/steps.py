"""The operations that the solver needs from a back end. `cpu.CpuSteps` and `device.DeviceSteps` each provide them."""

from typing import TYPE_CHECKING, Protocol, TypeVar

import numpy as np

from graphssl.linalg.hierarchy import Level

if TYPE_CHECKING:
    import torch

Array = TypeVar("Array", np.ndarray, "torch.Tensor")


class SolverSteps(Protocol[Array]):
    """Operations on the blocks of one level, in the symbols of `cg`.

    A block has `width` columns and at least the level's n rows; further rows are left alone. The next level has m
    rows. Dot products are taken column by column, so each is (width,), and they stay on the back end in float64.
    `coefficients` is (2, width), and holds α and β.
    """

    level: Level
    width: int

    def zeros(self, *shape: int) -> Array:
        """(*shape, width) zeros, in the precision that the iteration runs in."""

    def double_zeros(self, *shape: int) -> Array:
        """(*shape, width) zeros in float64."""

    def reuse_as_doubles(self, pair: Array) -> Array:
        """An (n, width) float64 block in the memory of `pair`, which is `zeros(2, n + 1)`."""

    def from_host(self, values: np.ndarray) -> Array:
        """A NumPy array on the back end, with its type kept."""

    def to_host(self, values: Array) -> np.ndarray:
        """The reverse of `from_host`."""

    def dot(self, left: Array, right: Array) -> Array:
        """left·right, over all of their rows."""

    def divide(self, numerators: Array, denominators: Array) -> Array:
        """The quotients, with 0 where a denominator is not positive."""

    def solve_directly(self, r: Array) -> Array:
        """A⁻¹r for an (n, width) r, on a level that has an inverse."""

    def multiply(self, x: Array, out: Array) -> Array:
        """out ← Ax. Returns x·Ax."""

    def update_and_restrict(self, coefficients: Array, q: Array, r: Array, coarse_q: Array, coarse_r: Array) -> Array:
        """r ← r - αq, then coarse_q ← Pᵀq, (m, width), and coarse_r ← Pᵀr, (m + 1, width). Returns q·Sr."""

    def prolong_and_update(self, coefficients: Array, correction: Array, r: Array, p: Array, x: Array) -> Array:
        """x ← x + αp, then p ← z - βp with z = Sr + P·correction. Returns p·r, z·z and x·x, as (3, width).

        `correction` is (m + 1, width). Its last row is zero, and serves the rows that have no aggregate.
        """

    def scale_and_add(self, out: Array, keep: float, values: Array, factors: np.ndarray) -> Array:
        """out ← keep·out + factors·values, computed in float64, with a factor per column. Returns out·out."""
