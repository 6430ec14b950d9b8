"""Finds the least effort at which sampled rows reach the recall: step 5 in `graphssl.neighbors.ivf`.

The sample's true neighbours show how far down each kind of choice they lie, which gives a first effort without any
search. The sample is then searched, and whichever part of the effort loses too many is raised until it passes.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from graphssl.neighbors.exact import search_within
from graphssl.neighbors.ivf.cpu import CpuScanner
from graphssl.neighbors.ivf.kmeans import POINTS_PER_TASK, centroid_ranks, group_by, nearby_centroids
from graphssl.neighbors.ivf.projection import ProjectedIndex
from graphssl.neighbors.ivf.shard import Effort
from graphssl.neighbors.recall import RecallSample, assured_recall, draw_sample_rows
from graphssl.neighbors.shortlist import EMPTY, candidates_in
from graphssl.neighbors.space import Space
from graphssl.runtime.threads import run_tasks, spans

# The caps on effort, without which data that has no structure would take quadratic time.
MAX_SCANNED = 2**16  # rows per query
LOWEST_PROBE_CAP = 8  # for a large k, whose lists are long
MAX_NEARBY_PER_PROBE = 16
MAX_SPARE_CANDIDATES = 128  # beyond 2k

# The shares of the allowed misses (1 - goal) that each cause may have at first. They add up to more than 1 because a
# far neighbour is often lost to several at once, and the search of the sample checks the sum.
UNPROBED_SHARE = 0.85
NOT_NEARBY_SHARE = 0.15
ROUNDING_SHARE = 0.2

# The scan for the sample's true neighbours keeps 2k + SPARE_TRUE estimates, or in a projection 4k + SPARE_TRUE. It is
# trusted for a row whose best (k of them, or FEWEST_JUDGED) all came from the first CLEAR_SHARE of those.
SPARE_TRUE = 32
FEWEST_JUDGED = 8
CLEAR_SHARE = 0.7
LEAST_CLEAR_ROWS = 0.8  # a projection that leaves a smaller share of the rows clear is given up


class LossyProjection(Exception):
    """The projection has lost too much for the goal to be reached."""


class Sample(NamedTuple):
    """The m sampled rows."""

    truth: RecallSample
    points: np.ndarray  # (m, d)
    projected: np.ndarray
    estimate_ranks: np.ndarray  # (m, k + 1) the places, among its estimates, of the row itself and its true neighbours


def draw_sample(space: Space, index: ProjectedIndex, k: int, goal: float, rng: np.random.Generator) -> Sample:
    """True neighbours come from a scan of every list, which is several times faster than float32 products."""
    rows = draw_sample_rows(len(space), rng)
    points = space.rows[rows]
    projected = index.project(points)
    candidates = (4 if index.projection else 2) * k + SPARE_TRUE
    estimates, shortlists = index.search(points, projected, None, candidates)
    judged = candidates_in(shortlists[:, : max(k, FEWEST_JUDGED) + 1])
    pairs = zip(candidates_in(estimates), judged, strict=True)
    ranks = np.array([(by_estimate == best[:, None]).argmax(axis=1) for by_estimate, best in pairs])
    # Where the best came from far down the estimates, better ones may lie beyond: search those rows exactly.
    is_clear = ranks.max(axis=1) < CLEAR_SHARE * candidates
    if index.projection and is_clear.mean() < LEAST_CLEAR_ROWS:
        raise LossyProjection
    true_shortlists = _without_self(rows, shortlists)[:, :k].copy()
    if not is_clear.all():
        true_shortlists[~is_clear] = search_within(space, k, rows[~is_clear])[:, :k]
    return Sample(RecallSample(rows, true_shortlists, k, goal), points, projected, ranks[:, : k + 1])


def tune(projected_index: ProjectedIndex, sample: Sample) -> Effort:
    """The first effort at which the sample passes, or else the most that the caps allow."""
    centroids = projected_index.index.centroids
    list_of = projected_index.index.list_of
    truth = sample.truth
    own_lists = list_of[truth.rows]
    true_lists = list_of[truth.neighbors]  # (m, k)
    most_probes = min(len(centroids), max(LOWEST_PROBE_CAP, MAX_SCANNED * len(centroids) // len(list_of)))
    nearby, probes, candidates = _first_effort(sample, centroids, own_lists, true_lists, most_probes)
    by_list, list_ids = group_by(np.arange(len(own_lists), dtype=np.int32), own_lists)
    all_nearby = nearby_centroids(centroids[list_ids], centroids, MAX_NEARBY_PER_PROBE * most_probes)
    scanner = CpuScanner(sample.projected)
    while True:
        probes = min(probes, most_probes)
        effort = Effort(min(max(nearby, 2 * probes), all_nearby.shape[1]), probes, candidates)
        choices = all_nearby[:, : effort.nearby].copy()
        probed = np.empty((len(own_lists), probes), np.int32)
        probed[by_list.members] = scanner.nearest_centroids(*by_list, centroids, choices, probes)
        _, shortlists = projected_index.search(sample.points, sample.projected, probed, candidates)
        shortlists = _without_self(truth.rows, shortlists)
        if truth.is_reached(shortlists):
            return effort

        share_probed = (true_lists[:, :, None] == probed[:, None, :]).any(axis=2).mean()
        is_rounding_to_blame = share_probed - truth.recall(shortlists) > ROUNDING_SHARE * (1 - truth.goal)
        # The steps are small, because a round on the sample costs far less than needless effort on every row.
        if is_rounding_to_blame and candidates < 2 * truth.k + MAX_SPARE_CANDIDATES:
            candidates += 1 + (candidates - truth.k) // 2
        elif probes < most_probes:
            probes += 1 + probes // 10
            nearby += nearby // 8
        elif is_rounding_to_blame and projected_index.projection:
            raise LossyProjection
        else:
            return effort


def _first_effort(
    sample: Sample, centroids: np.ndarray, own_lists: np.ndarray, true_lists: np.ndarray, most_probes: int
) -> Effort:
    """For each cause of a miss taken alone, the effort that keeps it within its share."""
    allowed = 1 - sample.truth.goal
    ranks_from_row = _list_ranks(sample.projected, centroids, true_lists)
    ranks_from_own_list = _list_ranks(centroids[own_lists], centroids, true_lists)

    def recall_with(probes: int) -> float:
        return assured_recall((ranks_from_row < probes).mean(axis=1))

    probes = 1 + bisect_left(range(1, most_probes), 1 - UNPROBED_SHARE * allowed, key=recall_with)
    nearby = 1 + int(np.quantile(ranks_from_own_list, 1 - NOT_NEARBY_SHARE * allowed, method="higher"))
    last_rank = int(np.quantile(sample.estimate_ranks, 1 - ROUNDING_SHARE * allowed))
    return Effort(nearby, probes, candidates=1 + max(sample.truth.k + 1, last_rank))


def _list_ranks(points: np.ndarray, centroids: np.ndarray, lists: np.ndarray) -> np.ndarray:
    """For each point's `lists` (m, k), how many centroids lie nearer to the point than that list's does."""
    squared_norms = np.vecdot(centroids, centroids)

    def count_nearer(span: slice) -> np.ndarray:
        distances = centroid_ranks(points[span], centroids, squared_norms)
        wanted = np.take_along_axis(distances, lists[span], axis=1)
        return np.array([row.searchsorted(own) for row, own in zip(np.sort(distances), wanted, strict=True)])

    return np.concatenate(run_tasks(count_nearer, spans(len(points), POINTS_PER_TASK)))


def _without_self(rows: np.ndarray, shortlists: np.ndarray) -> np.ndarray:
    return np.sort(np.where(candidates_in(shortlists) == rows[:, None], EMPTY, shortlists))
