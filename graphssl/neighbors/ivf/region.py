"""Rows that one process has indexed by cells. Small data is a single region."""

from copy import copy
from typing import Any, NamedTuple

import numpy as np

from graphssl.neighbors.ivf.partition import partition
from graphssl.neighbors.ivf.scanner import Cells, Scanner
from graphssl.neighbors.shortlist import merged, renamed
from graphssl.neighbors.space import read_only
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import Streamed
from graphssl.runtime.tensors import to_host
from graphssl.runtime.threads import spans
from graphssl.runtime.workers import Sized


class Effort(NamedTuple):
    choices: int  # cells near a row's own whose centres it measures
    probes: int  # cells that it scans
    keep: int  # estimates that it measures exactly


class Visit(Sized):
    """Queries for another region, with the cells that each probes there and the estimate to beat."""

    def __init__(self, places: np.ndarray, points: np.ndarray, probes: np.ndarray, limits: np.ndarray) -> None:
        self.places, self.points, self.probes, self.limits = places, points, probes, limits


class Home(Sized):
    """A region's rows, cell by cell, once they have searched the region itself."""

    def __init__(self, lists: np.ndarray, probes: np.ndarray, limits: np.ndarray) -> None:
        self.lists, self.probes, self.limits = lists, probes, limits

    def joined(self, *finds: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        lists = self.lists.copy() if finds else self.lists
        for places, found in finds:
            lists[places] = merged(lists[places], found)
        return lists


class Region(Sized):
    """Takes cells by their numbers among all regions', and returns rows by their numbers in the whole."""

    def __init__(self, rows: Any, names: np.ndarray | None, cell_size: int, seed: int) -> None:
        self.names, self.scanner = names, _scanner_for(rows)
        self.cells = partition(self.scanner, cell_size, np.random.default_rng(seed))
        self.scanner.index(self.cells)
        if isinstance(rows, Streamed) and names is not None:
            self.scanner.rows = rows  # only the 8-bit copy stays in memory

    def loaded(self) -> "Region":
        """With the rows in memory, for the search that reads them all."""
        region = copy(self)
        region.scanner = copy(self.scanner)
        region.scanner.rows = read_only(self.scanner.rows)
        return region

    def outline(self) -> Cells:
        return self.cells if self.names is None else self.cells._replace(members=self.names[self.cells.members])

    def search(self, first_cell: int, points: np.ndarray, probes: np.ndarray | None, keep: int) -> list[np.ndarray]:
        """Estimates and exact distances for the same candidates. Without probes, every cell is scanned."""
        count = len(self.cells.centres)
        everywhere = np.broadcast_to(np.arange(count, dtype=np.int32), (len(points), count))
        probes = everywhere.copy() if probes is None else _own(probes, first_cell, count)
        return [self._named(lists) for lists in self.scanner.search(points, probes, keep, keep)]

    def search_itself(self, first_cell: int, centres: np.ndarray, nearby: np.ndarray, effort: Effort, k: int) -> Home:
        scanner, (members, starts, _), is_alone = self.scanner, self.cells, self.names is None
        left = 0 if is_alone else len(members)
        home = Home(
            np.empty((len(members), k), np.int64), np.empty((left, effort.probes), np.int32), np.empty(left, np.int64)
        )

        def search_batch(cells: np.ndarray) -> None:
            bounds = starts[cells[0] : cells[-1] + 2]
            queries = members[span := slice(bounds[0], bounds[-1])]
            probes = scanner.nearest_centres(queries, bounds - bounds[0], centres, nearby[cells], effort.probes)
            inside = probes if is_alone else _own(probes, first_cell, len(nearby))
            best = estimates = scanner.estimate(scanner, queries, inside, effort.keep)
            if not is_alone or k < effort.keep:  # otherwise all are wanted, and their order does not matter
                best = scanner.measure(scanner, queries, estimates, k)
            home.lists[span] = self._named(best)[:, :k]
            if not is_alone:
                home.probes[span], home.limits[span] = probes, estimates[:, -1]

        # Neighbouring cells probe the same cells, so a batch reads each of those once for many queries.
        batches = min(len(nearby), len(spans(len(members), scanner.batch_rows(effort.probes))))
        scanner.each(search_batch, np.array_split(np.arange(len(nearby)), batches))
        return home

    def send(self, home: Home, first_cell: int, count: int) -> Visit:
        """The rows that probe the `count` cells from `first_cell` on."""
        places = np.flatnonzero(_probes_any(home.probes, first_cell, count))
        probes = _own(home.probes[places], first_cell, count)
        return Visit(places, self.scanner.fetch(self.cells.members[places]), probes, home.limits[places])

    def receive(self, visit: Visit, keep: int, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The places of the visitors that found something here, and their shortlists."""
        if not len(visit.places):
            return visit.places, np.empty((0, k), np.int64)
        estimates, lists = self.scanner.search(visit.points, visit.probes, keep, k, visit.limits)
        found = np.flatnonzero(estimates[:, 0].astype(np.int32) >= 0)
        return visit.places[found], self._named(lists[found])

    def _named(self, lists: Any) -> np.ndarray:
        lists = np.ascontiguousarray(to_host(lists))
        return lists if self.names is None else renamed(lists, self.names)


def _scanner_for(rows: Any) -> Scanner:
    if not hasattr(rows, "tensor"):
        return Scanner(rows)
    from graphssl.neighbors.ivf.device import DeviceScanner

    return DeviceScanner(rows.tensor)


def _own(probes: np.ndarray, first_cell: int, count: int) -> np.ndarray:
    """Probes by their numbers in one region, and -1 for those of others."""
    probes = probes - np.int32(first_cell)
    return np.where(probes.view(np.uint32) < count, probes, np.int32(-1))


@kernel
def _probes_any(probes: np.ndarray, first_cell: int, count: int) -> np.ndarray:
    found = np.zeros(len(probes), np.bool_)
    for query in range(len(probes)):
        hits = 0
        for probe in range(probes.shape[1]):
            hits += int(np.uint32(probes[query, probe] - first_cell) < np.uint32(count))
        found[query] = hits > 0
    return found
