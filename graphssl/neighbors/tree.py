"""Exact search in few dimensions with a k-d tree."""

from typing import NamedTuple

import numpy as np

from graphssl.neighbors.shortlist import LANES, WIDTH, key_distance, offer
from graphssl.neighbors.space import Space
from graphssl.runtime.jit import kernel, subroutine
from graphssl.runtime.simd import load, lowest_bit, not_above, store, zeros
from graphssl.runtime.threads import run_split, run_tasks, spans

LEAF = 2 * WIDTH
MIXED = -(2**31)


class Tree(NamedTuple):
    """A complete binary tree in heap order (root 1) over leaves of LEAF slots."""

    order: np.ndarray  # the row in each slot, then -1
    columns: np.ndarray  # (d, slots) coordinates, then NaN
    low: np.ndarray  # (nodes, d) bounding boxes
    high: np.ndarray
    lowest: np.ndarray  # each node's lowest row index


def build_tree(rows: np.ndarray) -> Tree:
    count, width = rows.shape
    leaves = 1 << (-(-count // LEAF) - 1).bit_length()
    order = np.full(leaves * LEAF, -1, np.int32)
    order[:count] = np.arange(count)
    columns = np.full((width, len(order)), np.nan, np.float32)
    columns[:, :count] = rows.T
    size = len(order)
    while size > LEAF:
        run_split(_halve, count, size, columns, order, grain=max(size, 4096))
        size //= 2
    by_leaf = columns.reshape(width, leaves, LEAF)
    low = _up_the_tree(np.fmin, np.fmin.reduce(by_leaf, axis=2, initial=np.inf).T)
    high = _up_the_tree(np.fmax, np.fmax.reduce(by_leaf, axis=2, initial=-np.inf).T)
    lowest = _up_the_tree(np.minimum, order.view(np.uint32).reshape(leaves, LEAF).min(axis=1))
    return Tree(order, columns, low, high, lowest)


def _up_the_tree(combine: np.ufunc, leaves: np.ndarray) -> np.ndarray:
    levels = [leaves]
    while len(levels[0]) > 1:
        levels.insert(0, combine(levels[0][::2], levels[0][1::2]))
    return np.ascontiguousarray(np.concatenate([levels[0], *levels]))


def search_tree(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, lists: np.ndarray
) -> None:
    """Shortlist each query's k nearest targets outside its own group."""
    tree = build_tree(targets.rows)
    slot_groups = target_groups[tree.order]
    by_leaf = slot_groups.reshape(-1, LEAF)
    smallest, largest = (_up_the_tree(np.minimum, by_leaf.min(axis=1)), _up_the_tree(np.maximum, by_leaf.max(axis=1)))
    node_groups = np.where(smallest == largest, smallest, MIXED)
    # In the tree's order, one query finds in the cache what the last one read.
    visits = tree.order[: len(targets)] if queries is targets else np.arange(len(queries), dtype=np.int32)

    def search_block(block: slice) -> None:
        _descend(visits[block], queries.rows, query_groups, *tree, slot_groups, node_groups, k, lists)

    run_tasks(search_block, spans(len(visits), 1024), report=True)


@kernel
def _halve(start: int, stop: int, size: int, columns: np.ndarray, order: np.ndarray) -> None:
    """Split each run of `size` slots at its middle slot, along its widest column."""
    for first in range(start, stop, size):
        left, right, middle = first, min(first + size, stop) - 1, first + size // 2
        if right < middle:
            continue
        axis, widest = 0, -1.0
        for column in range(len(columns)):
            low = high = columns[column, left]
            for slot in range(left, right + 1, 1 + size // 64):
                low, high = min(low, columns[column, slot]), max(high, columns[column, slot])
            if high - low > widest:
                axis, widest = column, high - low
        while left < right:  # quickselect; ties go by row index, which keeps copies in order
            pivot, pivot_row = columns[axis, middle], order[middle]
            i, j = left, right
            while i <= j:
                while columns[axis, i] < pivot or (columns[axis, i] == pivot and order[i] < pivot_row):
                    i += 1
                while columns[axis, j] > pivot or (columns[axis, j] == pivot and order[j] > pivot_row):
                    j -= 1
                if i <= j:
                    order[i], order[j] = order[j], order[i]
                    for column in range(len(columns)):
                        columns[column, i], columns[column, j] = columns[column, j], columns[column, i]
                    i, j = i + 1, j - 1
            left, right = (i if j < middle else left), (j if middle < i else right)


@subroutine
def _box_distance(queries: np.ndarray, query: int, low: np.ndarray, high: np.ndarray, node: int) -> float:
    result = np.float32(0)
    for column in range(queries.shape[1]):
        value = queries[query, column]
        gap = max(max(low[node, column] - value, value - high[node, column]), np.float32(0))
        result += gap * gap
    return result  # type: ignore[return-value]


@kernel
def _descend(
    visits: np.ndarray, queries: np.ndarray, query_groups: np.ndarray,
    order: np.ndarray, columns: np.ndarray, low: np.ndarray, high: np.ndarray, lowest: np.ndarray,
    slot_groups: np.ndarray, node_groups: np.ndarray, k: int, lists: np.ndarray,
) -> None:  # fmt: skip
    leaves = len(order) // LEAF
    nodes, gaps, found = np.empty(64, np.int64), np.empty(64, np.float32), np.empty((1, WIDTH), np.float32)
    for query in visits:
        nodes[0], gaps[0], depth = 1, 0, 1
        while depth:
            depth -= 1
            node, last = nodes[depth], lists[query, k - 1]
            limit = key_distance(last)
            if gaps[depth] > limit or node_groups[node] == query_groups[query]:
                continue
            if gaps[depth] == limit and lowest[node] >= last & 0xFFFFFFFF:
                continue
            if node < leaves:
                left = _box_distance(queries, query, low, high, 2 * node)
                right = _box_distance(queries, query, low, high, 2 * node + 1)
                flip = right < left
                nodes[depth + flip], gaps[depth + flip] = 2 * node + 1, right
                nodes[depth + 1 - flip], gaps[depth + 1 - flip] = 2 * node, left
                depth += 2
                continue
            for first in range((node - leaves) * LEAF, (node - leaves + 1) * LEAF, WIDTH):
                distances = zeros(columns, LANES)
                for column in range(len(columns)):
                    gap = load(columns, column, first, LANES) - queries[query, column]
                    distances += gap * gap
                store(found, 0, 0, distances)
                hits = not_above(distances, key_distance(lists[query, k - 1]))
                while hits:
                    lane = lowest_bit(hits)
                    hits &= hits - 1
                    if slot_groups[first + lane] != query_groups[query]:
                        offer(lists, query, found[0, lane], order[first + lane])
