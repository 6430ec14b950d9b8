"""The origin and the unit in which Euclidean rows are cast to float32.

Raw features may lie far from the origin, or be so large or small that their squares leave float32's range. So the
search works on (x - origin) / unit, which changes no neighbour.
"""

from typing import NamedTuple

import numpy as np

from graphssl.runtime.rows import Matrix, sample_rows
from graphssl.runtime.tensors import Block, as_float32, beside, dtype_of, namespace

# The sample that the units are read from: about SAMPLE_VALUES values, within these many rows.
SAMPLE_VALUES = 2**14
FEWEST_SAMPLE_ROWS = 33
MOST_SAMPLE_ROWS = 256
MAGNITUDE_SAMPLE = 4096  # values; a power of two near their median needs no more

MAX_GRID_STEPS = 2**17  # beyond this, float32's rounding error nears GRID_TOLERANCE
GRID_TOLERANCE = 0.01  # in steps: how far from a grid point a value may lie
RELATIVE_ROUNDING = 2e-7  # a few float32 roundings, of 6e-8 each
# Rows are searched as they are if their middle is within 4 typical offsets of the origin, and if their unit is within
# a factor of SAFE_UNIT of 1.
NEAR_ORIGIN = 4**2
SAFE_UNIT = 1e6


class Units(NamedTuple):
    origin: np.ndarray  # (d,)
    unit: float
    snaps: bool = False  # whether values are rounded to the grid that they were meant to lie on

    def convert(self, block: Block) -> Block:
        """(block - origin) / unit, in float32.

        With `snaps`, values within their own rounding error of a whole number become whole. Data on a grid
        then has the same ties, and so the same neighbours, in whatever unit it came.
        """
        xp = namespace(block)
        dtype = dtype_of(block)
        if dtype.kind != "f" and dtype.itemsize <= 2:  # float32 holds such integers exactly
            values = xp.asarray(block, dtype=xp.float32, copy=True)
            values -= beside(values, self.origin.astype(np.float32))
        else:
            values = xp.asarray(block, dtype=xp.float64, copy=True)
            values -= beside(values, self.origin)
        if self.unit != 1:
            values /= self.unit
        if self.snaps:
            nearest = xp.round(values)
            slack = RELATIVE_ROUNDING * (float(abs(values).max()) + np.abs(self.origin).max() / self.unit)
            values = xp.where(abs(values - nearest) <= min(slack, GRID_TOLERANCE), nearest, values)
        with np.errstate(over="ignore"):
            return as_float32(values)


def choose_units(features: Matrix) -> tuple[Units, bool]:
    """The units for dense features, and whether converting would gain nothing over the values as they are."""
    sample_size = min(MOST_SAMPLE_ROWS, max(FEWEST_SAMPLE_ROWS, SAMPLE_VALUES // features.shape[1]))
    sample = np.sort(np.asarray(sample_rows(features, sample_size), float), axis=0)
    origin = sample[len(sample) // 2]  # each column's median, which lies on its grid
    offsets = sample - origin
    step = _grid_step(sample)
    unit = step or _power_of_two_near(offsets)
    is_near_origin = origin @ origin <= NEAR_ORIGIN * np.square(offsets).sum(axis=1).mean()
    is_power_of_two = np.frexp(unit)[0] == 0.5
    is_needless = bool(is_near_origin and is_power_of_two and 1 / SAFE_UNIT < unit < SAFE_UNIT)
    return Units(origin, unit, snaps=step is not None and features.dtype.kind == "f"), is_needless


def sparse_unit(values: np.ndarray) -> float:
    """The unit for a sparse matrix's stored values. Its origin stays at zero, or it would be dense."""
    sample = np.sort(np.append(sample_rows(values, MAGNITUDE_SAMPLE), 0))
    return _grid_step(sample[:, None]) or _power_of_two_near(values)


def _grid_step(ordered: np.ndarray) -> float | None:
    """The spacing of the grid that every sorted column lies on (counts, pixels, fixed decimals), if there is one."""
    gaps = np.diff(ordered, axis=0)
    offsets = ordered - ordered[0]
    span = offsets.max()
    smallest = gaps.min(where=gaps > 0, initial=np.inf)
    if not 0 < span < MAX_GRID_STEPS * smallest:
        return None
    step = float(span / np.rint(span / smallest))  # the whole span has the smaller relative error
    steps = offsets / step
    return step if np.abs(steps - np.rint(steps)).max() < GRID_TOLERANCE else None


def _power_of_two_near(offsets: np.ndarray) -> float:
    """A power of two near the typical offset; dividing by it loses nothing."""
    sizes = np.abs(sample_rows(offsets.ravel(), MAGNITUDE_SAMPLE))
    if not sizes.any():
        return 1.0
    exponent = np.frexp(np.median(sizes[sizes > 0]))[1]
    return float(2.0**exponent)
