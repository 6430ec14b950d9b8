"""Ever coarser copies of a grounded Laplacian, made by merging strongly linked rows.

Each level is then renumbered so that the rows of an aggregate are adjacent. That also puts neighbours
close in memory, which is what makes the sparse product fast.
"""

from dataclasses import dataclass

import numpy as np

from graphssl.linalg.direct import Inverse, dense_inverse, forest_inverse
from graphssl.linalg.kernels import UNROLL, Operator
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import prefetch
from graphssl.runtime.threads import run_split

COARSEST = 128
STRONG = 0.25  # an edge is strong for a row from this share of the row's heaviest
GROUNDED, FREE = -1, -2


@dataclass
class Level:
    operator: Operator
    diagonal: np.ndarray
    parents: np.ndarray  # each row's aggregate; one past the last for a row that needs none
    children: np.ndarray  # where each aggregate's rows start, then short runs of the other rows
    inverse: Inverse | None  # on a last level that can be solved exactly

    def __len__(self) -> int:
        return len(self.diagonal)


def build_levels(operator: Operator, is_free: np.ndarray) -> tuple[list[Level], np.ndarray]:
    """Return the levels over the free rows, finest first, and the row at each place of the finest.

    Edges to the other rows count as ground, which holds those rows at zero.
    """
    free = np.flatnonzero(is_free)
    if len(free) <= COARSEST or (operator.stops - operator.starts).sum() <= 2 * len(is_free):
        level = _renumber(operator, free, np.append(np.arange(len(free) + 1), len(free)))
        level.inverse = (dense_inverse if len(free) <= COARSEST else forest_inverse)(level.operator)
        if level.inverse:
            return [level], free
    parents = np.where(is_free, np.int32(FREE), np.int32(GROUNDED))
    count = _aggregate(*operator, parents, np.zeros_like(operator.ground))
    levels: list[Level] = []
    rank = np.full(count + 1, count)
    if count:
        coarse, _ = _contract(operator, *_group(free, parents[free], count), parents, merge=True)
        levels, coarse_order = build_levels(coarse, np.ones(count, bool))
        rank[coarse_order] = np.arange(count)
    order, children = _group(free, rank[parents[free]], count + 1)
    return [_renumber(operator, order, children), *levels], order


def _renumber(operator: Operator, order: np.ndarray, children: np.ndarray) -> Level:
    """`children` bounds each aggregate's rows in `order`, then the rows that have none."""
    place = np.full(len(operator.ground), GROUNDED, np.int32)
    place[order] = np.arange(len(order))
    ordered, diagonal = _contract(operator, order, np.arange(len(order) + 1), place, merge=False)
    parents = np.repeat(np.arange(len(children) - 1, dtype=np.uint32), np.diff(children))
    children = np.r_[children[:-1], children[-2] + 8 : len(order) : 8, len(order)]
    return Level(ordered, diagonal, parents, children, None)


