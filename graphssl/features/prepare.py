"""`features="auto"`: tells kinds of data apart by their statistics, and prepares each as it needs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.errors import check_choice
from graphssl.features.spectrum import fit_denoising
from graphssl.runtime.rows import Matrix, map_rows, sample_rows, whole
from graphssl.runtime.tensors import as_float32, beside, namespace, to_host

SAMPLE_ROWS = 4096
FEWEST_ROWS = 20
WIDE = 48  # columns from which noise is worth projecting away
SPARSE_SHARE = 0.1
ONE_UNIT = 8  # columns whose spreads lie within this factor are taken to share a unit
FLAG_WEIGHT = 0.3
LIFT = 0.4


@dataclass
class Preparation:
    """What is done to the features, in the order of the fields; new rows get the same.

    Attributes:
        centre, scale, gain: Each column becomes gain × asinh((x - centre) / scale).
        damping: "sqrt" or "log" of each value's size.
        weights: A factor per column, after which each row gets length 1.
        projection, offset: The rows become rows[:, used] @ projection - offset.
        lift: A last column of this value is added, and each row gets length 1. That compares directions, as
            cosine does, but still tells apart rows near the centre.
    """

    metric: str
    description: str = "as given"
    centre: np.ndarray | None = None
    scale: np.ndarray | None = None
    gain: np.ndarray | None = None
    damping: str | None = None
    used: np.ndarray | None = None
    weights: np.ndarray | None = None
    projection: np.ndarray | None = None
    offset: np.ndarray | None = None
    lift: float = 0.0

    def apply(self, features: Matrix) -> Matrix:
        if self.projection is not None:
            return map_rows(features, self._projected)
        if self.used is not None:
            return self.rescaled(whole(features))
        return features if self.description == Preparation.description else map_rows(features, self.rescaled)

    def _projected(self, block: Matrix) -> Matrix:
        rows = self.rescaled(block)
        rows = rows @ beside(rows, self.projection) - beside(rows, self.offset)
        if not self.lift:
            return as_float32(rows)
        xp = namespace(rows)
        return as_float32(_unit_rows(xp.concatenate([rows, xp.full_like(rows[:, :1], self.lift)], axis=1)))

    def rescaled(self, block: Matrix) -> Matrix:
        """The steps before the projection, which lose nothing."""
        if self.used is not None:
            rows = _take_columns(sp.csr_matrix(to_host(block)), self.used)
            rows.data = self._damped(rows.data) * self.weights[rows.indices]  # type: ignore[index]
            return _unit_rows(rows)
        if self.description == Preparation.description:
            return block
        rows, xp = block.toarray() if sp.issparse(block) else block, namespace(block)
        if self.damping:
            return _unit_rows(self._damped(rows))
        rows = (rows - beside(rows, self.centre)) / beside(rows, self.scale)
        return as_float32(
            xp.clip(rows, -1e15, 1e15) if self.gain is None else xp.arcsinh(rows) * beside(rows, self.gain)
        )

    def _damped(self, values: Any) -> Any:
        if not self.damping or not len(values):
            return values
        xp, values = namespace(values), as_float32(values)
        damp = xp.sqrt if self.damping == "sqrt" else xp.log1p
        return damp(values) if values.min() >= 0 else xp.copysign(damp(abs(values)), values)


def choose_preparation(features: Matrix, mode: str, metric: str | None) -> Preparation:
    """A named metric refers to the features as they are, so it turns the preparation off."""
    check_choice("features", mode, ("auto", "raw"))
    if mode == "raw" or metric is not None or features.shape[0] < FEWEST_ROWS:
        return Preparation(metric or "euclidean")
    sample, columns = sample_rows(features, SAMPLE_ROWS), features.shape[1]
    filled = (sample.count_nonzero() if sp.issparse(sample) else np.count_nonzero(sample)) / sample.shape[0]
    if columns >= WIDE and 0 < filled < SPARSE_SHARE * columns and not _has_mixed_units(sample):
        sample = sp.csr_matrix(sample_rows(features, 5 * SAMPLE_ROWS))
        plan = _for_text(sample)
    else:
        sample = sample.toarray() if sp.issparse(sample) else sample
        plan = _for_table(sample.astype(float)) if _has_mixed_units(sample) else _for_signal(sample)
    if columns >= WIDE and (found := fit_denoising(plan.rescaled(sample), 1.0)):
        plan.projection, plan.offset, plan.lift = found.axes, found.offset, found.lift
        plan.description += f"; denoised to {plan.projection.shape[1]} components"
    return plan


def _has_mixed_units(sample: Matrix) -> bool:
    """Whether some columns would drown out the rest."""
    sample = sample_rows(sample, 1024)
    if sp.issparse(sample):
        sample = abs(_take_columns(sp.csr_matrix(sample), np.unique(sample.indices)))
        # Word counts vary as much, so only columns that are filled throughout count.
        ranges, is_full = sample.max(axis=0).toarray().ravel(), sample.getnnz(axis=0) > 0.95 * sample.shape[0]
        return bool(ranges[is_full].max(initial=0) > 10 * ONE_UNIT * np.median(ranges))
    ranges = sample.max(axis=0).astype(float) - sample.min(axis=0)
    if not ranges.any():
        return False
    if sample.shape[1] >= WIDE:
        is_counts = sample.min() >= 0 and (sample == 0).mean(axis=0)[ranges.argmax()] > 0.05
        return bool(ranges.max() > 2 * ONE_UNIT * np.median(ranges[ranges > 0]) and not is_counts)
    ordered = np.sort(sample[:, ranges > 0].astype(float), axis=0)
    # A column that separates clusters has a wide range, but inside them it is as tight as the others.
    window = max(1, len(ordered) // 10)
    local = np.median(ordered[window:] - ordered[:-window], axis=0)
    ranges, limit = ranges[ranges > 0], ONE_UNIT ** (2 if sample.shape[1] <= 3 else 1)
    return bool(ranges.max() > limit * ranges.min() and local.max() > limit / 2 * local.min())


def _for_table(sample: np.ndarray) -> Preparation:
    low, centre, high = np.percentile(sample, [10, 50, 90], axis=0)
    smallest, largest = sample.min(axis=0), sample.max(axis=0)
    scale = np.where(
        high > low, high - low, np.where(largest > smallest, largest - smallest, np.maximum(abs(centre), 1))
    )
    is_flag = ((sample == smallest) | (sample == largest)).all(axis=0)
    description = "a table in mixed units: columns scaled, outliers damped"
    return Preparation("euclidean", description, centre, scale, np.where(is_flag, FLAG_WEIGHT, 1))


def _for_signal(sample: np.ndarray) -> Preparation:
    if sample.shape[1] < WIDE:
        return Preparation("euclidean")
    if sample.min() == 0 and (sample == 0).mean() > 0.02:
        return Preparation("euclidean", "pixels or counts: square roots, rows of unit length", damping="sqrt")
    few = sample_rows(sample, 256).astype(np.result_type(sample, np.float32), copy=False)
    centre = np.sort(few.T.copy())[:, len(few) // 2].copy()  # contiguous rows sort faster
    scale = np.quantile(np.abs(few - centre).mean(axis=1, dtype=float), 0.9) or 1.0
    return Preparation("euclidean", "embeddings or measurements in one unit", centre, np.array(scale, centre.dtype))


def _for_text(sample: sp.csr_matrix) -> Preparation:
    used, documents = np.unique(sample.indices[sample.data != 0], return_counts=True)
    if (sample.data % 1 if sample.dtype.kind == "f" else np.zeros(1)).any():
        weights = np.full(len(used), 1 / np.abs(sample.data).max())
        return Preparation("euclidean", "sparse weights: rows of unit length", used=used, weights=weights)
    weights = np.log((2 + sample.shape[0]) / (1 + documents))
    return Preparation("euclidean", "sparse counts: TF-IDF", damping="log", used=used, weights=weights)


def _take_columns(matrix: sp.csr_matrix, columns: np.ndarray) -> sp.csr_matrix:
    """`matrix[:, columns]` for sorted columns, without memory for each of the others."""
    places = np.minimum(np.searchsorted(columns, matrix.indices), len(columns) - 1)
    values = np.where(columns[places] == matrix.indices, matrix.data, 0).astype(np.float32)
    taken = sp.csr_matrix((values, places, matrix.indptr.copy()), shape=(matrix.shape[0], len(columns)))
    taken.eliminate_zeros()
    return taken


def _unit_rows(rows: Matrix) -> Matrix:
    """Scales in place."""
    if sp.issparse(rows):
        rows.data /= np.repeat(np.maximum(np.sqrt(rows.power(2).sum(axis=1).A1), 1e-300), np.diff(rows.indptr))
        return rows.astype(np.float32)
    xp = namespace(rows)
    rows *= 1 / xp.sqrt(xp.linalg.vecdot(rows, rows)).clip(1e-30)[:, None]
    return rows
