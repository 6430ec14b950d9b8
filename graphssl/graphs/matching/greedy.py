"""Greedy b-matching."""

import numpy as np

from graphssl.graphs.edges import Edges, ascending
from graphssl.runtime.jit import kernel


def match_greedily(edges: Edges, costs: np.ndarray, room: np.ndarray) -> Edges:
    """Take edges, cheapest first, while both ends have room. `room` is reduced in place."""
    taken, live = [], np.arange(len(costs))
    # After the cheapest edges have filled most rows, most of the rest can be dropped unsorted.
    while len(live):
        is_early = costs <= (np.quantile(costs[:: len(costs) // 1024], 1 / 3) if len(live) > 4096 else np.inf)
        early = np.flatnonzero(is_early)
        order = live[early[ascending(costs[early])]]
        taken.append(order[: _accept(edges.heads, edges.tails, order, room)])
        kept = _still_open(edges.heads, edges.tails, live, is_early, room)
        live, costs = live[kept], costs[kept]
    return edges.take(np.concatenate([live, *taken]))


@kernel
def _accept(heads: np.ndarray, tails: np.ndarray, order: np.ndarray, room: np.ndarray) -> int:
    """Moves the accepted edges to the front of `order`, and returns their count."""
    count = 0
    for edge in order:
        head, tail = heads[edge], tails[edge]
        fits = (room[head] > 0) & (room[tail] > 0)
        room[head] -= fits
        room[tail] -= fits
        order[count] = edge
        count += fits
    return count


@kernel
def _still_open(
    heads: np.ndarray, tails: np.ndarray, live: np.ndarray, is_done: np.ndarray, room: np.ndarray
) -> np.ndarray:
    kept, count = np.empty(len(live), np.int64), 0
    for position in range(len(live)):
        kept[count] = position
        count += (room[heads[live[position]]] > 0) & (room[tails[live[position]]] > 0) & (not is_done[position])
    return kept[:count]
