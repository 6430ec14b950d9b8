"""Tells what kind of data some number columns are: a table, pixels, word counts, or coordinates in one unit.

The answer is a share for each kind. Each share is a ramp in a statistic of the columns, so that data which differ a
little are prepared in ways that differ a little. benchmarks/robustness.py walks across every ramp.
"""

from dataclasses import dataclass

import numpy as np

from graphssl.features.profile import PROFILE_ROWS, Profile
from graphssl.features.ramps import ramp, ratio_ramp
from graphssl.features.steps import select_columns
from graphssl.runtime.rows import Matrix, sample_rows

WIDE = (32, 56)  # varying columns, over which noise becomes worth projecting away; 8 × 8 pictures have about 60
SPARSE = (0.16, 0.08)  # the share of cells filled: handwriting fills a quarter, and texts a few hundredths
ZEROS = (0.005, 0.02)  # the share of cells that are zero, as a dark pixel or a count is and a measurement is not
UNSIGNED = (0.75, 0.9)  # the share of columns without negative values; a few strangers must not change the kind
FEW = 5  # columns that may stand out from a wide matrix without making it a table
FEW_SHARE = 0.02  # or this share of them, if that is more
LOUD_GAP = 2.0  # times the spread of the next column; neighbours in a spectrum or a picture differ by far less
LOUD_RATIO = 3.0  # times the spread of the first column beyond the FEW
FOREIGN_RATIO = 10.0  # the same, beyond which not even the commonest word lies

# Ratios of ranges, over which columns cease to share a unit.
NARROW_MIXED = (2.0, 6.0)  # the widest to the narrowest, of a few columns
WIDE_MIXED = (6.0, 16.0)  # the widest but FEW to the median; within heartbeats and spectra it reaches 5
WIDE_SCATTERED = (4.5, 8.0)  # the ninth decile to the first; within signals it reaches 4
COUNTS_SCATTERED = (100.0, 1000.0)  # the same, beyond what even counts reach
CLUSTER_GAP = (0.1, 0.2)  # of a column's range; whole numbers with ten values leave gaps of a tenth
FLAGS = (0.3, 0.6)  # the share of 0/1 columns, over which the others are a table's numbers beside its categories


@dataclass(frozen=True)
class Shares:
    """How far, from 0 to 1, some columns are of each kind. What the last three leave is "in one unit".

    Attributes:
        wide: Numerous enough that no single one matters much. The other shares presume that they are.
        table: In mixed units.
        pixels: Pixels or dense counts.
        terms: Sparse counts or weights, as of words.
    """

    wide: float = 0.0
    table: float = 0.0
    pixels: float = 0.0
    terms: float = 0.0

    @property
    def by_column(self) -> float:
        """How far each column is a fact of its own, which may be weighed apart from the others."""
        return 1 - self.wide * (1 - self.table)


def measure_shares(profile: Profile) -> Shares:
    if len(profile) <= WIDE[0]:
        return Shares()
    sparse = ramp(profile.filled.mean(), SPARSE)
    table = max(_numbers_beside_flags(profile), (1 - sparse) * _mixed_ranges(profile))
    # A table's categories take many columns, but are no reason to treat its numbers as a signal.
    wide = ramp(len(profile) - table * profile.is_flag.sum(), WIDE)
    terms = (1 - table) * sparse
    return Shares(wide, table, pixels=(1 - table - terms) * _counted_from_zero(profile), terms=terms)


