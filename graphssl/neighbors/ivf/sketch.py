"""A projection of wide rows that keeps most of what tells near rows apart, so that the scan has less to do."""

import numpy as np

from graphssl.features.outliers import ordinary_rows
from graphssl.features.spectrum import top_components
from graphssl.runtime.rows import Matrix, Step

FEWEST_COLUMNS, FEWEST_VALUES = 256, 2**23
WIDEST, WIDTH_STEP = 256, 32
SAMPLE_ROWS, PAIRS = 2048, 128
KEPT_SHARE = 0.8


def choose_sketch(rows: Matrix, rng: np.random.Generator) -> Step | None:
    """The fewest principal components that hold KEPT_SHARE of the gaps between near rows; None if that is many."""
    if rows.shape[1] < FEWEST_COLUMNS or rows.size < FEWEST_VALUES or len(rows) < 2 * SAMPLE_ROWS:
        return None
    sample = rng.permutation(rows[np.sort(rng.choice(len(rows), SAMPLE_ROWS, replace=False))])
    sample = sample[ordinary_rows(sample)]
    mean = sample.mean(axis=0)
    sample -= mean
    ranks = np.vecdot(sample, sample) - 2 * sample[:PAIRS] @ sample.T
    np.fill_diagonal(ranks, np.inf)
    gaps = sample[:PAIRS] - sample[ranks.argmin(axis=1)]
    gaps = gaps[np.vecdot(gaps, gaps) > 1e-30]
    if not len(gaps):
        return None
    most = min(WIDEST, rows.shape[1] // 3 // WIDTH_STEP * WIDTH_STEP)
    axes = top_components(sample[PAIRS:], 0 * mean, most, rounds=1)[1].astype(np.float32)
    shares = np.median(np.cumsum(np.square(gaps @ axes), axis=1) / np.vecdot(gaps, gaps)[:, None], axis=0)
    if shares[-1] < KEPT_SHARE:
        return None
    axes = axes[:, : (np.argmax(shares >= KEPT_SHARE) // WIDTH_STEP + 1) * WIDTH_STEP].copy()
    offset = mean @ axes
    return lambda block: block @ axes - offset
