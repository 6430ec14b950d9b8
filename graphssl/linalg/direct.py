"""Exact solves where they are cheaper than iterating: tiny graphs and forests."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from graphssl.linalg.kernels import Operator
from graphssl.runtime.jit import kernel

SMALLEST_PIVOT = 1e-7
Inverse = Callable[[np.ndarray], np.ndarray]


def dense_inverse(operator: Operator) -> Inverse:
    starts, stops, columns, weights, ground = operator
    counts = stops - starts
    edges = np.arange(counts.sum()) + np.repeat(stops - np.cumsum(counts), counts)
    links = np.zeros((len(starts), len(starts)))
    links[np.repeat(np.arange(len(starts)), counts), columns[edges]] = weights[edges]
    links = (links + links.T) / 2
    # The nudge keeps a part that is grounded below rounding error from making the matrix singular.
    return np.linalg.inv(np.diag((links.sum(axis=1) + ground) * (1 + 1e-15)) - links).dot


def dense_solver(links: np.ndarray, ground: np.ndarray) -> Inverse | None:
    """Cholesky's factors of a small system. None if a pivot has lost too many digits to cancellation."""
    diagonal = links.sum(axis=1) + ground
    matrix = np.negative(links, out=links)
    np.fill_diagonal(matrix, diagonal)
    factor, failed = dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    if failed or not (factor.diagonal() ** 2 > SMALLEST_PIVOT * diagonal).all():
        return None
    return lambda values: dpotrs(factor, values, lower=True)[0]


def forest_inverse(operator: Operator) -> Inverse | None:
    """Gaussian elimination from the leaves inwards, which fills nothing in. None if there is a cycle."""
    order, parents, shares, pivots = _eliminate(*operator)
    if len(order) < len(parents):
        return None
    return partial(_solve_forest, (order, parents, shares, pivots))


def _solve_forest(factors: tuple[np.ndarray, ...], r: np.ndarray) -> np.ndarray:
    return np.asarray(_substitute(*factors, r.astype(float)))


@kernel
def _eliminate(
    starts: np.ndarray, stops: np.ndarray, columns: np.ndarray, weights: np.ndarray, ground: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count = len(starts)
    order, parents, remaining = (np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64))
    shares, pivots = np.empty(count), np.empty(count)
    queued = 0
    for row in range(count):
        remaining[row], parents[row], shares[row], pivots[row] = stops[row] - starts[row], -1, 0, ground[row]
        if remaining[row] <= 1:
            order[queued] = row
            queued += 1
    done = 0
    while done < queued:
        row = parents[order[done]] = order[done]
        done += 1
        for edge in range(starts[row], stops[row]):
            other = columns[edge]
            if parents[other] < 0:
                parents[row], shares[row] = other, weights[edge] / (pivots[row] + weights[edge])
                pivots[other] += shares[row] * pivots[row]  # conductances in series: nothing is subtracted
                pivots[row] += weights[edge]
                remaining[other] -= 1
                if remaining[other] == 1:
                    order[queued] = other
                    queued += 1
    return order[:queued], parents, shares, pivots


@kernel
def _substitute(
    order: np.ndarray, parents: np.ndarray, shares: np.ndarray, pivots: np.ndarray, x: np.ndarray
) -> np.ndarray:
    for row in order:
        for column in range(x.shape[1]):
            x[parents[row], column] += shares[row] * x[row, column]
    for position in range(len(order) - 1, -1, -1):
        row = order[position]
        for column in range(x.shape[1]):
            x[row, column] = x[row, column] / pivots[row] + shares[row] * x[parents[row], column]
    return x