def narrow_table_share(sample: np.ndarray) -> float:
    """How far a few columns are in mixed units, such that some would drown the rest."""
    ordered = np.sort(sample_rows(sample, PROFILE_ROWS), axis=0)
    ordered = ordered[:, ordered[-1] > ordered[0]]
    rows, columns = ordered.shape
    if columns < 2:
        return 0.0
    ranges = ordered[-1] - ordered[0]
    # A column that separates clusters has a wide range, but inside them it is as tight as the others.
    window = max(1, rows // 10)
    local = np.median(ordered[window:] - ordered[:-window], axis=0)
    ratio = ranges.max() / ranges.min()
    if local.min() > 0:
        # Several clusters share a column's rows, which spaces those out a few times; so a plain gap earns that back.
        allowance = 4 ** ramp(_widest_gap(ordered[:, local.argmax()]), CLUSTER_GAP)
        ratio = min(ratio, 2 * local.max() / local.min() / allowance)
    # Shapes in a plane or in space are often long and thin, and a handful of rows says little of any range.
    slack = max(1, (6 / columns) ** 2) * max(1, (12 / rows) ** 2)
    return ratio_ramp(ratio / slack, NARROW_MIXED)


def find_loud_columns(sample: Matrix, profile: Profile) -> np.ndarray:
    """A mask over the profile of the few columns that would drown a wide rest, such as an age beside TF-IDF."""
    is_loud = np.zeros(len(profile), bool)
    if len(profile) <= WIDE[0] + 1:
        return is_loud
    # Pixels and terms are not centred, so there a column's distance from zero counts too.
    is_uncentred = max(_counted_from_zero(profile), ramp(profile.filled.mean(), SPARSE)) > 0
    sizes = np.hypot(profile.deviations, profile.means) if is_uncentred else profile.deviations
    reaches = np.maximum(profile.ranges, np.abs(profile.means)) if is_uncentred else profile.ranges
    order = np.argsort(-sizes, kind="stable")
    leading = sizes[order[: max(FEW, int(FEW_SHARE * len(profile))) + 1]]
    gaps = np.flatnonzero(leading[:-1] > LOUD_GAP * leading[1:])
    is_loud[order[: gaps.max(initial=-1) + 1]] = True
    is_loud |= sizes > LOUD_RATIO * leading[FEW]
    is_loud &= reaches > LOUD_GAP * np.median(reaches)
    if is_loud.any() and is_uncentred:
        is_native = _are_counts_like_the_rest(sample_rows(sample, PROFILE_ROWS), profile, is_loud)
        is_loud[is_loud] = ~is_native | (sizes[is_loud] > FOREIGN_RATIO * leading[FEW])
    is_signed = profile.lowest < 0
    if _counted_from_zero(profile) and is_signed.sum() <= FEW:  # they are not pixels, and their roots would be loud
        is_loud |= is_signed
    is_rest_a_table = measure_shares(profile.take(~is_loud)).by_column > 0.5
    return is_loud & (not is_rest_a_table)


def holds_counts(profile: Profile) -> bool:
    return bool(profile.is_whole.sum() >= UNSIGNED[1] * len(profile))


def _widest_gap(ordered: np.ndarray) -> float:
    """The longest empty stretch between a sorted column's first and last deciles, as a share of their distance."""
    tenth = len(ordered) // 10
    inner = ordered[tenth : len(ordered) - tenth]
    return float(np.diff(inner).max() / (inner[-1] - inner[0]))


def _are_counts_like_the_rest(sample: Matrix, profile: Profile, is_loud: np.ndarray) -> np.ndarray:
    """For each loud column, whether it is only a bursty word or gene, or a common one, which grows with its row."""
    loud = profile.take(is_loud)
    rest = profile.take(~is_loud)
    if not holds_counts(rest):
        return np.zeros(len(loud), bool)
    totals = np.asarray(select_columns(sample, rest.columns).sum(axis=1, dtype=float)).ravel()
    offsets = totals - totals.mean()
    covariances = select_columns(sample, loud.columns).T @ offsets / len(offsets)
    is_growing = covariances > 0.3 * loud.deviations * totals.std()  # a correlation far beyond chance
    is_bursty = (loud.filled < 0.5) & (rest.filled.mean() < SPARSE[0])
    return np.asarray(loud.is_whole & (loud.lowest >= 0) & (is_growing | is_bursty))


def _counted_from_zero(profile: Profile) -> float:
    is_unsigned = profile.lowest >= 0
    return ramp(1 - profile.filled.mean(), ZEROS) * ramp(is_unsigned.mean(), UNSIGNED)


def _mixed_ranges(profile: Profile) -> float:
    ranges = profile.ranges
    widest = np.argsort(-ranges)[: FEW + 1]
    low, median, high = np.quantile(ranges, [0.1, 0.5, 0.9])
    # Counts differ as widely as units do, but even the largest of them are often zero.
    counts = ramp(1 - np.median(profile.filled[widest]), (0.02, 0.08)) * ramp((profile.lowest >= 0).mean(), UNSIGNED)
    # So do principal components, but they are centred, as a table's columns are not.
    off_centre = ramp(np.median(np.abs(profile.means) / profile.deviations), (0.1, 0.2))
    scattered = off_centre * ratio_ramp(high / low, WIDE_SCATTERED)
    unless_counts = max(ratio_ramp(ranges[widest[-1]] / median, WIDE_MIXED), scattered)
    return max((1 - counts) * unless_counts, ratio_ramp(high / low, COUNTS_SCATTERED))


def _numbers_beside_flags(profile: Profile) -> float:
    """Among words, too, most columns are 0/1; but there the others are nearly as empty."""
    numbers = profile.take(~profile.is_flag)
    if not len(numbers):
        return 0.0
    are_full = ramp((numbers.filled > 0.5).mean(), FLAGS)
    are_enough = ramp(len(numbers) / len(profile), (FEW_SHARE / 2, FEW_SHARE))
    return ramp(profile.is_flag.mean(), FLAGS) * are_full * are_enough
