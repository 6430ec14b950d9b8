"""Lists of edges, and their assembly into a symmetric sparse matrix."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError
from graphssl.neighbors import Neighbors
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import prefetch
from graphssl.runtime.threads import run_split, run_tasks, spans


class Edges(NamedTuple):
    """Undirected edges. Repeats, either way round, count once; loops and ends of -1 are dropped."""

    heads: np.ndarray
    tails: np.ndarray
    lengths: np.ndarray

    @classmethod
    def from_lists(cls, near: Neighbors, keep: np.ndarray | None = None) -> "Edges":
        """An edge from each row to each of its neighbours, or to those where the (n, k) mask is true."""
        tails, lengths = near.indices.ravel(), near.distances.ravel()
        if keep is None:
            return cls(np.repeat(np.arange(len(near), dtype=np.int32), near.k), tails, lengths)
        kept = np.flatnonzero(keep & (near.indices >= 0))
        return cls((kept // near.k).astype(np.int32), tails[kept], lengths[kept])

    @classmethod
    def from_matrix(cls, lengths: sp.csr_matrix) -> "Edges":
        """Each edge of a symmetric matrix once, from its lower end."""
        heads = entry_rows(lengths)
        return cls(heads, lengths.indices, lengths.data).take(heads < lengths.indices)

    @classmethod
    def union(cls, *parts: "Edges") -> "Edges":
        empty = cls(np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.float32))
        return cls(*map(np.concatenate, zip(empty, *parts, strict=True)))

    def take(self, which: np.ndarray) -> "Edges":
        which = np.flatnonzero(which) if which.dtype == bool else which
        return Edges(self.heads[which], self.tails[which], self.lengths[which])

    def renamed(self, rows: np.ndarray) -> "Edges":
        """Edges found among a subset, in the numbering of the whole: place i becomes `rows[i]`."""
        real = self.take(self.tails >= 0)
        return Edges(rows[real.heads], rows[real.tails], real.lengths)

    def shortest_first(self) -> "Edges":
        return self.take(ascending(self.lengths))

    def shortest_per(self, groups: np.ndarray) -> "Edges":
        """The shortest edge whose head is in each group."""
        edges = self.shortest_first()
        return edges.take(np.unique(groups[edges.heads], return_index=True)[1])

    def to_matrix(self, rows: int) -> sp.csr_matrix:
        """The symmetric matrix of lengths. Zero lengths stay stored, as they are edges too."""
        heads, tails = (np.ascontiguousarray(ends, np.int32) for ends in self[:2])
        lengths = np.ascontiguousarray(self.lengths, np.float32)
        if not heads.shape == tails.shape == lengths.shape or heads.ndim != 1:
            raise InputError("The heads, tails and lengths of edges must be 1-D and equally long.")
        if max(heads.max(initial=0), tails.max(initial=0)) >= rows:
            raise InputError(f"An edge ends outside the {rows:,} rows.")
        if not lengths.min(initial=0) >= 0:
            raise InputError("An edge has a negative or NaN length.")
        bounds = np.zeros(rows + 1, np.int64)
        keys = np.empty(_count(heads, tails, bounds), np.int64)
        ends = bounds[:-1].copy()
        run_split(_gather, rows, heads, tails, lengths.view(np.uint32), bounds, ends, keys)
        starts = np.append(0, np.cumsum(ends - bounds[:-1]))
        columns, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], np.float32)
        run_split(_unpack, rows, keys, bounds, starts, columns, values.view(np.uint32))
        return sp.csr_matrix((values, columns, starts), shape=(rows, rows))


def ascending(values: np.ndarray) -> np.ndarray:
    """A stable argsort in float32. Sorting values packed with their places is several times faster."""
    bits = (np.asarray(values, np.float32) + np.float32(0)).view(np.int32)
    keys = (bits ^ (bits >> 31 & 0x7FFFFFFF)).astype(np.int64) << 32 | np.arange(len(bits))
    keys.sort()
    return keys & 0xFFFFFFFF


def entry_rows(matrix: sp.csr_matrix) -> np.ndarray:
    """The row of each stored entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def with_values(matrix: sp.csr_matrix, values: np.ndarray) -> sp.csr_matrix:
    """The same edges with other values, sharing the index arrays."""
    return sp.csr_matrix((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def map_edges(matrix: sp.csr_matrix, per_row: np.ndarray, formula: Callable[..., np.ndarray], dtype: Any) -> np.ndarray:
    """`formula(value, per_row at one end, per_row at the other)` for each stored entry."""
    results = np.empty(matrix.nnz, dtype)

    def apply(rows: slice) -> None:
        bounds = matrix.indptr[rows.start : rows.stop + 1]
        entries = slice(bounds[0], bounds[-1])
        ends = np.repeat(per_row[rows], np.diff(bounds)), per_row.take(matrix.indices[entries])
        results[entries] = formula(matrix.data[entries], *ends)

    run_tasks(apply, spans(len(per_row), 4096))
    return results


def entry_positions(matrix: sp.csr_matrix, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where each entry is stored, or would be."""
    positions = np.empty(len(rows), np.int64)
    run_split(
        _locate, len(rows), matrix.indptr, matrix.indices, rows.astype(np.int32), columns.astype(np.int32), positions
    )
    return positions


@kernel
def _locate(
    start: int, stop: int, starts: np.ndarray, stored: np.ndarray, rows: np.ndarray, columns: np.ndarray,
    positions: np.ndarray,
) -> None:  # fmt: skip
    for entry in range(start, stop):
        low, high = np.int64(starts[rows[entry]]), np.int64(starts[rows[entry] + 1])
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if stored[middle] < columns[entry] else (low, middle)
        positions[entry] = low


@kernel
def _count(heads: np.ndarray, tails: np.ndarray, bounds: np.ndarray) -> int:
    for edge in range(len(heads)):
        if min(heads[edge], tails[edge]) >= 0 and heads[edge] != tails[edge]:
            bounds[heads[edge] + 1] += 1
            bounds[tails[edge] + 1] += 1
    for row in range(1, len(bounds)):
        bounds[row] += bounds[row - 1]
    return bounds[-1]


@kernel
def _gather(
    start: int, stop: int, heads: np.ndarray, tails: np.ndarray, bits: np.ndarray,
    bounds: np.ndarray, ends: np.ndarray, keys: np.ndarray,
) -> None:  # fmt: skip
    """Collect the rows' edges as (column, length) keys, sort each row, and keep the shortest of repeats."""
    flat_ends, flat_keys = np.expand_dims(ends, 0), np.expand_dims(keys, 0)
    for edge in range(len(heads)):
        far, near = tails[min(edge + 64, len(heads) - 1)], tails[min(edge + 32, len(heads) - 1)]
        prefetch(flat_ends, 0, min(max(far, start), stop - 1))
        prefetch(flat_keys, 0, ends[min(max(near, start), stop - 1)])
        head, tail, length = heads[edge], tails[edge], bits[edge] & 0x7FFFFFFF
        if min(head, tail) >= 0 and head != tail:
            for row, column in ((head, tail), (tail, head)):
                if start <= row < stop:
                    keys[ends[row]] = column << 32 | length
                    ends[row] += 1
    for row in range(start, stop):
        first, last = bounds[row], ends[row]
        gap = 1
        while 40 * gap < last - first:  # Shell sort: plain insertion on all but hubs
            gap = 3 * gap + 1
        while gap:
            for i in range(first + gap, last):
                key, j = keys[i], i
                while j >= first + gap and keys[np.uint64(j - gap)] > key:
                    keys[np.uint64(j)] = keys[np.uint64(j - gap)]
                    j -= gap
                keys[j] = key
            gap //= 3
        kept, previous = first, -1
        for i in range(first, last):
            key = keys[kept] = keys[i]
            kept, previous = kept + (key >> 32 != previous), key >> 32
        ends[row] = kept


@kernel
def _unpack(
    start: int, stop: int, keys: np.ndarray, bounds: np.ndarray, starts: np.ndarray, columns: np.ndarray,
    bits: np.ndarray,
) -> None:  # fmt: skip
    for row in range(start, stop):
        for entry in range(starts[row], starts[row + 1]):
            key = keys[bounds[row] + entry - starts[row]]
            columns[entry], bits[entry] = key >> 32, key & 0xFFFFFFFF
