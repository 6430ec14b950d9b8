"""`fit_features`: from a data set's columns to every view of them that the later stages use."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from graphssl.data.matrix import load_features
from graphssl.features.fingerprint import fingerprint
from graphssl.features.format1 import migrate_steps
from graphssl.features.outliers import ordinary_rows
from graphssl.features.preparation import Preparation
from graphssl.features.prepare import WIDE, choose_preparation
from graphssl.features.spectrum import COMPONENTS
from graphssl.features.steps import LARGEST, Centring, TermWeighting, densified
from graphssl.runtime.rows import Matrix, Step, collect, map_rows, sample_rows, whole
from graphssl.runtime.tensors import is_tensor, to_host

STREAMED_METRICS = (None, "euclidean", "cosine")  # the searches for any other need all the rows at once
COMPACT_WIDTH = COMPONENTS + 1


@dataclass(frozen=True, eq=False)
class Encoded:
    """Features as checked numbers, before the costly work: enough to tell whether the job will fit in memory."""

    matrix: Matrix


@dataclass(frozen=True, eq=False)
class Features:
    """A data set's features, prepared.

    Attributes:
        matrix: (n, d), what the search sees.
        source: (n, width), encoded but not yet scaled.
        metric: The distance between rows of `matrix`.
        preparation: Gives new rows the same treatment.
        description: What was done, for display only.
        table_share: From 0 to 1, how far these are columns in mixed units, any of which may be beside the point.
        direction_share: From 0 to 1, how far rows are compared by direction and not by position.
    """

    matrix: Matrix
    source: Matrix
    metric: str
    preparation: Preparation
    description: str
    table_share: float
    direction_share: float

    def __len__(self) -> int:
        return int(self.source.shape[0])

    @property
    def is_table(self) -> bool:
        return self.table_share > 0.5

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.source)

    def has_fingerprint(self, digest: str) -> bool:
        """Whether a graph with this fingerprint was built on these rows."""
        return digest == self.fingerprint

    @property
    def unreduced(self) -> Step:
        """Turns rows of `source` into floats, scaled and weighed but not projected."""
        is_sparse = isinstance(self.preparation.scaling, TermWeighting) or (
            sp.issparse(self.matrix) and self.matrix.nnz < 0.15 * np.prod(self.matrix.shape, dtype=float)
        )
        return partial(_unreduced, self.preparation, is_sparse)

    @cached_property
    def spreads(self) -> np.ndarray:
        """For each column of `unreduced`, the spread towards which a linear model should shrink its covariance."""
        sample = self.unreduced(sample_rows(self.source, 1024))
        if sp.issparse(sample):
            return np.ones(sample.shape[1])
        spreads = sample[ordinary_rows(sample)].std(axis=0, dtype=float)
        if not spreads.any():
            return np.ones(sample.shape[1])
        return np.asarray(np.maximum(spreads, 0.3 * np.median(spreads[spreads > 0])))

    @cached_property
    def compact(self) -> Matrix:
        """Dense float32 rows near the origin, narrow enough for a full covariance."""
        rows = self.matrix
        if sp.issparse(rows) or rows.shape[1] > COMPACT_WIDTH:
            rows = fit_features(Encoded(rows), "auto", None).matrix
        elif self.preparation.scaling is not None:
            return rows
        if sp.issparse(rows) or rows.shape[1] > COMPACT_WIDTH:  # too few rows, or all alike, to prepare
            rows = densified(whole(rows)[:, :COMPACT_WIDTH])
        sample = np.asarray(sample_rows(rows, 256), float)
        centre = np.median(sample, axis=0)
        offsets = np.abs(sample - centre)
        scale = np.median(offsets[offsets > 0]) if offsets.any() else 1.0
        return map_rows(rows, Centring(centre, np.array(max(scale, 1 / LARGEST**2))))

    @cached_property
    def blank_rows(self) -> np.ndarray:
        """Rows of which nothing is known, though the preparation gives them a place."""
        if not isinstance(self.preparation.scaling, TermWeighting):
            return np.empty(0, int)
        return np.flatnonzero(collect(self.source, _is_all_zero))


def encode_features(source: Matrix, mode: str, metric: str | None) -> Encoded:
    """The cheap first half of `fit_features`, which takes the result as its `source`."""
    return Encoded(load_features(source, may_stream=metric in STREAMED_METRICS))


def fit_features(source: Matrix | Encoded, mode: str, metric: str | None) -> Features:
    """Encode, scale, weigh and reduce a data set's features. The labels play no part.

    Args:
        source: `Dataset.features`, or what `encode_features` made of them.
        mode: "auto", or "raw" to use the numbers as they are.
        metric: A named metric refers to the features as they are, so it turns the preparation off too.
    """
    encoded = source if isinstance(source, Encoded) else encode_features(source, mode, metric)
    plan = choose_preparation(encoded.matrix, mode, metric)
    preparation = migrate_steps(vars(plan), encoded.matrix.shape[1])
    matrix = preparation.transform(encoded.matrix)
    return Features(
        matrix=matrix,
        source=encoded.matrix,
        metric=plan.metric,
        preparation=preparation,
        description=plan.description,
        table_share=float(plan.gain is not None),
        direction_share=float(matrix.shape[1] >= WIDE),
    )


def _unreduced(preparation: Preparation, is_sparse: bool, block: Matrix) -> Matrix:
    rows = preparation.scaled(block)
    if not is_sparse:
        rows = densified(rows)
    return rows if is_tensor(rows) else rows.astype(np.result_type(rows.dtype, np.float32), copy=False)


def _is_all_zero(block: Matrix) -> np.ndarray:
    return np.asarray(np.ravel((to_host(block) != 0).sum(axis=1)) == 0)
