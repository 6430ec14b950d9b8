"""Joins stranded components by their shortest edges, and finds the rows that only long edges reach."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.graphs.components import connected_components, merge_components
from graphssl.graphs.edges import Edges, entry_positions, entry_rows, map_edges
from graphssl.graphs.graph import Graph
from graphssl.graphs.points import Points, spatial
from graphssl.neighbors.exact import search_within, suits_tree
from graphssl.neighbors.search import unpack
from graphssl.neighbors.space import Space
from graphssl.runtime.progress import stage
from graphssl.runtime.rows import sample_rows, visit

EXACT_BUDGET = 5e10  # multiply-adds
REPRESENTATIVES = 4096
BRIDGE_QUANTILE = 0.1
# An edge is far if it is this many times the neighbourhood radius of the looser or of the tighter end.
FAR_FOR_BOTH, FAR_FOR_ONE = 1.25, 3


def connect_graph(graph: Graph, points: Points, labelled: np.ndarray | None) -> Graph:
    """Join the components that neighbour lists link, then any that still hold no label (None: all of them).

    Groups that lie apart and have labels of their own stay apart. A new edge weighs as much as the
    graph's lighter ones.
    """
    if graph.n_components == 1:
        return graph
    with stage("graph"):
        near, components = points.nearby(), graph.components
        is_crossing = np.empty(near.indices.shape, bool)
        visit(near.indices, lambda ends, own: components[ends] != own[:, None], is_crossing.__setitem__, components)
        crossing = Edges.from_lists(near, is_crossing)
        components, bridges = merge_components(components, crossing)
        bridges = Edges.union(bridges, join_components(points, components, labelled))
        return _with_bridges(graph, bridges) if len(bridges.heads) else graph


def join_components(points: Points, components: np.ndarray, labelled: np.ndarray | None) -> Edges:
    """Shortest edges that give every component a label or, with None, make them one."""
    bridges = Edges.union()
    while points.features is not None and len(rows := _stranded_rows(components, points.space, labelled)):
        components, more = merge_components(components, shortest_exits(points.space, components, rows))
        if not len(more.heads):
            break
        bridges = Edges.union(bridges, more)
    return bridges


def _stranded_rows(components: np.ndarray, space: Space, labelled: np.ndarray | None) -> np.ndarray:
    is_settled = np.zeros(components.max() + 1, bool)
    is_settled[np.bincount(components).argmax() if labelled is None else components[labelled]] = True
    is_settled[components[space.void]] = True
    return np.flatnonzero(~is_settled[components])


def shortest_exits(space: Space, components: np.ndarray, rows: np.ndarray) -> Edges:
    """For each component among `rows`, the shortest edge from those rows to another component.

    Where an exact search would take quadratic time, it starts from the closest pair of a sample and lets
    each end in turn look for a nearer partner.
    """
    per_row = space.rows.nnz if space.is_sparse else space.rows.size
    if suits_tree(space) or len(rows) * per_row <= EXACT_BUDGET:
        return nearest_outside(space, components, rows).shortest_per(components)
    firsts = np.unique(components, return_index=True)[1]
    sample = np.setdiff1d(np.union1d(firsts, sample_rows(np.arange(len(space)), REPRESENTATIVES)), space.void)
    inside = np.flatnonzero(np.isin(components[sample], components[rows]))
    found = nearest_outside(space.subset(sample), components[sample], inside)
    edges = found.renamed(sample).shortest_per(components)
    for _ in range(int(min(2, EXACT_BUDGET / (2 * per_row * max(1, len(edges.heads)))))):
        onward = nearest_outside(space, components, edges.heads)
        back = nearest_outside(space, components, onward.tails)
        edges = Edges.union(onward, Edges(back.tails, back.heads, back.lengths)).shortest_per(components)
        edges = edges.take(np.isin(components[edges.heads], components[rows]))
    return edges


def nearest_outside(space: Space, components: np.ndarray, rows: np.ndarray) -> Edges:
    """An edge from each of `rows` to the nearest row of another component, where there is one."""
    tails, lengths = (column[:, 0] for column in unpack(space, search_within(space, 1, rows, components), 1))
    if space.is_sparse and space.metric == "cosine":  # rows that share no column are all equally far
        usable = np.setdiff1d(np.arange(len(space)), space.void)
        first = usable[0]
        second = usable[np.argmax(components[usable] != components[first])]
        alone = (tails < 0) & (first != second)
        tails[alone], lengths[alone] = (np.where(components[rows[alone]] == components[first], second, first), 1)
    return Edges(rows, tails, lengths).take(tails >= 0)


def _with_bridges(graph: Graph, bridges: Edges) -> Graph:
    added, old = bridges.to_matrix(len(graph)), graph.weights
    positions = entry_positions(old, entry_rows(added), added.indices)
    columns, starts = np.insert(old.indices, positions, added.indices), old.indptr + added.indptr

    def extended(matrix: sp.csr_matrix, values: Any) -> sp.csr_matrix:
        return sp.csr_matrix((np.insert(matrix.data, positions, values), columns, starts), shape=old.shape)

    weight = np.quantile(old.data[:: 1 + old.nnz // 2**16], BRIDGE_QUANTILE) if old.nnz else np.float32(1)
    return dataclasses.replace(
        graph,
        weights=extended(old, weight),
        lengths=None if graph.lengths is None else extended(graph.lengths, added.data),
        description=f"{graph.description}; {len(bridges.heads):,} edges added to join components",
    )


def distant_rows(graph: Graph, labelled: np.ndarray) -> np.ndarray:
    """A mask of the rows whose every path to a label crosses a gap in the data."""
    groups = natural_groups(graph)
    return ~np.isin(groups, groups[labelled], kind="table")


def natural_groups(graph: Graph) -> np.ndarray:
    """The components that are left without the edges that span gaps in the data."""
    if graph.lengths is None or graph.radii is None:
        return graph.components

    def is_near(lengths: np.ndarray, mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
        limits = np.minimum(FAR_FOR_BOTH * np.maximum(mine, theirs), FAR_FOR_ONE * np.minimum(mine, theirs))
        is_within = spatial(lengths, graph.metric) <= limits
        return is_within & (lengths != 1) if graph.metric == "cosine" else is_within  # 1: no column in common

    keep = map_edges(graph.lengths, graph.radii, is_near, bool)
    return graph.components if keep.all() else connected_components(graph.lengths, keep)
