"""The IVF index: its shards, wherever they are held, and the exchange of queries between them."""

from contextlib import nullcontext
from functools import reduce

import numpy as np

from graphssl.neighbors.ivf.backends import choose_backend
from graphssl.neighbors.ivf.cpu import CpuScanner
from graphssl.neighbors.ivf.kmeans import centroid_ranks, group_by, make_lists, nearby_centroids
from graphssl.neighbors.ivf.shard import Effort, Shard, merge_replies
from graphssl.neighbors.shortlist import EMPTY, candidates_in, merged
from graphssl.runtime.progress import quiet
from graphssl.runtime.rows import Matrix, Streamed, collect, sample_rows
from graphssl.runtime.threads import ceil_div, spans
from graphssl.runtime.workers import Handle

FEWEST_SHARDS = 4  # so that even small data occupies several workers
SAMPLE_PER_SHARD = 256  # rows from which the shards' centroids are found


class IvfIndex:
    """Inverted lists over float32 rows (n, d).

    Attributes:
        centroids: (lists, d), those of each shard in turn.
        list_of: (n,) the list that each row is in.
    """

    def __init__(self, rows: Matrix, list_size: int, rng: np.random.Generator) -> None:
        self._backend = choose_backend(rows)
        self._workers = self._backend.workers

        def build(shard_rows: Handle, row_ids: np.ndarray | None) -> Handle:
            seed = int(rng.integers(2**63))
            return self._workers.submit(Shard, self._backend.make_scanner, shard_rows, row_ids, list_size, seed)

        if self._backend.is_sharded:
            self._shards = [build(rows.part(row_ids), row_ids) for row_ids in _divide(rows, rng)]
        else:
            self._shards = [build(rows, None)]
        self._lists = list(self._workers.results(self._workers.submit(Shard.lists, shard) for shard in self._shards))
        self._first_lists = np.cumsum([0, *(len(lists.centroids) for lists in self._lists)]).tolist()
        self.centroids = np.concatenate([lists.centroids for lists in self._lists])
        self.list_of = np.empty(len(rows), np.int32)
        for first, lists in zip(self._first_lists[:-1], self._lists, strict=True):
            list_ids = np.arange(first, first + len(lists.centroids), dtype=np.int32)
            self.list_of[lists.members] = np.repeat(list_ids, np.diff(lists.starts))

    def search(self, points: np.ndarray, probes: np.ndarray | None, candidates: int) -> tuple[np.ndarray, np.ndarray]:
        """Each point's candidates, as shortlists by estimate and again by exact distance.

        `probes` (points, probes) names the lists to scan, and None is all of them.
        """
        shared_points = self._workers.share(points)
        tasks = (
            self._workers.submit(Shard.search, shard, first, shared_points, probes, candidates)
            for shard, first in zip(self._shards, self._first_lists[:-1], strict=True)
        )
        estimates, shortlists = zip(*self._workers.results(tasks), strict=True)
        if len(self._shards) == 1:
            return estimates[0], shortlists[0]
        # Only the best estimates of all shards count, as if there were one: tuning must not credit the others.
        best = reduce(merged, estimates)
        measured = np.hstack(shortlists)
        for offered, kept in zip(measured, candidates_in(best), strict=True):
            offered[~np.isin(candidates_in(offered), kept)] = EMPTY
        measured.sort()
        return best, measured[:, :candidates].copy()

    def search_own(self, effort: Effort, k: int) -> np.ndarray:
        """The shortlists (n, k) of all its own rows."""
        workers = self._workers
        first_lists = self._first_lists
        centroids = workers.share(self.centroids)
        nearby = [workers.submit(nearby_centroids, lists.centroids, centroids, effort.nearby) for lists in self._lists]
        reached = list(workers.results(workers.submit(_shards_of, ids, np.array(first_lists)) for ids in nearby))

        def search_from(own: int) -> Handle:
            # With several shards, progress is counted in shards.
            with quiet() if len(self._shards) > 1 else nullcontext():
                shard = self._backend.open_shard(self._shards[own])
                results = workers.submit(Shard.search_own, shard, first_lists[own], centroids, nearby[own], effort, k)
                replies = []
                for other in reached[own][reached[own] != own]:
                    list_count = first_lists[other + 1] - first_lists[other]
                    request = workers.submit(Shard.request, shard, results, first_lists[other], list_count)
                    replies.append(workers.submit(Shard.reply, self._shards[other], request, effort.candidates, k))
                return workers.submit(merge_replies, results, *replies)

        shortlists = np.empty((len(self.list_of), k), np.int64)
        tasks = map(search_from, range(len(self._shards)))
        for found, lists in zip(workers.results(tasks, len(self._shards)), self._lists, strict=True):
            shortlists[lists.members] = found
        return shortlists


def _divide(rows: Streamed, rng: np.random.Generator) -> list[np.ndarray]:
    """The rows of each shard, by k-means on a sample, so that most of a row's probes are in its own shard."""
    count = max(FEWEST_SHARDS, ceil_div(rows.size, rows.shard_values))
    sample = sample_rows(rows, count * SAMPLE_PER_SHARD)
    centroids = make_lists(CpuScanner(sample), ceil_div(len(sample), count), rng).centroids
    origin = centroids.mean(axis=0)
    centroids = centroids - origin
    squared_norms = np.vecdot(centroids, centroids)

    def assign(block: np.ndarray) -> np.ndarray:
        return centroid_ranks(block - origin, centroids, squared_norms).argmin(axis=1).astype(np.int32)

    groups, _ = group_by(np.arange(len(rows), dtype=np.int32), collect(rows, assign))
    largest = 2 * len(rows) // count  # copies of one row could fill a shard beyond any bound
    return [
        group[span] for group in np.split(groups.members, groups.starts[1:-1]) for span in spans(len(group), largest)
    ]


def _shards_of(list_ids: np.ndarray, first_lists: np.ndarray) -> np.ndarray:
    """The shards that hold any of those lists."""
    return np.unique(np.searchsorted(first_lists, np.unique(list_ids), "right") - 1)
