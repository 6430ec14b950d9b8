"""Groups strongly linked rows into aggregates, each of which becomes one row of the next level."""

import numpy as np

from graphssl.linalg.laplacian import ShiftedLaplacian
from graphssl.runtime.jit import kernel

STRENGTH = 0.25  # an edge is strong for a row from this share of the row's heaviest: classical AMG's usual θ
NO_AGGREGATE = -1
UNDECIDED = -2


def aggregate_rows(matrix: ShiftedLaplacian, is_free: np.ndarray) -> tuple[np.ndarray, int]:
    """Greedy aggregation along strong edges.

    1. A row whose shift outweighs its edges gets no aggregate: the smoother alone settles it.
    2. A row that has most of its strong neighbours to itself, by weight, becomes a root and takes them.
    3. Each other row joins the aggregate at the end of its heaviest strong edge, or else pairs with a neighbour.

    Args:
        matrix: A level's matrix, of n rows.
        is_free: (n,) bool. The other rows are held at zero, and get no aggregate.

    Returns:
        (n,) int32, each row's aggregate or NO_AGGREGATE; and the number of aggregates.

    References:
        Vaněk, Mandel and Brezina (1996), "Algebraic multigrid by smoothed aggregation for second and fourth order
        elliptic problems", for roots that take their neighbourhoods.
    """
    aggregates = np.where(is_free, np.int32(UNDECIDED), np.int32(NO_AGGREGATE))
    thresholds = np.zeros_like(matrix.shift)
    _measure_strength(matrix, aggregates, thresholds)
    count = _aggregate_around_roots(matrix, thresholds, aggregates)
    count = _attach_remaining_rows(matrix, thresholds, aggregates, count)
    return aggregates, count


@kernel
def _measure_strength(matrix: ShiftedLaplacian, aggregates: np.ndarray, thresholds: np.ndarray) -> None:
    """Step 1. `thresholds`, (n,) zeros, receives the weight from which an edge is strong for each row."""
    starts, stops, _, weights, shift = matrix
    for row in range(len(starts)):
        heaviest = thresholds[row]  # a zero of the weights' type
        degree = thresholds[row]
        for edge in range(np.uint64(starts[row]), np.uint64(stops[row])):
            heaviest = weights[edge] if weights[edge] > heaviest else heaviest
            degree += weights[edge]
        thresholds[row] = STRENGTH * heaviest
        if degree <= shift[row]:
            aggregates[row] = NO_AGGREGATE


@kernel
def _aggregate_around_roots(matrix: ShiftedLaplacian, thresholds: np.ndarray, aggregates: np.ndarray) -> int:
    """Step 2. Returns the number of aggregates. The inner loops have no branches, which could not be predicted."""
    starts, stops, columns, weights, _ = matrix
    count = 0
    for row in range(len(starts)):
        if aggregates[row] != UNDECIDED:
            continue
        balance = 0.0  # the strong weight to available neighbours, less that to the others
        for edge in range(np.uint64(starts[row]), np.uint64(stops[row])):
            other = columns[edge]
            weight = weights[edge]
            is_strong = weight >= thresholds[row]
            is_available = (aggregates[other] == UNDECIDED) & (weight >= thresholds[other])
            sign = 2 * is_available - 1
            balance += weight * (is_strong * sign)
        if balance >= 0:
            aggregates[row] = count
            for edge in range(np.uint64(starts[row]), np.uint64(stops[row])):
                other = columns[edge]
                weight = weights[edge]
                is_strong = weight >= thresholds[row]
                is_available = (aggregates[other] == UNDECIDED) & (weight >= thresholds[other])
                aggregates[other] = count if is_strong & is_available else aggregates[other]
            count += 1
    return count


@kernel
def _attach_remaining_rows(matrix: ShiftedLaplacian, thresholds: np.ndarray, aggregates: np.ndarray, count: int) -> int:
    """Step 3. Takes the number of aggregates so far, and returns the final one."""
    starts, stops, columns, weights, _ = matrix
    for row in range(len(starts)):
        if aggregates[row] != UNDECIDED:
            continue
        nearest = UNDECIDED  # the aggregate at the end of the heaviest strong edge
        nearest_weight = thresholds[row]
        partner = row  # the undecided neighbour at the end of the heaviest strong edge
        partner_weight = thresholds[row]
        for edge in range(np.uint64(starts[row]), np.uint64(stops[row])):
            other = columns[edge]
            weight = weights[edge]
            if (aggregates[other] >= 0) & (weight >= nearest_weight):
                nearest = aggregates[other]
                nearest_weight = weight
            if (aggregates[other] == UNDECIDED) & (weight >= partner_weight):
                partner = other
                partner_weight = weight
        if nearest >= 0:
            aggregates[row] = nearest
        elif partner == row:  # all of its strong edges lead to rows that have no aggregate
            aggregates[row] = NO_AGGREGATE
        else:
            aggregates[row] = count
            aggregates[partner] = count
            count += 1
    return count
