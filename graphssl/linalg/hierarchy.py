"""The multigrid's levels: ever coarser copies of a shifted Laplacian, made by merging strongly linked rows.

Each level is renumbered so that the rows of an aggregate are adjacent. Restriction then sums consecutive rows, and
neighbours lie close in memory, which is what makes the sparse product fast.
"""

from dataclasses import dataclass

import numpy as np

from graphssl.linalg.aggregation import NO_AGGREGATE, aggregate_rows
from graphssl.linalg.direct import Inverse, dense_inverse, forest_inverse
from graphssl.linalg.galerkin import galerkin_product
from graphssl.linalg.laplacian import ShiftedLaplacian

COARSEST_ROWS = 128  # the dense inverse then takes 128 kB, and stays in the cache
UNAGGREGATED_RUN = 8  # rows without an aggregate are cut into runs of about an aggregate's size, for threads to share


@dataclass
class Level:
    """One level of n rows, and its prolongation P from the next, which has m.

    Attributes:
        matrix: This level's A.
        diagonal: (n,) the diagonal of A.
        aggregates: (n,) uint32, ascending: each row's aggregate, or m where it has none.
        aggregate_starts: Where each of the m aggregates starts, then each run of the other rows, then n.
        inverse: Applies A⁻¹, on a last level that is solved directly. P is then the identity.
    """

    matrix: ShiftedLaplacian
    diagonal: np.ndarray
    aggregates: np.ndarray
    aggregate_starts: np.ndarray
    inverse: Inverse | None = None

    def __len__(self) -> int:
        return len(self.diagonal)

    def smoother(self) -> np.ndarray:
        """(n,) the diagonal of Jacobi's smoother S = diag(A)⁻¹; zeros on a level that is solved directly."""
        return np.zeros_like(self.diagonal) if self.inverse else 1 / self.diagonal


def build_levels(matrix: ShiftedLaplacian, is_free: np.ndarray) -> tuple[list[Level], np.ndarray]:
    """Coarsen until a level can be solved directly, or the smoother alone settles all of its rows.

    Args:
        matrix: A, of n rows.
        is_free: (n,) bool. The other rows are held at zero, so edges to them join the shift.

    Returns:
        The levels over the free rows, finest first; and the row of `matrix` at each place of the finest.
    """
    free = np.flatnonzero(is_free)
    level = _direct_level(matrix, free)
    if level is not None:
        return [level], free

    aggregates, count = aggregate_rows(matrix, is_free)
    coarser: list[Level] = []
    # Each aggregate's place on the next level. NO_AGGREGATE indexes the extra entry, which sorts its rows last.
    places = np.full(count + 1, count)
    if count:
        members, member_starts = _sort_by_key(free, aggregates[free], count)
        coarse, _ = galerkin_product(matrix, members, member_starts, aggregates, merge=True)
        coarser, coarse_order = build_levels(coarse, np.ones(count, bool))
        places[coarse_order] = np.arange(count)
    order, bounds = _sort_by_key(free, places[aggregates[free]], count + 1)
    return [_renumbered_level(matrix, order, bounds), *coarser], order


def _direct_level(matrix: ShiftedLaplacian, free: np.ndarray) -> Level | None:
    """A level with an inverse, if the `free` rows are few or form a forest."""
    is_small = len(free) <= COARSEST_ROWS
    may_be_forest = matrix.n_entries <= 2 * len(matrix.shift)
    if not (is_small or may_be_forest):
        return None
    each_row_alone = np.append(np.arange(len(free) + 1), len(free))
    level = _renumbered_level(matrix, free, each_row_alone)
    level.inverse = dense_inverse(level.matrix) if is_small else forest_inverse(level.matrix)
    return level if level.inverse else None


def _renumbered_level(matrix: ShiftedLaplacian, order: np.ndarray, bounds: np.ndarray) -> Level:
    """The level of the rows `order`. `bounds`, (m + 2,), cuts them into m aggregates and the rows that have none."""
    size = len(order)
    places = np.full(len(matrix.shift), NO_AGGREGATE, np.int32)
    places[order] = np.arange(size)
    renumbered, diagonal = galerkin_product(matrix, order, np.arange(size + 1), places, merge=False)
    aggregates = np.repeat(np.arange(len(bounds) - 1, dtype=np.uint32), np.diff(bounds))
    later_runs = np.arange(bounds[-2] + UNAGGREGATED_RUN, size, UNAGGREGATED_RUN)
    return Level(renumbered, diagonal, aggregates, np.concatenate([bounds[:-1], later_runs, [size]]))


def _sort_by_key(rows: np.ndarray, keys: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows with keys in `range(count)`, sorted by key and then by row; and (count + 1,), where each key starts."""
    packed = np.sort(keys.astype(np.int64) << 32 | rows)  # quicker than a stable argsort
    packed = packed[np.searchsorted(packed, 0) :]
    sizes = np.bincount(packed >> 32, minlength=count)
    return packed & 0xFFFFFFFF, np.append(0, np.cumsum(sizes))
