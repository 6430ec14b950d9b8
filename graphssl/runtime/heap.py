"""A binary min-heap of (cost, item) pairs for kernels, in two arrays that the caller provides."""

import numpy as np

from graphssl.runtime.jit import subroutine


@subroutine
def push(costs: np.ndarray, items: np.ndarray, size: int, cost: float, item: int) -> int:
    """Add an item to a heap of `size` items, and return the new size."""
    child = size
    while child and costs[(child - 1) >> 1] > cost:
        parent = (child - 1) >> 1
        costs[child] = costs[parent]
        items[child] = items[parent]
        child = parent
    costs[child] = cost
    items[child] = item
    return size + 1


@subroutine
def pop(costs: np.ndarray, items: np.ndarray, size: int) -> tuple[float, int, int]:
    """Remove the cheapest item, and return its cost, the item and the new size."""
    cost = costs[0]
    item = items[0]
    size -= 1
    parent = 0
    child = 1
    while child < size:  # the gap sinks to a leaf without a hard-to-predict branch, and the last item rises from there
        child += costs[child + 1] < costs[child] and child + 1 < size
        costs[parent] = costs[child]
        items[parent] = items[child]
        parent = child
        child = 2 * child + 1
    push(costs, items, parent, costs[size], items[size])
    return cost, item, size
