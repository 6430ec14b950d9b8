"""Each row scans the cells with the nearest centres; a sample with known neighbours says how many."""

from functools import partial
from typing import NamedTuple

import numpy as np

from graphssl.neighbors.cells.panel import Panel, pack, scan
from graphssl.neighbors.cells.partition import Cells, centre_ranks, nearby_cells, nearest_centres, partition
from graphssl.neighbors.exact import search_within
from graphssl.neighbors.recall import RecallSample
from graphssl.neighbors.rerank import rerank
from graphssl.neighbors.shortlist import distances_of, empty_shortlists, indices_of
from graphssl.neighbors.space import Space
from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_tasks, spans, thread_count

CELL_SIZE = 288
BATCH_ROWS = 8192
# The cap on effort: rows scanned per query. Beyond it, structureless data would take quadratic time.
MAX_SCANNED = 2**16
MAX_SURPLUS = 128


class Effort(NamedTuple):
    choices: int  # cells near a row's own whose centres it measures
    probes: int  # cells that it scans
    keep: int  # estimates that it measures exactly


class CellIndex(NamedTuple):
    rows: np.ndarray
    cells: Cells
    panel: Panel


def search_cells(space: Space, k: int, goal: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    index, sample = _build(space, k, goal, rng)
    cells, (effort, nearby) = index.cells, _tune(index, k, sample)
    lists = empty_shortlists(len(space), k)

    def search_batch(batch: np.ndarray) -> None:
        groups = [(cells.rows_of(cell), nearby[cell]) for cell in batch]
        queries = cells.members[cells.starts[batch[0]] : cells.starts[batch[-1] + 1]]
        lists[queries] = _search(index, queries, _probes(index, groups, effort), effort.keep, k)

    # Neighbouring cells probe the same cells, so a batch reads each of those once for many queries.
    batch_rows = min(BATCH_ROWS, len(space) // (4 * thread_count()) + 1, 2**20 // effort.probes)
    batches = np.array_split(np.arange(len(nearby)), min(len(nearby), -(-len(space) // batch_rows)))
    run_tasks(search_batch, batches, report=True)
    return sample.report(lists)


def prepare_queries(space: Space, k: int, goal: float, rng: np.random.Generator) -> tuple[CellIndex, Effort]:
    """An index for outside rows, with the effort that reaches the goal for the space's own."""
    index, sample = _build(space, k, goal, rng)
    return index, _tune(index, k, sample)[0]


def query_cells(index: CellIndex, effort: Effort, rows: np.ndarray, k: int) -> np.ndarray:
    centres, everywhere = index.cells.centres, np.arange(len(index.cells.centres), dtype=np.int32)

    def search_batch(batch: slice) -> np.ndarray:
        queries = np.arange(batch.start, batch.stop, dtype=np.int32)
        probes = nearest_centres(rows, queries, centres, everywhere, effort.probes)
        estimates = _estimate(index, rows, queries, np.split(probes, [2], axis=1), effort.keep)
        return rerank(index.rows, queries, indices_of(estimates, effort.keep), k, rows)

    return np.concatenate(run_tasks(search_batch, spans(len(rows), min(BATCH_ROWS, len(rows) // thread_count() + 1))))


def _build(space: Space, k: int, goal: float, rng: np.random.Generator) -> tuple[CellIndex, RecallSample]:
    cells = partition(space.rows, max(CELL_SIZE, 2 * k), rng)
    index = CellIndex(space.rows, cells, pack(space.rows, cells.members, cells.starts, cells.centres.rows.copy()))
    return index, RecallSample(space, k, goal, rng, partial(_search_everywhere, index))


def _probes(index: CellIndex, groups: list[tuple[np.ndarray, np.ndarray]], effort: Effort) -> np.ndarray:
    """The cells to scan, for groups of (rows, the cells near theirs)."""
    centres = index.cells.centres
    return np.concatenate([nearest_centres(index.rows, rows, centres, near, effort.probes) for rows, near in groups])


def _search_everywhere(index: CellIndex, space: Space, k: int, rows: np.ndarray) -> np.ndarray:
    """True neighbours from a scan of every cell, which is several times faster than float products."""
    keep, everywhere = 2 * k + 32, np.arange(len(index.cells.centres), dtype=np.int32)

    def search_block(block: slice) -> np.ndarray:
        queries = rows[block]
        estimates = _estimate(index, index.rows, queries, [np.tile(everywhere, (len(queries), 1))], keep)
        lists = rerank(index.rows, queries, indices_of(estimates, keep), keep)
        exact, rough = distances_of(lists, keep - 1), distances_of(estimates, keep)[:, 1:]
        # Where rounding is not small beside the lead of the k-th over the last kept, search exactly.
        with np.errstate(invalid="ignore"):
            is_clear = rough[:, -1] - exact[:, k - 1] > 4 * np.abs(exact - rough).max(axis=1)
        lists = lists[:, :k].copy()
        if not is_clear.all():
            lists[~is_clear] = search_within(space, k, queries[~is_clear])[:, :k]
        return lists

    return np.concatenate(run_tasks(search_block, spans(len(rows), -(-len(rows) // thread_count()))))


def _search(index: CellIndex, queries: np.ndarray, probes: np.ndarray, keep: int, k: int) -> np.ndarray:
    # The nearest cells go first: they set limits that spare most insertions from the rest.
    estimates = _estimate(index, index.rows, queries, np.split(probes, [2], axis=1), keep)
    return rerank(index.rows, queries, indices_of(estimates, keep), k)


def _estimate(
    index: CellIndex, rows: np.ndarray, queries: np.ndarray, rounds: list[np.ndarray], keep: int
) -> np.ndarray:
    estimates = empty_shortlists(len(queries), keep)
    for probes in rounds:
        visitors, starts = _visitors(np.ascontiguousarray(probes), len(index.cells.centres))
        visited = np.flatnonzero(np.diff(starts))
        scan(rows, queries, visitors, np.append(starts[visited], probes.size), visited, *index.panel, keep, estimates)
    return estimates


def _tune(index: CellIndex, k: int, sample: RecallSample) -> tuple[Effort, np.ndarray]:
    """Find an effort at which the sample reaches its recall; also return each cell's nearby cells."""
    cells = index.cells
    count = len(cells.centres)
    cell_of = np.empty(len(index.rows), np.int32)
    cell_of[cells.members] = np.repeat(np.arange(count), np.diff(cells.starts))
    homes, wanted = cell_of[sample.rows], cell_of[sample.neighbors]
    most_probes = min(count, max(8, MAX_SCANNED * count // len(index.rows)))
    missed = 1 - sample.goal

    def places_needed(points: np.ndarray, share: float) -> int:
        return int(np.quantile(_places(points, cells.centres, wanted), share, method="higher")) + 1

    probes = places_needed(index.rows[sample.rows], 1 - 0.6 * missed)
    choices = places_needed(cells.centres.rows[homes], 1 - 0.15 * missed)
    keep, nearby = k + 1 + max(2, k // 8), np.empty((count, 0), np.int32)
    while True:
        probes = min(probes, most_probes)
        effort = Effort(min(max(choices, 2 * probes), count, 16 * most_probes), probes, keep)
        if effort.choices != nearby.shape[1]:
            nearby = nearby_cells(cells.centres, effort.choices)
        groups = [(sample.rows[homes == home], nearby[home]) for home in np.unique(homes)]
        probed = np.empty((len(homes), probes), np.int32)
        probed[np.argsort(homes, kind="stable")] = _probes(index, groups, effort)
        lists = _search(index, sample.rows, probed, keep, k)
        if sample.is_reached(lists):
            return effort, nearby
        in_reach = (wanted[:, :, None] == probed[:, None, :]).any(axis=2).mean()
        lost_to_rounding = in_reach - sample.recall(lists)
        if lost_to_rounding > 0.2 * missed and keep < 2 * k + MAX_SURPLUS:
            keep += keep - k
        elif probes < most_probes:
            probes, choices = probes + 1 + probes // 6, choices + choices // 4
        else:
            return effort, nearby


def _places(points: np.ndarray, centres: Space, wanted: np.ndarray) -> np.ndarray:
    """How many centres lie nearer to each point than each of its wanted centres does."""
    distances = centre_ranks(points, centres)
    return np.array([np.searchsorted(np.sort(row), row[cells]) for row, cells in zip(distances, wanted, strict=True)])


@kernel
def _visitors(probes: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn each query's cells into each cell's queries."""
    starts, visitors = np.zeros(cells + 2, np.int64), np.empty(probes.size, np.int32)
    for cell in probes.flat:
        starts[cell + 2] += 1
    for cell in range(cells):
        starts[cell + 2] += starts[cell + 1]
    for query in range(len(probes)):
        for probe in range(probes.shape[1]):
            slot = probes[query, probe] + 1
            visitors[starts[slot]] = query
            starts[slot] += 1
    return visitors, starts[:-1]
