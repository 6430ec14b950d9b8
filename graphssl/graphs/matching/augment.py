"""Completes and improves a b-matching along alternating paths.

An edge's surplus is its length less its ends' prices. Prices cancel round a cycle, so they change no verdict;
they make the edges worth trying come first.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.graphs.edges import Edges, ascending, entry_positions, entry_rows, map_edges
from graphssl.runtime.heap import pop, push
from graphssl.runtime.jit import kernel, subroutine

VISITS_PER_ROW = 1
SPARE_VISITS = 5 * 10**4  # lets a small problem be searched in full
IMPROVING_WORK = 10**6
MAX_PASSES = 16
JITTER = 0.2


class Matching(NamedTuple):
    """Candidate edges as CSR entries, each stored in both directions."""

    starts: np.ndarray
    columns: np.ndarray
    surplus: np.ndarray
    is_matched: np.ndarray
    room: np.ndarray


class Trail(NamedTuple):
    """Work space for a search over the states 2·row (adds an edge next) and 2·row + 1 (drops one, or stops)."""

    best: np.ndarray
    stamps: np.ndarray  # a state counts as met if it has the stamp in the last place
    previous: np.ndarray
    via: np.ndarray
    depths: np.ndarray
    costs: np.ndarray
    items: np.ndarray


def augment(lengths: sp.csr_matrix, matched: Edges, prices: np.ndarray, room: np.ndarray, longest: int) -> Edges:
    """From each short row, add and drop edges in turn until another short row is met. Reduces `room` in place.

    Once no row is short, swap edges round any cycle that shortens the total.
    """
    heads, is_matched = entry_rows(lengths), np.zeros(lengths.nnz, bool)
    is_matched[entry_positions(lengths, matched.heads, matched.tails)] = True
    is_matched[entry_positions(lengths, matched.tails, matched.heads)] = True
    surplus = _surplus(lengths, prices)
    matching, states = Matching(lengths.indptr, lengths.indices, surplus, is_matched, room), 2 * len(room) + 1
    stamps, previous, via, depths = np.zeros((4, states), np.int32)
    costs, items = np.empty(lengths.nnz + 2), np.empty(lengths.nnz + 2, np.int32)
    trail = Trail(np.empty(states), stamps, previous, via, depths, costs, items)
    # Short searches go first: they are most of the work, and leave the long ones a larger share of the budget.
    budget, visits = VISITS_PER_ROW * len(room) + SPARE_VISITS, 16
    while room.sum() > 1:
        is_last = visits >= states or (4 * visits * np.count_nonzero(room) > budget and longest > 3)
        _complete(tuple(matching), tuple(trail), visits, longest, is_last)
        if is_last:
            break
        visits *= 4
    # Odd cycles hide some paths from any one order of search, so each pass jitters the prices anew.
    rng, passes = np.random.default_rng(0), int(np.clip(IMPROVING_WORK // (lengths.nnz + 1), 1, MAX_PASSES))
    passes = min(passes, -(-2 * MAX_PASSES * len(room) // max(1, int(is_matched.sum()))))  # fewer for a larger k
    for number in range(passes if room.sum() <= 1 else 0):
        dear = np.flatnonzero(is_matched)
        dear = dear[ascending(-surplus[dear])]
        _improve(tuple(matching), tuple(trail), heads[dear], dear, SPARE_VISITS // 10)
        if number + 1 < passes:
            surplus[:] = _surplus(lengths, prices * rng.normal(1, JITTER, len(prices)))
    return Edges(heads, lengths.indices, lengths.data).take(is_matched & (heads < lengths.indices))


def _surplus(lengths: sp.csr_matrix, prices: np.ndarray) -> np.ndarray:
    return map_edges(lengths, prices, lambda length, mine, theirs: length - (mine + theirs), np.float32)


@kernel
def _complete(matching: tuple, trail: tuple, most_visits: int, longest: int, settle: bool) -> None:
    room = matching[-1]
    for source in range(len(room)):
        while room[source] and _extend(matching, trail, source, np.inf, most_visits, longest, settle) > 0:
            pass


@kernel
def _improve(matching: tuple, trail: tuple, heads: np.ndarray, edges: np.ndarray, budget: int) -> None:
    """Drop each edge in turn, and keep the change if its ends rejoin for less."""
    starts, columns, surplus, is_matched, room = matching
    for position in range(len(edges)):
        edge, head, tail = edges[position], np.int64(heads[position]), columns[edges[position]]
        if not is_matched[edge]:
            continue
        _flip(starts, columns, is_matched, head, edge)
        room[head] += 1
        room[tail] += 1
        visits = _extend(
            matching, trail, head, surplus[edge] - 1e-6 * abs(surplus[edge]), 64 + budget // 16, len(room), True
        )
        budget -= abs(visits)
        if visits <= 0:
            _flip(starts, columns, is_matched, head, edge)
            room[head] -= 1
            room[tail] -= 1
        if budget <= 0:
            break


@subroutine
def _flip(starts: np.ndarray, columns: np.ndarray, is_matched: np.ndarray, row: int, edge: int) -> None:
    """Toggle an edge of `row`, in both directions."""
    is_matched[edge] = not is_matched[edge]
    low, high = starts[columns[edge]], starts[columns[edge] + 1]
    while columns[low] != row:
        middle = (low + high) // 2
        low, high = (middle, high) if columns[middle] <= row else (low, middle)
    is_matched[low] = is_matched[edge]


@kernel
def _extend(
    matching: tuple, trail: tuple, source: int, limit: float, most_visits: int, longest: int, settle: bool
) -> int:
    """Apply a path from `source` to a short row that costs less than `limit`, searching cheapest first.

    Out of visits, it settles for the best path seen if told to. Returns the states visited, negated if there
    was no such path.
    """
    starts, columns, surplus, is_matched, room = matching
    best, stamps, previous, via, depths, costs, items = trail
    root, stamp = 2 * source, stamps[-1] + 1
    best[root], stamps[root], stamps[-1], depths[root] = 0, stamp, stamp, 0
    room[source] -= 1
    size, visits, bound = push(costs, items, 0, 0.0, root), 0, limit
    while size and (settle or visits < most_visits):
        cost, state, size = pop(costs, items, size)
        row, drops = state >> 1, state & 1
        if cost > best[state] or (visits >= most_visits and not (drops and room[row])):
            continue
        visits += 1
        if drops and room[row]:
            end = state
            while end != root and is_matched[via[end]] != (end & 1):
                _flip(starts, columns, is_matched, previous[end] >> 1, via[end])
                end = previous[end]
            if end == root:
                room[row] -= 1
                return visits
            undone = state  # the path met an edge twice, round an odd cycle: undo it, and let another try this end
            while undone != end:
                _flip(starts, columns, is_matched, previous[undone] >> 1, via[undone])
                undone = previous[undone]
            stamps[state], bound = 0, limit
            continue
        best[state] = -np.inf  # costs can be negative, so a state is closed for good
        for edge in range(starts[row], starts[row + 1]):
            if is_matched[edge] != drops:
                continue
            onward, following = cost + (-surplus[edge] if drops else surplus[edge]), 2 * columns[edge] + 1 - drops
            if (not drops and onward >= bound) or (stamps[following] == stamp and onward >= best[following]):
                continue
            is_end = not drops and room[columns[edge]] > 0
            if is_end or depths[state] + 2 <= longest:
                best[following], stamps[following], depths[following] = onward, stamp, depths[state] + 1
                previous[following], via[following] = state, edge
                size = push(costs, items, size, onward, following)
                bound = onward if is_end and depths[state] < 4 else bound
    room[source] += 1
    return -visits
