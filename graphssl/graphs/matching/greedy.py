"""Greedy b-matching."""

import numpy as np

from graphssl.graphs.edges import Edges, ascending
from graphssl.runtime.jit import kernel

# Once the cheapest third of the edges has filled most rows, most of the rest can be dropped unsorted.
BATCH_SHARE = 1 / 3
QUANTILE_SAMPLE = 1024  # places the cut to within a few percent, and any cut gives the same result
SORT_WHOLE = 4096  # so few edges are not worth cutting


def match_greedily(edges: Edges, costs: np.ndarray, capacity: np.ndarray) -> Edges:
    """Take edges, cheapest first, while both ends have capacity.

    Args:
        edges: The candidates, each once.
        costs: (m,).
        capacity: (n,) how many more edges each row may take. It is reduced in place.
    """
    taken = [np.empty(0, np.int64)]
    pending = np.arange(len(costs))
    while len(pending):
        cut = np.inf
        if len(pending) > SORT_WHOLE:
            cut = np.quantile(costs[:: len(costs) // QUANTILE_SAMPLE], BATCH_SHARE)
        is_in_batch = costs <= cut
        batch = np.flatnonzero(is_in_batch)
        order = pending[batch[ascending(costs[batch])]]
        n_accepted = _accept(edges.heads, edges.tails, order, capacity)
        taken.append(order[:n_accepted])
        kept = _still_possible(edges.heads, edges.tails, pending, is_in_batch, capacity)
        pending = pending[kept]
        costs = costs[kept]
    return edges.take(np.concatenate(taken))


# Whether an edge fits is unpredictable, so both kernels count with the outcome and do not branch on it.
@kernel
def _accept(heads: np.ndarray, tails: np.ndarray, order: np.ndarray, capacity: np.ndarray) -> int:
    """Move the accepted edges to the front of `order`, and return their count."""
    count = 0
    for edge in order:
        head = heads[edge]
        tail = tails[edge]
        fits = (capacity[head] > 0) & (capacity[tail] > 0)
        capacity[head] -= fits
        capacity[tail] -= fits
        order[count] = edge
        count += fits
    return count


@kernel
def _still_possible(
    heads: np.ndarray, tails: np.ndarray, pending: np.ndarray, is_done: np.ndarray, capacity: np.ndarray
) -> np.ndarray:
    """The positions in `pending` of the edges that are not done, and have capacity at both ends."""
    kept = np.empty(len(pending), np.int64)
    count = 0
    for position, edge in enumerate(pending):
        kept[count] = position
        count += (capacity[heads[edge]] > 0) & (capacity[tails[edge]] > 0) & (not is_done[position])
    return kept[:count]
