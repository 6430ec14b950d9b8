"""The steps of a conjugate-gradient iteration, on blocks whose rows each fill one vector register.

Every kernel works on the rows `start:stop`. Column sums are written per GRAIN of rows and added up by the
caller, so the result does not depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np

from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import Lanes, load, store, zeros

GRAIN = 1024
UNROLL = 4  # `multiply` reads edges this many at a time, so rows are padded with weightless ones


class Operator(NamedTuple):
    """L + diag(ground). Row i's edges are `starts[i]:stops[i]`; gaps let threads fill rows independently."""

    starts: np.ndarray
    stops: np.ndarray
    columns: np.ndarray
    weights: np.ndarray
    ground: np.ndarray


@kernel
def multiply(
    start: int, stop: int, starts: np.ndarray, stops: np.ndarray, columns: np.ndarray, weights: np.ndarray,
    ground: np.ndarray, x: np.ndarray, out: np.ndarray, sums: np.ndarray, width: Lanes,
) -> None:  # fmt: skip
    """out = (L + diag(ground)) x, and the sums of x·out.

    Summing weighted differences, not subtracting two sums, keeps float32 accurate on smooth x.
    """
    for first in range(start, stop, GRAIN):
        energy = zeros(x, width)
        for row in range(first, min(first + GRAIN, stop)):
            own = load(x, row, 0, width)
            flow, other = own * ground[row], zeros(x, width)
            for chunk in range(starts[row], stops[row], UNROLL):
                for step in range(UNROLL):
                    edge = np.uint64(chunk + step)
                    flow, other = other, flow + (own - load(x, columns[edge], 0, width)) * weights[edge]
            flow += other
            store(out, row, 0, flow)
            energy += own * flow
        store(sums, first // GRAIN, 0, energy)


@kernel
def restrict(start: int, stop: int, children: np.ndarray, fine: np.ndarray, coarse: np.ndarray, width: Lanes) -> None:
    """Sum the rows of each aggregate."""
    for row in range(start, stop):
        result = zeros(fine, width)
        for child in range(children[row], children[row + 1]):
            result += load(fine, child, 0, width)
        store(coarse, row, 0, result)


@kernel
def precondition(
    start: int, stop: int, inverse_diagonal: np.ndarray, parents: np.ndarray, coarse: np.ndarray,
    r: np.ndarray, q: np.ndarray, sums: np.ndarray, width: Lanes,
) -> None:  # fmt: skip
    """z = Jacobi's step on r plus the aggregate's correction; the sums of z·r, z·q and z·z. z replaces q."""
    for first in range(start, stop, GRAIN):
        zr = zq = zz = zeros(r, width)
        for row in range(first, min(first + GRAIN, stop)):
            residual = load(r, row, 0, width)
            step = residual * inverse_diagonal[row] + load(coarse, parents[row], 0, width)
            zr += step * residual
            zq += step * load(q, row, 0, width)
            zz += step * step
            store(q, row, 0, step)
        store(sums, first // GRAIN, 0, zr)
        store(sums, first // GRAIN, len(width), zq)
        store(sums, first // GRAIN, 2 * len(width), zz)


@kernel
def turn(start: int, stop: int, beta: np.ndarray, z: np.ndarray, p: np.ndarray, width: Lanes) -> None:
    """p = z - βp."""
    factor = load(beta, 0, 0, width)
    for row in range(start, stop):
        store(p, row, 0, load(z, row, 0, width) - load(p, row, 0, width) * factor)


@kernel
def advance(
    start: int, stop: int, alpha: np.ndarray, p: np.ndarray, q: np.ndarray, x: np.ndarray, r: np.ndarray,
    sums: np.ndarray, width: Lanes,
) -> None:  # fmt: skip
    """x += αp and r -= αq, and the sums of x·x."""
    factor = load(alpha, 0, 0, width)
    for first in range(start, stop, GRAIN):
        xx = zeros(x, width)
        for row in range(first, min(first + GRAIN, stop)):
            moved = load(x, row, 0, width) + load(p, row, 0, width) * factor
            store(x, row, 0, moved)
            store(r, row, 0, load(r, row, 0, width) - load(q, row, 0, width) * factor)
            xx += moved * moved
        store(sums, first // GRAIN, 0, xx)
