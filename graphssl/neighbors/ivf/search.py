"""Each row scans the cells with the nearest centres; a sample with known neighbours says how many."""

from bisect import bisect_left
from contextlib import suppress
from typing import Any

import numpy as np

from graphssl.neighbors.exact import search_within
from graphssl.neighbors.ivf.atlas import Atlas
from graphssl.neighbors.ivf.partition import centre_ranks, grouped, nearby_cells
from graphssl.neighbors.ivf.region import Effort
from graphssl.neighbors.ivf.scanner import Scanner
from graphssl.neighbors.ivf.sketch import choose_sketch
from graphssl.neighbors.recall import RecallSample, assured
from graphssl.neighbors.rerank import rerank
from graphssl.neighbors.shortlist import EMPTY
from graphssl.neighbors.space import Space, read_only
from graphssl.runtime.rows import Streamed, collect, map_rows
from graphssl.runtime.rows.local import LocalRows
from graphssl.runtime.threads import run_tasks, spans

CELL_SIZE = 288
# The cap on effort: rows scanned per query. Beyond it, structureless data would take quadratic time.
MAX_SCANNED = 2**16
MAX_SURPLUS = 128
CLEAR_SHARE = 0.7
MEASURED_VALUES = 2**24


def search_cells(space: Space, k: int, goal: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    router = Router(space, k, goal, rng)
    return router.sample.report(router.search_all())


class _Blurred(Exception):
    """The sketch has lost too much."""


class Router:
    """Cells, and the effort at which a sample of their own rows reaches the goal.

    Wide rows are searched in a sketch, if the sample shows that it serves, and the best then measured in full.
    """

    def __init__(self, space: Space, k: int, goal: float, rng: np.random.Generator) -> None:
        self._space, self._k = space, k
        is_here = isinstance(space.rows, np.ndarray | LocalRows)
        for self._sketch in (choose_sketch(space.rows, rng) if is_here else None, None):
            with suppress(_Blurred):
                rows = map_rows(space.rows, self._sketch) if self._sketch else space.rows
                self._atlas = Atlas(rows, max(CELL_SIZE, 2 * k), rng)
                self.sample = RecallSample(space, k, goal, rng, self._search_everywhere)
                self._effort = self._tune()
                return

    def search_all(self) -> np.ndarray:
        rows, k = self._space.rows, self._k
        lists = self._atlas.search_all(self._effort, self._effort.keep if self._sketch else k)
        if self._sketch:
            order = np.argsort(self._atlas.cell_of, kind="stable").astype(np.int32)  # near rows share candidates
            for part in spans(len(order), MEASURED_VALUES // rows.shape[1]):
                lists[order[part], :k] = rerank(rows, order[part], lists[order[part]].astype(np.int32), k)[:, :k]
        if isinstance(rows, Streamed):
            rows.release()
        return lists

    def query(self, points: np.ndarray) -> np.ndarray:
        """Shortlists for rows from outside."""
        everyone, centres = np.arange(len(points), dtype=np.int32), self._atlas.centres
        anywhere, scanner = np.arange(len(centres), dtype=np.int32)[None], Scanner(self._sketched(points))
        probes = scanner.nearest_centres(everyone, np.array([0, len(points)]), centres, anywhere, self._effort.probes)
        return self._search(points, scanner.rows, probes, self._effort.keep)[1]

    def _sketched(self, points: np.ndarray) -> np.ndarray:
        return collect(points, self._sketch) if self._sketch else points

    def _search(
        self, points: np.ndarray, sketched: np.ndarray, probes: Any, keep: int
    ) -> tuple[np.ndarray, np.ndarray]:
        estimates, lists = self._atlas.search(sketched, probes, keep)
        if self._sketch:
            everyone = np.arange(len(points), dtype=np.int32)
            lists = rerank(self._space.rows, everyone, lists.astype(np.int32), keep, read_only(points))[:, :keep]
        return estimates, lists

    def _search_everywhere(self, space: Space, k: int, rows: np.ndarray) -> np.ndarray:
        """True neighbours from a scan of every cell, which is several times faster than float products."""
        self._points, keep = space.rows[rows], (4 if self._sketch else 2) * k + 32
        estimates, lists = self._search(self._points, self._sketched(self._points), None, keep)
        pairs = zip(estimates.astype(np.int32), lists[:, : max(k, 8) + 1].astype(np.int32), strict=True)
        places = np.array([(rough == best[:, None]).argmax(axis=1) for rough, best in pairs])
        # Where the best came from far down the estimates, better ones may lie beyond: search those rows exactly.
        is_clear, self._places = places.max(axis=1) < CLEAR_SHARE * keep, places[:, : k + 1]
        if self._sketch and is_clear.mean() < 0.8:
            raise _Blurred
        lists = _without(rows, lists)[:, :k].copy()
        if not is_clear.all():
            lists[~is_clear] = search_within(space, k, rows[~is_clear])[:, :k]
        return lists

    def _tune(self) -> Effort:
        centres, sample, points, k = self._atlas.centres, self.sample, self._sketched(self._points), self._k
        homes, wanted = self._atlas.cell_of[sample.rows], self._atlas.cell_of[sample.neighbors]
        most_probes = min(len(centres), max(8, MAX_SCANNED * len(centres) // len(self._atlas.cell_of)))
        missed = 1 - sample.goal
        places, from_home = (_cell_places(start, centres, wanted) for start in (points, centres[homes]))
        # A little of what may be missed is left for cells that are not among the choices, and for rounding.
        probes = 1 + bisect_left(range(1, most_probes), 1 - 0.85 * missed, key=lambda p: assured((places < p).mean(1)))
        choices = 1 + int(np.quantile(from_home, 1 - 0.15 * missed, method="higher"))
        order, starts, cells = grouped(np.arange(len(homes), dtype=np.int32), homes)
        nearby = nearby_cells(centres[cells], centres, 16 * most_probes)
        keep = max(k + 1, int(np.quantile(self._places, 1 - 0.2 * missed))) + 1
        while True:
            probes = min(probes, most_probes)
            effort = Effort(min(max(choices, 2 * probes), nearby.shape[1]), probes, keep)
            probed = np.empty((len(homes), probes), np.int32)
            probed[order] = Scanner(points).nearest_centres(
                order, starts, centres, nearby[:, : effort.choices].copy(), probes
            )
            lists = _without(sample.rows, self._search(self._points, points, probed, keep)[1])
            if sample.is_reached(lists):
                return effort
            in_reach = (wanted[:, :, None] == probed[:, None, :]).any(axis=2).mean()
            lost_to_rounding = in_reach - sample.recall(lists)
            if lost_to_rounding > 0.2 * missed and keep < 2 * k + MAX_SURPLUS:
                keep += 1 + (keep - k) // 2
            elif probes < most_probes:
                probes, choices = probes + 1 + probes // 10, choices + choices // 8
            elif self._sketch and lost_to_rounding > 0.2 * missed:
                raise _Blurred
            else:
                return effort


def _without(rows: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """Each row's shortlist without itself."""
    return np.sort(np.where(lists.astype(np.int32) == rows[:, None], EMPTY, lists))


def _cell_places(points: np.ndarray, centres: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """How many centres lie nearer to each point than each of its wanted centres does."""
    norms = np.vecdot(centres, centres)

    def count(part: slice) -> np.ndarray:
        ranks = centre_ranks(points[part], centres, norms)
        own = np.take_along_axis(ranks, wanted[part], axis=1)
        return np.array([row.searchsorted(mine) for row, mine in zip(np.sort(ranks), own, strict=True)])

    return np.concatenate(run_tasks(count, spans(len(points), 128)))
