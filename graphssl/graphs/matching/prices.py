"""Prices per row from the dual of the matching's linear programme.

With the right prices, a row's k cheapest edges by `length - price - price` are those that pick it in return.
"""

import numpy as np
import scipy.sparse as sp

from graphssl.neighbors.shortlist import empty_shortlists, key_distance, offer
from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_split

ROUNDS = 40
MOMENTUM = 0.8


def find_prices(lengths: sp.csr_matrix, degree: int) -> np.ndarray:
    """Move each row's price towards the value at which exactly `degree` of its edges pay, all rows at once."""
    count = lengths.shape[0]
    prices, velocity, balanced = np.zeros((3, count), np.float32)

    def balance(start: int, stop: int, ceiling: float) -> None:
        lists = empty_shortlists(1, degree + 1)
        _balance(start, stop, lengths.indptr, lengths.indices, lengths.data, prices, ceiling, degree, lists, balanced)

    for _ in range(ROUNDS):
        run_split(balance, count, prices.max(), grain=1024)
        velocity = MOMENTUM * velocity + (balanced - prices) / 2
        prices += velocity
    return prices


@kernel
def _balance(
    start: int, stop: int, starts: np.ndarray, columns: np.ndarray, lengths: np.ndarray, prices: np.ndarray,
    ceiling: float, degree: int, lists: np.ndarray, balanced: np.ndarray,
) -> None:  # fmt: skip
    unfilled = lists[0, 0]
    for row in range(start, stop):
        last = min(degree, starts[row + 1] - starts[row] - 1)
        if last < 0:
            continue
        for edge in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            offer(lists, 0, lengths[edge] + (ceiling - prices[np.uint32(columns[edge])]), 0)  # never negative
        balanced[row] = (key_distance(lists[0, min(last, degree - 1)]) + key_distance(lists[0, last])) / 2 - ceiling
        for slot in range(lists.shape[1]):
            lists[0, slot] = unfilled
