"""The few operations on rows that the cell search needs, on the CPU; `device.py` has them for a GPU."""

from typing import Any, NamedTuple

import numpy as np

from graphssl.neighbors.ivf.panel import empty_blocks, pack, pack_cells, prefetch_row, scan
from graphssl.neighbors.ivf.tile import TARGETS
from graphssl.neighbors.rerank import rerank
from graphssl.neighbors.shortlist import EMPTY, empty_shortlists
from graphssl.neighbors.space import read_only
from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_split, run_tasks, spans, thread_count
from graphssl.runtime.workers import Sized

BATCH_ROWS = 8192
RUN_ROWS = 1024


class Cells(NamedTuple):
    """Cell c holds the rows `members[starts[c]:starts[c + 1]]`. Cells close in number lie close in space."""

    members: np.ndarray
    starts: np.ndarray
    centres: np.ndarray


class Scanner(Sized):
    """Holds float32 rows. Once they are indexed, a streamed source may take their place in `rows`."""

    def __init__(self, rows: Any) -> None:
        self.rows: Any = read_only(rows)

    def batch_rows(self, probes: int) -> int:
        """How many queries to search at a time."""
        return min(BATCH_ROWS, len(self.rows) // (4 * thread_count()) + 1, 2**20 // probes)

    def each(self, work: Any, batches: Any) -> None:
        run_tasks(work, batches, report=True)

    def fetch(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.rows[rows])

    def means(self, members: np.ndarray, starts: np.ndarray) -> np.ndarray:
        means = np.zeros((len(starts) - 1, self.rows.shape[1]), np.float32)
        run_split(_means, len(means), self.rows, members, starts, means, grain=8)
        return means

    def nearest_centres(
        self, members: np.ndarray, starts: np.ndarray, centres: np.ndarray, choices: np.ndarray, count: int
    ) -> Any:
        """For each member of group g, its `count` nearest among `centres[choices[g]]`; a choice of -1 is none."""
        nearest, centres = np.empty((len(members), count), np.int32), read_only(centres)

        def choose(start: int, stop: int) -> None:
            blocks, lists = (
                empty_blocks(-(-choices.shape[1] // TARGETS), centres.shape[1]),
                empty_shortlists(RUN_ROWS, count),
            )
            _choose(start, stop, self.rows, members, starts, centres, choices, *blocks, lists, nearest)

        run_split(choose, len(members), grain=512)
        return nearest

    def index(self, cells: Cells) -> None:
        self._panel = pack(self.rows, cells.members, cells.starts, cells.centres)

    def estimate(self, queries: "Scanner", which: np.ndarray, probes: Any, keep: int, limits: Any = None) -> Any:
        """Shortlists for `queries.rows[which]` from the cells that each probes, by 8-bit distances.

        A probe of -1 is none. A query with a limit takes only candidates that lie within it.
        """
        estimates = empty_shortlists(len(which), keep)
        if limits is not None:
            estimates[:, :keep] = limits[:, None] | 0xFFFFFFFF
        # The nearest cells go first: they set limits that spare most insertions from the rest.
        for part in np.split(probes, [2] if limits is None else [], axis=1):
            visitors, starts = _visitors(np.ascontiguousarray(part), len(self._panel.centres))
            cells = np.flatnonzero(np.diff(starts))
            scan(
                queries.rows,
                which,
                visitors,
                np.append(starts[cells], starts[-1]),
                cells,
                *self._panel,
                keep,
                estimates,
            )
        return estimates[:, :keep]

    def measure(self, queries: "Scanner", which: np.ndarray, estimates: Any, k: int) -> np.ndarray:
        """The k nearest of the candidates, by exact distances. A row is not its own neighbour."""
        return rerank(self.rows, which, estimates.astype(np.int32), k, None if queries is self else queries.rows)

    def search(self, points: np.ndarray, probes: np.ndarray, keep: int, k: int, limits: Any = None) -> tuple[Any, Any]:
        """The estimates and the k nearest for other rows."""
        queries, everyone = Scanner(points), np.arange(len(points), dtype=np.int32)
        size = min(self.batch_rows(probes.shape[1]), -(-len(points) // thread_count()))

        def estimate(part: slice) -> np.ndarray:
            return self.estimate(queries, everyone[part], probes[part], keep, None if limits is None else limits[part])

        estimates = np.vstack(run_tasks(estimate, spans(len(points), max(size, 64))))
        return estimates, self.measure(queries, everyone, estimates, k)[:, :k]


@kernel
def _means(start: int, stop: int, rows: np.ndarray, members: np.ndarray, starts: np.ndarray, means: np.ndarray) -> None:
    for cell in range(start, stop):
        share = np.float32(1 / (starts[cell + 1] - starts[cell]))
        for position in range(starts[cell], starts[cell + 1]):
            prefetch_row(rows, members[min(position + 4, len(members) - 1)])
            row = np.uint32(members[position])
            for column in range(rows.shape[1]):
                means[cell, column] += share * rows[row, column]


@kernel
def _choose(
    start: int, stop: int, rows: np.ndarray, members: np.ndarray, starts: np.ndarray, centres: np.ndarray,
    choices: np.ndarray, codes: np.ndarray, scales: np.ndarray, norms: np.ndarray, ids: np.ndarray,
    lists: np.ndarray, nearest: np.ndarray,
) -> None:  # fmt: skip
    """Each group's choices are packed as one cell, around the first of them, which its members then scan."""
    origin, visitors = np.empty((1, rows.shape[1]), np.float32), np.empty(len(lists), np.int32)
    only, sizes, blocks, run = (
        np.zeros(1, np.int64),
        np.zeros(2, np.int64),
        np.zeros(2, np.int64),
        np.zeros(2, np.int64),
    )
    for visitor in range(len(lists)):
        visitors[visitor] = visitor
    for group in range(len(choices)):
        if max(start, starts[group]) >= min(stop, starts[group + 1]):
            continue
        sizes[1] = 0
        for slot in range(norms.size):
            norms[slot // TARGETS, slot % TARGETS] = np.nan
            sizes[1] += slot < choices.shape[1] and choices[group, slot] >= 0
        for column in range(rows.shape[1]):
            origin[0, column] = centres[choices[group, 0], column]
        blocks[1] = (sizes[1] + TARGETS - 1) // TARGETS
        pack_cells(np.int64(0), np.int64(1), centres, choices[group], sizes, origin, blocks, codes, scales, norms, ids)
        for first in range(max(start, starts[group]), min(stop, starts[group + 1]), len(lists)):
            run[1] = min(len(lists), min(stop, starts[group + 1]) - first)
            for visitor in range(run[1]):
                for slot in range(lists.shape[1]):
                    lists[visitor, slot] = EMPTY
            queries = members[first : first + run[1]]
            scan(
                rows,
                queries,
                visitors[: run[1]],
                run,
                only,
                origin,
                blocks,
                codes,
                scales,
                norms,
                ids,
                nearest.shape[1],
                lists,
            )
            for visitor in range(run[1]):
                for slot in range(nearest.shape[1]):
                    nearest[first + visitor, slot] = np.int32(lists[visitor, slot])


@kernel
def _visitors(probes: np.ndarray, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn each query's cells into each cell's queries."""
    starts, visitors = np.zeros(cells + 2, np.int64), np.empty(probes.size, np.int32)
    for cell in probes.flat:
        starts[cell + 2] += cell >= 0
    for cell in range(cells):
        starts[cell + 2] += starts[cell + 1]
    for query in range(len(probes)):
        for probe in range(probes.shape[1]):
            slot = probes[query, probe] + 1
            if slot:
                visitors[starts[slot]] = query
                starts[slot] += 1
    return visitors[: starts[-1]], starts[:-1]
