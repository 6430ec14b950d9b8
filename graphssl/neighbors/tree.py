"""Exact search in few dimensions with a k-d tree.

Unlike SciPy's, it measures a whole leaf with vector instructions, skips groups and breaks ties by index.
benchmarks/plumbing_kdtree.py compares their speed.
"""

from typing import NamedTuple

import numpy as np

from graphssl.neighbors.shortlist import INDEX_BITS, LANES, WIDTH, key_distance, offer
from graphssl.neighbors.space import Space
from graphssl.runtime.jit import kernel, subroutine
from graphssl.runtime.simd import load, lowest_bit, not_above, store, zeros
from graphssl.runtime.threads import ceil_div, run_split, run_tasks, spans

LEAF = 2 * WIDTH  # slots: two vectors
MIXED = -(2**31)  # the group of a node whose rows are of several
SPREAD_SAMPLE = 64  # slots of a node, from which its widest column is judged
STACK_DEPTH = 64  # a descent holds one node per level, and there are under 32 levels
SLOTS_PER_TASK = 4096
QUERIES_PER_TASK = 1024


class Tree(NamedTuple):
    """A complete binary tree over leaves of LEAF slots. The root is node 1, and node i has children 2i and 2i + 1."""

    order: np.ndarray  # (slots,) the row in each slot, then -1
    columns: np.ndarray  # (d, slots) coordinates, then NaN
    low: np.ndarray  # (nodes, d) the corners of each node's bounding box
    high: np.ndarray
    lowest_row: np.ndarray  # (nodes,)
    slot_groups: np.ndarray  # (slots,)
    node_groups: np.ndarray  # (nodes,) the group that all of a node's rows share, or MIXED


def search_tree(
    queries: Space, query_groups: np.ndarray, targets: Space, target_groups: np.ndarray, k: int, shortlists: np.ndarray
) -> None:
    """Shortlist each query's k nearest targets outside its own group."""
    tree = build_tree(targets.rows, target_groups)
    # In the tree's order, one query finds in the cache what the last one read.
    order = tree.order[: len(targets)] if queries is targets else np.arange(len(queries), dtype=np.int32)

    def search_block(block: slice) -> None:
        _descend(order[block], queries.rows, query_groups, tree, k, shortlists)

    run_tasks(search_block, spans(len(order), QUERIES_PER_TASK), report=True)


def build_tree(rows: np.ndarray, groups: np.ndarray) -> Tree:
    count, width = rows.shape
    leaves = 1 << (ceil_div(count, LEAF) - 1).bit_length()  # the next power of two
    order = np.full(leaves * LEAF, -1, np.int32)
    order[:count] = np.arange(count)
    columns = np.full((width, len(order)), np.nan, np.float32)
    columns[:, :count] = rows.T
    node_size = len(order)
    while node_size > LEAF:
        run_split(_split_nodes, count, node_size, columns, order, grain=max(node_size, SLOTS_PER_TASK))
        node_size //= 2

    by_leaf = columns.reshape(width, leaves, LEAF)
    low = _up_the_tree(np.fmin, np.fmin.reduce(by_leaf, axis=2, initial=np.inf).T)
    high = _up_the_tree(np.fmax, np.fmax.reduce(by_leaf, axis=2, initial=-np.inf).T)
    lowest_row = _up_the_tree(np.minimum, order.view(np.uint32).reshape(leaves, LEAF).min(axis=1))
    slot_groups = groups[order]
    lowest_group = _up_the_tree(np.minimum, slot_groups.reshape(leaves, LEAF).min(axis=1))
    highest_group = _up_the_tree(np.maximum, slot_groups.reshape(leaves, LEAF).max(axis=1))
    node_groups = np.where(lowest_group == highest_group, lowest_group, MIXED)
    return Tree(order, columns, low, high, lowest_row, slot_groups, node_groups)


def _up_the_tree(combine: np.ufunc, leaves: np.ndarray) -> np.ndarray:
    """A value for each node, from the leaves' values. The root's is repeated as the unused node 0."""
    levels = [leaves]
    while len(levels[0]) > 1:
        levels.insert(0, combine(levels[0][::2], levels[0][1::2]))
    return np.ascontiguousarray(np.concatenate([levels[0], *levels]))


