"""A projection of wide rows that keeps most of what tells near rows apart, so that the scan has less to do."""

from functools import partial

import numpy as np

from graphssl.features.outliers import ordinary_rows
from graphssl.features.spectrum import top_components
from graphssl.neighbors.ivf.index import IvfIndex
from graphssl.neighbors.ivf.shard import Effort
from graphssl.neighbors.rerank import rerank
from graphssl.neighbors.shortlist import candidates_in
from graphssl.neighbors.space import read_only
from graphssl.runtime.rows import Matrix, Step, collect, map_rows
from graphssl.runtime.threads import spans

# Narrower or smaller data is scanned sooner than its components are found.
FEWEST_COLUMNS = 256
FEWEST_VALUES = 2**23
# To repay the re-ranking in full, a projection has at most a third of the columns, and at most WIDEST.
LEAST_REDUCTION = 3
WIDEST = 256
WIDTH_STEP = 32  # whole vectors
# The first JUDGES sampled rows judge the components, which are fitted on the rest.
SAMPLE_ROWS = 2048
JUDGES = 128
KEPT_SHARE = 0.8  # a first test only: tuning gives up a projection that turns out to lose neighbours
RERANKED_VALUES = 2**24  # 64 MB of queries at a time, which bounds the streamed rows that are read for them


class ProjectedIndex:
    """An `IvfIndex` of projected rows, whose candidates are re-ranked in full. A projection of None changes nothing."""

    def __init__(self, rows: Matrix, projection: Step | None, list_size: int, rng: np.random.Generator) -> None:
        self._rows = rows
        self.projection = projection
        self.index = IvfIndex(map_rows(rows, projection) if projection else rows, list_size, rng)

    def project(self, points: np.ndarray) -> np.ndarray:
        return collect(points, self.projection) if self.projection else points

    def search(
        self, points: np.ndarray, projected: np.ndarray, probes: np.ndarray | None, candidates: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """`IvfIndex.search`, given the points in both forms."""
        estimates, shortlists = self.index.search(projected, probes, candidates)
        if self.projection:
            everyone = np.arange(len(points), dtype=np.int32)
            shortlists = rerank(self._rows, everyone, candidates_in(shortlists), candidates, read_only(points))
        return estimates, shortlists[:, :candidates]

    def search_own(self, effort: Effort, k: int) -> np.ndarray:
        """Shortlists of all its own rows, of which the first k keys count."""
        if not self.projection:
            return self.index.search_own(effort, k)
        shortlists = self.index.search_own(effort, effort.candidates)
        order = np.argsort(self.index.list_of, kind="stable").astype(np.int32)  # near rows share candidates
        for span in spans(len(order), RERANKED_VALUES // self._rows.shape[1]):
            queries = order[span]
            shortlists[queries, :k] = rerank(self._rows, queries, candidates_in(shortlists[queries]), k)[:, :k]
        return shortlists


def choose_projection(rows: Matrix, rng: np.random.Generator) -> Step | None:
    """The fewest principal components that hold KEPT_SHARE of the gaps between near rows; None if that is many."""
    if rows.shape[1] < FEWEST_COLUMNS or rows.size < FEWEST_VALUES or len(rows) < 2 * SAMPLE_ROWS:
        return None
    sample = rng.permutation(rows[np.sort(rng.choice(len(rows), SAMPLE_ROWS, replace=False))])
    sample = sample[ordinary_rows(sample)]
    mean = sample.mean(axis=0)
    sample -= mean
    gaps = _gaps_to_nearest(sample)
    if not len(gaps):
        return None
    most = min(WIDEST, rows.shape[1] // LEAST_REDUCTION // WIDTH_STEP * WIDTH_STEP)
    axes = top_components(sample[JUDGES:], np.zeros_like(mean), most, rounds=1)[1].astype(np.float32)
    # shares[j]: how much of a typical gap's squared length the first j + 1 components hold
    shares = np.median(np.cumsum(np.square(gaps @ axes), axis=1) / np.vecdot(gaps, gaps)[:, None], axis=0)
    if shares[-1] < KEPT_SHARE:
        return None
    width = (np.argmax(shares >= KEPT_SHARE) // WIDTH_STEP + 1) * WIDTH_STEP
    axes = axes[:, :width].copy()
    return partial(_project, axes, mean @ axes)


def _gaps_to_nearest(sample: np.ndarray) -> np.ndarray:
    """The vector from each judge to the nearest other sampled row, unless that is a copy."""
    ranks = np.vecdot(sample, sample) - 2 * sample[:JUDGES] @ sample.T
    np.fill_diagonal(ranks, np.inf)
    gaps = sample[:JUDGES] - sample[ranks.argmin(axis=1)]
    return gaps[np.vecdot(gaps, gaps) > 1e-30]


def _project(axes: np.ndarray, offset: np.ndarray, block: np.ndarray) -> np.ndarray:
    return block @ axes - offset
