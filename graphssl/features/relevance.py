"""Tells, without labels, which columns and blocks may bear on the classes.

Columns that depend on the classes depend on each other through them. So a column that is independent of all the
others is probably noise, and so is a text or an embedding that shows no structure even within itself.
"""

import numpy as np
import scipy.sparse as sp

from graphssl.features.outliers import ordinary_rows
from graphssl.features.ramps import ramp, ramps
from graphssl.features.spectrum import column_means, top_components, total_variance
from graphssl.runtime.rows import Matrix, sample_rows

BINS = 4  # of a number; enough to see a dependence that is not monotone, such as a ring
MOST_PARTNERS = 64  # that each variable is tested against, so that the cost is linear in the columns
SOFTENING = 0.5  # added to each expected count, so that one coincidence of rare values proves nothing
TWO_GROUPS = (0.79, 0.85)  # variance between the two sides of the best cut: 0.64 if normal, 0.75 if uniform
DENSE_STRUCTURE = (1.1, 1.3)  # the leading variance over the largest that noise gives
SPARSE_STRUCTURE = (1.02, 1.12)  # the same for terms: random words gave up to 1.01, and 200 real texts 1.14 or more
LEADING = 8  # components that stand for a block


def quantile_codes(values: np.ndarray) -> np.ndarray:
    """(n, m) bins of about equal counts, numbered from 0. A value that most rows have gets a bin to itself."""
    ordered = np.sort(values, axis=0)
    cuts = ordered[np.arange(1, BINS) * len(values) // BINS]
    # Counting a tie both ways keeps the rare value of a 0/1 column apart, whether it is the 0 or the 1.
    is_common = (ordered == cuts[:, None]).mean(axis=1) > 1 / BINS
    codes = np.zeros(values.shape, np.intp)
    for cut, is_tied in zip(cuts, is_common, strict=True):
        codes += values > cut
        codes += (values >= cut) & is_tied
    return codes


def dependence(codes: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """How far each variable's strongest dependence on another owner's exceeds chance, in standard deviations.

    Each pair gets Pearson's χ² for its contingency table, made normal by Wilson and Hilferty's cube root, and a test
    for a trend, which needs fewer rows. The largest of m such scores is about √(2 ln m) by chance, which is taken off.

    Args:
        codes: (n, m) small whole numbers.
        owners: (m,) the column or block that each variable comes from.
    """
    rows, count = codes.shape
    partners = sample_rows(np.arange(count), MOST_PARTNERS)
    members, starts = _indicators(codes)
    partner_members, partner_starts = (members, starts) if len(partners) == count else _indicators(codes[:, partners])
    shares = members.mean(axis=0, dtype=float)
    partner_shares = partner_members.mean(axis=0, dtype=float)
    expected = rows * np.outer(shares, partner_shares)
    observed = members.T @ partner_members

    def by_pair(cells: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.add.reduceat(cells, starts), partner_starts, axis=1)

    chi_square = by_pair((observed - expected) ** 2 / (expected + SOFTENING))
    freedom = by_pair(expected * np.outer(1 - shares, 1 - partner_shares) / (expected + SOFTENING))
    freedom = np.maximum(freedom, 1)
    variance = 2 / (9 * freedom)
    scores = (np.cbrt(chi_square / freedom) - 1 + variance) / np.sqrt(variance)
    scores = np.maximum(scores, _trend_scores(codes, partners))
    scores[owners[:, None] == owners[partners]] = 0
    return np.asarray(scores.max(axis=1) - np.sqrt(2 * np.log(len(partners))))


def _trend_scores(codes: np.ndarray, partners: np.ndarray) -> np.ndarray:
    """|correlation| · √n of the codes, less a half for being a second try and two-sided."""
    offsets = (codes - codes.mean(axis=0)).astype(np.float32)
    # Where one value has most of the rows, a few coincidences would pass for a trend.
    is_spread = np.count_nonzero(codes == np.median(codes, axis=0), axis=0) < 0.6 * len(codes)
    directions = offsets * is_spread / np.maximum(np.linalg.norm(offsets, axis=0), 1)
    return np.asarray(np.abs(directions.T @ directions[:, partners]) * np.sqrt(len(codes)) - 0.5)


def two_groups(values: np.ndarray) -> np.ndarray:
    """From 0 to 1, how clearly each continuous column falls into two clusters by itself."""
    ordered = np.sort(values, axis=0)
    rows = len(ordered)
    offsets = ordered - ordered.mean(axis=0)
    below = np.arange(1, rows)
    between = np.cumsum(offsets, axis=0)[:-1] ** 2 / (below * (rows - below))[:, None]
    tenth = max(1, rows // 10)
    best = between[tenth:-tenth].max(axis=0, initial=0)  # a few outliers are not a cluster
    is_continuous = (ordered[tenth:] > ordered[:-tenth]).all(axis=0)  # no one value has a tenth of the rows
    return np.asarray(is_continuous * ramps(best / np.maximum(offsets.var(axis=0), 1e-300), TWO_GROUPS))


def inner_structure(scaled: Matrix) -> float:
    """From 0 to 1, how clearly the columns of one block depend on each other."""
    if sp.issparse(scaled):
        return _sparse_structure(scaled)
    scaled = scaled[ordinary_rows(scaled)]
    rows, columns = scaled.shape
    noise_edge = total_variance(scaled) / columns * (1 + np.sqrt(columns / rows)) ** 2  # Marchenko and Pastur's
    return ramp(_leading_variances(scaled)[0] / noise_edge, DENSE_STRUCTURE) if noise_edge else 0.0


def _sparse_structure(terms: sp.csr_matrix) -> float:
    """Random signs keep the length of every row and column, but undo whatever terms have to do with each other."""
    signed = terms.copy()
    signed.data *= np.random.default_rng(0).choice([-1, 1], terms.nnz)
    found = np.cumsum(_leading_variances(terms))
    by_chance = np.cumsum(_leading_variances(signed))
    shared = min(len(found), len(by_chance))
    return ramp((found[:shared] / by_chance[:shared]).max(), SPARSE_STRUCTURE) if by_chance[0] else 0.0


def _leading_variances(scaled: Matrix) -> np.ndarray:
    return top_components(scaled, column_means(scaled), 2 * LEADING, rounds=5)[0][:LEADING]


def _indicators(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A 0/1 column for each value that occurs of each variable, and where each variable's columns start."""
    sizes = codes.max(axis=0) + 1
    starts = np.cumsum(sizes) - sizes
    is_present = np.bincount((codes + starts).ravel(), minlength=sizes.sum()) > 0
    places: np.ndarray = np.cumsum(is_present) - is_present
    members = np.zeros((len(codes), is_present.sum()), np.float32)
    np.put_along_axis(members, places[codes + starts], 1, axis=1)
    return members, places[starts]
