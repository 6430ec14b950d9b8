"""The steps of a conjugate-gradient iteration, on blocks whose rows each fill one vector register.

Memory traffic sets their speed, so an iteration is three passes and the preconditioned residual is never stored.
Every kernel works on the rows `start:stop`. Column sums are written per GRAIN of rows and added up by the
caller, so the result does not depend on the number of threads.
"""

from typing import NamedTuple

import numpy as np

from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import Lanes, load, prefetch, store, zeros

GRAIN = 256
CACHED_VALUES, AHEAD = 2**20, 48  # from a larger block, `multiply` fetches rows this many edges ahead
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
    last, is_large = np.uint64(len(columns) - 1), x.size > CACHED_VALUES
    for first in range(start, stop, GRAIN):
        energy = zeros(x, width)
        for row in range(first, min(first + GRAIN, stop)):
            own = load(x, row, 0, width)
            flow, other = own * ground[row], zeros(x, width)
            for chunk in range(starts[row], stops[row], UNROLL):
                for step in range(UNROLL):
                    edge = np.uint64(chunk + step)
                    if is_large:
                        prefetch(x, columns[min(edge + np.uint64(AHEAD), last)], 0)
                    flow, other = other, flow + (own - load(x, columns[edge], 0, width)) * weights[edge]
            flow += other
            store(out, row, 0, flow)
            energy += own * flow
        store(sums, first // GRAIN, 0, energy)


@kernel
def descend(
    start: int, stop: int, alpha: np.ndarray, children: np.ndarray, inverse_diagonal: np.ndarray,
    q: np.ndarray, r: np.ndarray, coarse_q: np.ndarray, coarse_r: np.ndarray, sums: np.ndarray, width: Lanes,
) -> None:  # fmt: skip
    """r -= αq; q and r summed over each aggregate (`start:stop` counts aggregates); the sums of q·D⁻¹r."""
    factor = load(alpha, 0, 0, width)
    for first in range(start, stop, GRAIN):
        overlap = zeros(r, width)
        for parent in range(first, min(first + GRAIN, stop)):
            q_total = r_total = zeros(r, width)
            for row in range(children[parent], children[parent + 1]):
                product = load(q, row, 0, width)
                residual = load(r, row, 0, width) - product * factor
                store(r, row, 0, residual)
                q_total += product
                r_total += residual
                overlap += product * residual * inverse_diagonal[row]
            if parent < len(coarse_q):
                store(coarse_q, parent, 0, q_total)
                store(coarse_r, parent, 0, r_total)
        store(sums, first // GRAIN, 0, overlap)


@kernel
def turn(
    start: int, stop: int, factors: np.ndarray, inverse_diagonal: np.ndarray, parents: np.ndarray,
    correction: np.ndarray, r: np.ndarray, p: np.ndarray, x: np.ndarray, sums: np.ndarray, width: Lanes,
) -> None:  # fmt: skip
    """x += αp, then p = z - βp, where z is D⁻¹r plus the aggregate's correction; the sums of z·r, z·z and x·x."""
    alpha, beta = load(factors, 0, 0, width), load(factors, 1, 0, width)
    for first in range(start, stop, GRAIN):
        zr = zz = xx = zeros(r, width)
        for row in range(first, min(first + GRAIN, stop)):
            residual, direction = load(r, row, 0, width), load(p, row, 0, width)
            moved = load(x, row, 0, width) + direction * alpha
            step = residual * inverse_diagonal[row] + load(correction, parents[row], 0, width)
            store(x, row, 0, moved)
            store(p, row, 0, step - direction * beta)
            zr += step * residual
            zz += step * step
            xx += moved * moved
        store(sums, first // GRAIN, 0, zr)
        store(sums, first // GRAIN, len(width), zz)
        store(sums, first // GRAIN, 2 * len(width), xx)


@kernel
def blend(
    start: int, stop: int, out: np.ndarray, keep: float, values: np.ndarray, factors: np.ndarray, sums: np.ndarray,
    width: Lanes,
) -> None:  # fmt: skip
    """out = keep·out + factors·values, in float64; the sums of out·out."""
    factor = load(factors, 0, 0, width)
    for first in range(start, stop, GRAIN):
        squares = zeros(factors, width)
        for row in range(first, min(first + GRAIN, stop)):
            mixed = factor * load(values, row, 0, width) + (zeros(factors, width) + keep) * load(out, row, 0, width)
            store(out, row, 0, mixed)
            squares += mixed * mixed
        store(sums, first // GRAIN, 0, squares)