@kernel
def _split_nodes(start: int, stop: int, size: int, columns: np.ndarray, order: np.ndarray) -> None:
    """Split each run of `size` slots at its middle slot, along its widest column."""
    for first in range(start, stop, size):
        last = min(first + size, stop) - 1
        middle = first + size // 2
        if middle <= last:
            axis = _widest_column(columns, first, last, 1 + size // SPREAD_SAMPLE)
            _quickselect(columns, order, axis, first, middle, last)


@subroutine
def _widest_column(columns: np.ndarray, first: int, last: int, stride: int) -> int:
    axis = 0
    widest = -1.0
    for column in range(len(columns)):
        low = high = columns[column, first]
        for slot in range(first, last + 1, stride):
            low = min(low, columns[column, slot])
            high = max(high, columns[column, slot])
        if high - low > widest:
            axis = column
            widest = high - low
    return axis


@subroutine
def _quickselect(columns: np.ndarray, order: np.ndarray, axis: int, left: int, middle: int, right: int) -> None:
    """Put the smaller values of `axis` before `middle`. Ties go by row index, which keeps copies in order."""
    while left < right:
        pivot = columns[axis, middle]
        pivot_row = order[middle]
        i = left
        j = right
        while i <= j:
            while columns[axis, i] < pivot or (columns[axis, i] == pivot and order[i] < pivot_row):
                i += 1
            while columns[axis, j] > pivot or (columns[axis, j] == pivot and order[j] > pivot_row):
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                for column in range(len(columns)):
                    columns[column, i], columns[column, j] = columns[column, j], columns[column, i]
                i += 1
                j -= 1
        if j < middle:
            left = i
        if middle < i:
            right = j


@subroutine
def _box_distance(queries: np.ndarray, query: int, low: np.ndarray, high: np.ndarray, node: int) -> np.float32:
    """The squared distance from a query to the nearest point of a node's box."""
    result = np.float32(0)
    for column in range(queries.shape[1]):
        value = queries[query, column]
        gap = max(max(low[node, column] - value, value - high[node, column]), np.float32(0))
        result += gap * gap
    return result


@kernel
def _descend(
    query_order: np.ndarray, queries: np.ndarray, query_groups: np.ndarray, tree: Tree, k: int, shortlists: np.ndarray
) -> None:
    """Depth first, the nearer child before the other, and never into a box beyond the k-th best so far."""
    order, columns, low, high, lowest_row, slot_groups, node_groups = tree
    leaves = len(order) // LEAF
    stacked_nodes = np.empty(STACK_DEPTH, np.int64)
    stacked_gaps = np.empty(STACK_DEPTH, np.float32)
    found = np.empty((1, WIDTH), np.float32)
    for query in query_order:
        stacked_nodes[0] = 1
        stacked_gaps[0] = 0
        depth = 1
        while depth:
            depth -= 1
            node = stacked_nodes[depth]
            last_key = shortlists[query, k - 1]
            limit = key_distance(last_key)
            if stacked_gaps[depth] > limit or node_groups[node] == query_groups[query]:
                continue
            if stacked_gaps[depth] == limit and lowest_row[node] >= last_key & INDEX_BITS:
                continue  # it could only tie, and would lose the tie
            if node < leaves:
                left_gap = _box_distance(queries, query, low, high, 2 * node)
                right_gap = _box_distance(queries, query, low, high, 2 * node + 1)
                is_right_nearer = right_gap < left_gap
                right_place = depth + is_right_nearer  # the nearer goes on top, without a branch
                left_place = depth + 1 - is_right_nearer
                stacked_nodes[right_place] = 2 * node + 1
                stacked_gaps[right_place] = right_gap
                stacked_nodes[left_place] = 2 * node
                stacked_gaps[left_place] = left_gap
                depth += 2
                continue
            for first in range((node - leaves) * LEAF, (node - leaves + 1) * LEAF, WIDTH):
                distances = zeros(columns, LANES)
                for column in range(len(columns)):
                    gap = load(columns, column, first, LANES) - queries[query, column]
                    distances += gap * gap
                store(found, 0, 0, distances)
                hits = not_above(distances, key_distance(shortlists[query, k - 1]))
                while hits:
                    lane = lowest_bit(hits)
                    hits &= hits - 1
                    if slot_groups[first + lane] != query_groups[query]:
                        offer(shortlists, query, found[0, lane], order[first + lane])
