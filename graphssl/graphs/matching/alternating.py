"""The search for an alternating path: one that adds and drops edges in turn, so that only its two ends gain one.

The search is Dijkstra's, over two states per row: 2·row, which adds an edge next, and 2·row + 1, which drops one next
or, if the row has spare capacity, ends the path. Adding an edge costs its reduced cost, and dropping one refunds it.
Costs can so be negative and odd cycles are not contracted, which makes the search a heuristic.
"""

from typing import NamedTuple

import numpy as np

from graphssl.runtime.heap import pop, push
from graphssl.runtime.jit import kernel, subroutine

# A path this short seldom meets an edge twice, so its cost can be trusted to prune the search.
TRUSTED_DEPTH = 4


class Matching(NamedTuple):
    """Candidate edges as CSR entries, each stored in both directions."""

    indptr: np.ndarray
    indices: np.ndarray
    reduced_costs: np.ndarray  # (nnz,)
    is_matched: np.ndarray  # (nnz,)
    capacity: np.ndarray  # (n,) how many edges each row still lacks


class Workspace(NamedTuple):
    """A search's arrays, with an item per state. They are reused without being cleared."""

    costs: np.ndarray  # of the best path so far; -inf once the state is closed
    seen_in: np.ndarray  # the number of the last search that met the state; the last item counts the searches
    parents: np.ndarray  # the state before, on that path
    parent_edges: np.ndarray  # the entry that leads from there
    depths: np.ndarray  # the path's edges
    heap_costs: np.ndarray
    heap_states: np.ndarray

    @classmethod
    def empty(cls, n_rows: int, n_entries: int) -> "Workspace":
        size = 2 * n_rows + 1
        heap_size = n_entries + 2
        return cls(
            costs=np.empty(size),
            seen_in=np.zeros(size, np.int32),
            parents=np.zeros(size, np.int32),
            parent_edges=np.zeros(size, np.int32),
            depths=np.zeros(size, np.int32),
            heap_costs=np.empty(heap_size),
            heap_states=np.empty(heap_size, np.int32),
        )


@subroutine
def toggle(indptr: np.ndarray, indices: np.ndarray, is_matched: np.ndarray, row: int, edge: int) -> None:
    """Add or drop an entry of `row`, and the entry of the same edge in the other direction."""
    is_matched[edge] = not is_matched[edge]
    low = indptr[indices[edge]]
    high = indptr[indices[edge] + 1]
    while indices[low] != row:
        middle = (low + high) // 2
        if indices[middle] <= row:
            low = middle
        else:
            high = middle
    is_matched[low] = is_matched[edge]


@subroutine
def _apply_path(matching: tuple, workspace: tuple, root: int, end: int) -> bool:
    """Toggle the edges from the state `end` back to `root`. If one comes twice, round an odd cycle, undo it all."""
    indptr, indices, _, is_matched, _ = matching
    _, _, parents, parent_edges, _, _, _ = workspace
    state = end
    # An odd state is reached by adding an edge, which must so be unmatched; an even one, by dropping a matched edge.
    while state != root and is_matched[parent_edges[state]] != (state & 1):
        toggle(indptr, indices, is_matched, parents[state] >> 1, parent_edges[state])
        state = parents[state]
    if state == root:
        return True
    while end != state:
        toggle(indptr, indices, is_matched, parents[end] >> 1, parent_edges[end])
        end = parents[end]
    return False


@kernel
def augment_from(
    matching: tuple, workspace: tuple, source: int, max_cost: float, max_visits: int, max_depth: int, take_best: bool
) -> tuple[bool, int]:
    """Apply a path from `source` to a row with spare capacity, if the search finds one.

    Args:
        matching: A `Matching` as a plain tuple, which Numba's cache stores by its types alone.
        workspace: A `Workspace`, likewise.
        source: A row with spare capacity.
        max_cost: The path must cost less.
        max_visits: The states to expand.
        max_depth: The path's most edges.
        take_best: Once out of visits, settle for the cheapest path seen, in place of giving up.

    Returns:
        Whether a path was applied, and the states visited.
    """
    indptr, indices, reduced_costs, is_matched, capacity = matching
    costs, seen_in, parents, parent_edges, depths, heap_costs, heap_states = workspace
    search = seen_in[-1] + 1
    seen_in[-1] = search
    root = 2 * source
    costs[root] = 0
    seen_in[root] = search
    depths[root] = 0
    capacity[source] -= 1
    heap_size = push(heap_costs, heap_states, 0, 0.0, root)
    visits = 0
    bound = max_cost
    while heap_size and (take_best or visits < max_visits):
        cost, state, heap_size = pop(heap_costs, heap_states, heap_size)
        row = state >> 1
        drops = state & 1
        is_end = drops and capacity[row] > 0
        if cost > costs[state] or (visits >= max_visits and not is_end):
            continue
        visits += 1
        if is_end:
            if _apply_path(matching, workspace, root, state):
                capacity[row] -= 1
                return True, visits
            seen_in[state] = 0  # another path may still end here
            bound = max_cost
            continue
        costs[state] = -np.inf  # closed for good, or a negative cycle would never let go
        for edge in range(indptr[row], indptr[row + 1]):
            if is_matched[edge] != drops:
                continue
            next_cost = cost + (-reduced_costs[edge] if drops else reduced_costs[edge])
            next_state = 2 * indices[edge] + 1 - drops
            if (not drops and next_cost >= bound) or (seen_in[next_state] == search and next_cost >= costs[next_state]):
                continue
            ends_path = not drops and capacity[indices[edge]] > 0
            if ends_path or depths[state] + 2 <= max_depth:
                costs[next_state] = next_cost
                seen_in[next_state] = search
                depths[next_state] = depths[state] + 1
                parents[next_state] = state
                parent_edges[next_state] = edge
                heap_size = push(heap_costs, heap_states, heap_size, next_cost, next_state)
                if ends_path and depths[state] < TRUSTED_DEPTH:
                    bound = next_cost
    capacity[source] += 1
    return False, visits
