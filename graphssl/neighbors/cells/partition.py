"""Splits rows into compact cells of similar size, in time close to linear."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from graphssl.neighbors.cells.panel import pack, prefetch_row, scan
from graphssl.neighbors.shortlist import empty_shortlists, indices_of
from graphssl.neighbors.space import Space
from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_split, run_tasks, spans

BRANCHES = 32
SAMPLE_PER_BRANCH = 24
SAMPLE_ROUNDS = 3
REFINE_ROUNDS = 2
REFINE_CHOICES = 64


class Cells(NamedTuple):
    """Cell c holds the rows `members[starts[c]:starts[c + 1]]`. Cells close in number lie close in space."""

    members: np.ndarray
    starts: np.ndarray
    centres: Space

    def rows_of(self, cell: int) -> np.ndarray:
        return self.members[self.starts[cell] : self.starts[cell + 1]]


def partition(rows: np.ndarray, size: int, rng: np.random.Generator) -> Cells:
    """Recursive k-means on samples, then Lloyd's rounds in which a row only considers cells near its own."""
    everyone = np.arange(len(rows), dtype=np.int32)
    cells = _split_down(rows, [everyone], size, 1.5 * size, rng)
    for _ in range(REFINE_ROUNDS):
        cells = _grouped(rows, everyone, _reassign(rows, cells))
    if np.diff(cells.starts).max() > 4 * size:
        cells = _split_down(rows, np.split(cells.members, cells.starts[1:-1]), size, 4 * size, rng)
    return cells


def centre_ranks(points: np.ndarray, centres: Space) -> np.ndarray:
    """Squared distances from points to all centres, less a constant per point."""
    return centres.squared_norms - 2 * points @ centres.rows.T


def nearby_cells(centres: Space, count: int) -> np.ndarray:
    """Each cell's `count` nearest cells, nearest first, starting with itself."""
    count = min(count, len(centres))

    def nearest(block: slice) -> np.ndarray:
        ranks = centre_ranks(centres.rows[block], centres)
        np.fill_diagonal(ranks[:, block], -np.inf)
        best = np.argpartition(ranks, count - 1)[:, :count]
        return np.take_along_axis(best, np.take_along_axis(ranks, best, 1).argsort(), 1).astype(np.int32)

    return np.concatenate(run_tasks(nearest, spans(len(centres), 128)))


def nearest_centres(
    rows: np.ndarray, queries: np.ndarray, centres: Space, choices: np.ndarray, count: int
) -> np.ndarray:
    """For each of `rows[queries]`, its `count` nearest among `centres[choices]`, by 8-bit estimates."""
    origin = centres.rows[choices[:1]]
    panel = pack(centres.rows, choices, np.array([0, len(choices)]), origin)
    lists = empty_shortlists(len(queries), count)
    visitors = np.arange(len(queries), dtype=np.int32)
    scan(rows, queries, visitors, np.array([0, len(queries)]), np.zeros(1, np.int64), *panel, count, lists)
    return indices_of(lists, count)


def _reassign(rows: np.ndarray, cells: Cells) -> np.ndarray:
    nearby = nearby_cells(cells.centres, REFINE_CHOICES)
    assigned = np.empty(len(rows), np.int32)

    def move(cell: int) -> None:
        members = cells.rows_of(cell)
        assigned[members] = nearest_centres(rows, members, cells.centres, nearby[cell], 1)[:, 0]

    run_tasks(move, range(len(nearby)))
    return assigned


def _split_down(rows: np.ndarray, groups: list[np.ndarray], size: int, limit: float, rng: np.random.Generator) -> Cells:
    def split(task: tuple[np.ndarray, int]) -> list[np.ndarray]:
        members, seed = task
        return _split(rows, members, size, np.random.default_rng(seed)) if len(members) > limit else [members]

    while max(map(len, groups)) > limit:
        tasks = list(zip(groups, rng.integers(2**63, size=len(groups)), strict=True))
        groups = [part for parts in run_tasks(split, tasks) for part in parts]
    return _with_centres(rows, np.concatenate(groups), np.cumsum([0, *map(len, groups)]))


def _split(rows: np.ndarray, members: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    wanted = max(2, round(len(members) / size))
    levels = np.ceil(np.log(wanted / 1.5) / np.log(BRANCHES))
    branches = round(wanted ** (1 / levels))
    sample = rng.choice(members, min(len(members), branches * SAMPLE_PER_BRANCH), replace=False)
    centres = Space(rows[sample[:branches]], "euclidean")
    for _ in range(SAMPLE_ROUNDS):
        centres = _grouped(rows, sample, _assign(rows, sample, centres)).centres
    order, starts = _sort_by(_assign(rows, members, centres))
    if np.diff(starts).max() > 0.9 * len(members):
        # Copies or far outliers defeat k-means; halving by distance from one row always makes progress.
        gaps = [np.square(rows[members[span]] - rows[sample[0]]).sum(axis=1) for span in spans(len(members), 4096)]
        order, starts = np.argsort(np.concatenate(gaps), kind="stable"), np.arange(3) * len(members) // 2
    return [members[order[start:stop]] for start, stop in pairwise(starts)]


def _assign(rows: np.ndarray, members: np.ndarray, centres: Space) -> np.ndarray:
    choices = np.arange(len(centres), dtype=np.int32)
    parts = run_tasks(lambda span: nearest_centres(rows, members[span], centres, choices, 1), spans(len(members), 8192))
    return np.concatenate(parts)[:, 0]


def _sort_by(assigned: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order that groups equal values, and where each non-empty group starts."""
    counts = np.bincount(assigned)
    order = np.argsort(assigned.astype(np.min_scalar_type(len(counts))), kind="stable")  # radix sort
    return order, np.append(0, np.cumsum(counts[counts > 0]))


def _grouped(rows: np.ndarray, members: np.ndarray, assigned: np.ndarray) -> Cells:
    order, starts = _sort_by(assigned)
    return _with_centres(rows, members[order], starts)


def _with_centres(rows: np.ndarray, members: np.ndarray, starts: np.ndarray) -> Cells:
    centres = np.zeros((len(starts) - 1, rows.shape[1]), np.float32)
    run_split(_means, len(centres), rows, members, starts, centres, grain=32)
    return Cells(members, starts, Space(centres, "euclidean"))


@kernel
def _means(start: int, stop: int, rows: np.ndarray, members: np.ndarray, starts: np.ndarray, means: np.ndarray) -> None:
    for cell in range(start, stop):
        share = np.float32(1 / (starts[cell + 1] - starts[cell]))
        for position in range(starts[cell], starts[cell + 1]):
            prefetch_row(rows, members[min(position + 4, len(members) - 1)])
            row = np.uint32(members[position])
            for column in range(rows.shape[1]):
                means[cell, column] += share * rows[row, column]