def _group(rows: np.ndarray, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort rows by key, dropping negative keys; also return where each key starts."""
    packed = np.sort(keys.astype(np.int64) << 32 | rows)
    packed = packed[np.searchsorted(packed, 0) :]
    return packed & 0xFFFFFFFF, np.append(0, np.cumsum(np.bincount(packed >> 32, minlength=count)))


def _contract(
    fine: Operator, members: np.ndarray, member_starts: np.ndarray, target: np.ndarray, merge: bool
) -> tuple[Operator, np.ndarray]:
    room = np.append(0, np.cumsum((fine.stops - fine.starts)[members] + UNROLL))
    starts, dtype = room[member_starts[:-1]], fine.weights.dtype
    ground, diagonal = np.empty((2, len(starts)), dtype)
    coarse = Operator(starts, np.empty_like(starts), np.empty(room[-1], np.uint32), np.empty(room[-1], dtype), ground)

    def fill(start: int, stop: int) -> None:
        seen = np.full(len(starts) if merge else 0, -1)
        _fill(start, stop, *fine, members, member_starts, target, seen, *coarse, diagonal)

    run_split(fill, len(starts), grain=512)
    return coarse, diagonal


@kernel
def _aggregate(
    starts: np.ndarray, stops: np.ndarray, columns: np.ndarray, weights: np.ndarray, ground: np.ndarray,
    parents: np.ndarray, bar: np.ndarray,
) -> int:  # fmt: skip
    """Give each FREE row an aggregate, and return how many there are."""
    for row in range(len(starts)):
        heaviest = degree = bar[row]
        for edge in range(np.uint64(starts[row]), np.uint64(stops[row])):
            heaviest = weights[edge] if weights[edge] > heaviest else heaviest
            degree += weights[edge]
        bar[row] = STRONG * heaviest
        if degree <= ground[row]:  # Jacobi's step alone settles such a row
            parents[row] = GROUNDED
    count = 0
    # A row that has most of its strong neighbours to itself takes them.
    for row in range(len(starts)):
        if parents[row] != FREE:
            continue
        balance = 0.0
        for edge in range(np.uint64(starts[row]), np.uint64(stops[row])):
            other, weight = columns[edge], weights[edge]
            available = (parents[other] == FREE) & (weight >= bar[other])
            balance += weight * ((weight >= bar[row]) * (2 * available - 1))
        if balance >= 0:
            parents[row] = count
            for edge in range(np.uint64(starts[row]), np.uint64(stops[row])):
                other, weight = columns[edge], weights[edge]
                taken = (parents[other] == FREE) & (weight >= bar[other]) & (weight >= bar[row])
                parents[other] = count if taken else parents[other]
            count += 1
    # The rest follow their heaviest edge to a row that has an aggregate, or else start one with a neighbour.
    for row in range(len(starts)):
        if parents[row] != FREE:
            continue
        best, partner, best_weight, partner_weight = FREE, row, bar[row], bar[row]
        for edge in range(np.uint64(starts[row]), np.uint64(stops[row])):
            other, weight = columns[edge], weights[edge]
            if (parents[other] >= 0) & (weight >= best_weight):
                best, best_weight = parents[other], weight
            if (parents[other] == FREE) & (weight >= partner_weight):
                partner, partner_weight = other, weight
        if best >= 0:
            parents[row] = best
        elif partner == row:  # all of its strong edges lead to ground
            parents[row] = GROUNDED
        else:
            parents[row] = parents[partner] = count
            count += 1
    return count


@kernel
def _fill(
    start: int, stop: int,
    starts: np.ndarray, stops: np.ndarray, columns: np.ndarray, weights: np.ndarray, ground: np.ndarray,
    members: np.ndarray, member_starts: np.ndarray, target: np.ndarray, seen: np.ndarray,
    new_starts: np.ndarray, new_stops: np.ndarray, new_columns: np.ndarray, new_weights: np.ndarray,
    new_ground: np.ndarray, diagonal: np.ndarray,
) -> None:  # fmt: skip
    """Write the merged rows `start:stop`. `seen` holds where each column last went; if empty, none repeats."""
    flat_columns, flat_weights = np.expand_dims(columns, 0), np.expand_dims(weights, 0)
    end = new_starts[start] if start < stop else 0
    for row in range(start, stop):
        first = new_starts[row] = end
        grounding = degree = 0.0
        for position in range(member_starts[row], member_starts[row + 1]):
            member, upcoming = members[position], starts[members[min(position + 6, len(members) - 1)]]
            prefetch(flat_columns, 0, upcoming)
            prefetch(flat_weights, 0, upcoming)
            grounding += ground[member]
            for edge in range(np.uint64(starts[member]), np.uint64(stops[member])):
                column, weight = target[columns[edge]], weights[edge]
                if column < 0:
                    grounding += weight
                elif column != row:
                    degree += weight
                    slot = end
                    new_columns[np.uint64(end)], new_weights[np.uint64(end)] = column, 0
                    if len(seen):
                        before = seen[np.uint32(column)]
                        slot = seen[np.uint32(column)] = before if before >= first else end
                    new_weights[np.uint64(slot)] += weight
                    end += slot == end
        new_stops[row], new_ground[row], diagonal[row] = end, grounding, grounding + degree
        while (end - first) % UNROLL:
            new_columns[end], new_weights[end] = row, 0
            end += 1
