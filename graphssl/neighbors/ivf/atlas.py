"""All the regions of a search, wherever they are held, and the exchange of queries between them."""

from functools import reduce

import numpy as np

from graphssl.neighbors.ivf.partition import centre_ranks, grouped, nearby_cells, partition
from graphssl.neighbors.ivf.region import Effort, Home, Region
from graphssl.neighbors.ivf.scanner import Scanner
from graphssl.neighbors.shortlist import EMPTY, merged
from graphssl.runtime.progress import quiet
from graphssl.runtime.rows import Matrix, Streamed, collect, sample_rows
from graphssl.runtime.threads import spans
from graphssl.runtime.workers import Workers

FEWEST_REGIONS = 4
SAMPLE_PER_REGION = 256


class Atlas:
    """Streamed rows are divided into regions by k-means on a sample. Each region then makes its own cells."""

    def __init__(self, rows: Matrix, cell_size: int, rng: np.random.Generator) -> None:
        is_divided = isinstance(rows, Streamed) and not hasattr(rows, "tensor")
        self.workers = workers = rows.workers if is_divided else Workers()
        parts = ((rows.part(names), names) for names in _divide(rows, rng)) if is_divided else [(rows, None)]
        self._regions = [workers.submit(Region, *part, cell_size, int(rng.integers(2**63))) for part in parts]
        self._outlines = list(workers.results(workers.submit(Region.outline, region) for region in self._regions))
        self.centres = np.concatenate([cells.centres for cells in self._outlines])
        self._firsts = np.cumsum([0, *(len(cells.centres) for cells in self._outlines)]).tolist()
        self.cell_of = np.empty(len(rows), np.int32)
        for first, (members, starts, _) in zip(self._firsts, self._outlines, strict=False):
            self.cell_of[members] = np.repeat(
                np.arange(first, first + len(starts) - 1, dtype=np.int32), np.diff(starts)
            )

    def search(self, points: np.ndarray, probes: np.ndarray | None, keep: int) -> tuple[np.ndarray, np.ndarray]:
        """The best `keep` estimates for some points, and the same candidates by exact distance."""
        shared, regions = self.workers.share(points), zip(self._regions, self._firsts, strict=False)
        tasks = (self.workers.submit(Region.search, region, first, shared, probes, keep) for region, first in regions)
        estimates, lists = zip(*self.workers.results(tasks), strict=True)
        if len(lists) == 1:
            return estimates[0], lists[0]
        best, exact = reduce(merged, estimates), np.hstack(lists)
        is_kept = [
            np.isin(mine, theirs) for mine, theirs in zip(exact.astype(np.int32), best.astype(np.int32), strict=True)
        ]
        return best, np.sort(np.where(is_kept, exact, EMPTY))[:, :keep].copy()

    def search_all(self, effort: Effort, k: int) -> np.ndarray:
        """Each row searches its own region, and then visits the others in which it has cells to probe."""
        workers, firsts, centres = self.workers, self._firsts, self.workers.share(self.centres)
        nearby = [workers.submit(nearby_cells, cells.centres, centres, effort.choices) for cells in self._outlines]
        reach = list(workers.results(workers.submit(_regions_of, cells, np.array(firsts)) for cells in nearby))

        def search_from(own: int) -> object:
            region = self._regions[own]
            region = region.loaded() if len(firsts) > 2 and workers.client is None else region
            home = workers.submit(Region.search_itself, region, firsts[own], centres, nearby[own], effort, k)
            finds = []
            for other in reach[own][reach[own] != own]:
                visit = workers.submit(Region.send, region, home, firsts[other], firsts[other + 1] - firsts[other])
                finds.append(workers.submit(Region.receive, self._regions[other], visit, effort.keep, k))
            return workers.submit(Home.joined, home, *finds)

        def quietly(own: int) -> object:
            with quiet():
                return search_from(own)

        lists, count = np.empty((len(self.cell_of), k), np.int64), len(self._regions)
        tasks = map(search_from if count == 1 else quietly, range(count))
        for found, cells in zip(workers.results(tasks, count), self._outlines, strict=True):
            lists[cells.members] = found
        return lists


def _divide(rows: Streamed, rng: np.random.Generator) -> list[np.ndarray]:
    count = max(FEWEST_REGIONS, -(-rows.size // rows.region_values))
    sample = sample_rows(rows, count * SAMPLE_PER_REGION)
    centres = partition(Scanner(sample), -(-len(sample) // count), rng).centres
    origin = centres.mean(axis=0)
    centres = centres - origin
    norms = np.vecdot(centres, centres)
    assigned = collect(rows, lambda block: centre_ranks(block - origin, centres, norms).argmin(axis=1).astype(np.int32))
    members, starts, _ = grouped(np.arange(len(rows), dtype=np.int32), assigned)
    # Copies of one row could fill a region beyond any bound.
    return [part[span] for part in np.split(members, starts[1:-1]) for span in spans(len(part), 2 * len(rows) // count)]


def _regions_of(cells: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    return np.unique(np.searchsorted(firsts, np.unique(cells), "right") - 1)
