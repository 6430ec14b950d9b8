"""Features in the form that the searches work on."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError, check_choice
from graphssl.runtime.rows import Matrix, Streamed, collect, map_rows, sample_rows
from graphssl.runtime.tensors import as_float32, beside, is_tensor, namespace

FAST_METRICS = ("euclidean", "cosine")
# Those that pynndescent and scikit-learn define alike.
BOOLEAN_METRICS = ("jaccard", "dice", "rogerstanimoto", "sokalsneath", "yule")
OTHER_METRICS = ("manhattan", "chebyshev", "correlation", "canberra", "braycurtis", "hamming", "haversine")
METRICS = (*FAST_METRICS, *OTHER_METRICS, *BOOLEAN_METRICS, "precomputed")

DENSE_ENOUGH = 0.15
MAX_GRID_STEPS = 2**17
# Under cosine, an all-zero row is parked here: farther from every unit vector than any other unit vector.
VOID = 4.0


def read_only(rows: Matrix) -> np.ndarray:
    """Kernels get rows in this one form, so that each compiles once."""
    view = np.ascontiguousarray(rows).view()
    view.flags.writeable = False
    return view


@dataclass
class Space:
    """Rows to search, and the way back to the caller's distances.

    For Euclidean and cosine, `rows` are float32 and searches rank by squared Euclidean distance between
    them (`ranks`). For any other metric the rank is the distance itself.
    """

    rows: Matrix
    metric: str
    origin: np.ndarray | None = None
    unit: float = 1.0
    void: np.ndarray = field(default_factory=lambda: np.empty(0, np.intp))  # rows with no distance to any

    def __post_init__(self) -> None:
        if isinstance(self.rows, np.ndarray) and self.metric in FAST_METRICS:
            self.rows = read_only(self.rows)

    def __len__(self) -> int:
        return int(self.rows.shape[0])

    def take(self, rows: np.ndarray) -> "Space":
        return Space(self.rows[rows], self.metric, self.origin, self.unit, np.flatnonzero(np.isin(rows, self.void)))

    def embed(self, features: Matrix) -> "Space":
        """New rows, as queries for this space."""
        if self.metric not in FAST_METRICS:
            return Space(features, self.metric)
        if self.is_sparse:
            return _sparse_space(sp.csr_matrix(features), self.metric, self.unit)
        features = features.toarray() if sp.issparse(features) else features
        if self.metric == "cosine":
            return _cosine_space(features)
        origin = np.zeros(features.shape[1]) if self.origin is None else self.origin
        # Clipped so that even a wild row has a finite distance.
        features = features.astype(np.result_type(features, np.float32), copy=False)
        rows = collect(features, partial(_to_units, origin, self.unit, False)).clip(-1e15, 1e15)
        return Space(rows, self.metric, origin, self.unit)

    def subset(self, rows: np.ndarray) -> "Space":
        """Those rows as a space of their own; `take` gives them as queries for this one."""
        part = self.take(rows)
        return Space(part.rows[:, rows], self.metric) if self.metric == "precomputed" else part

    @property
    def is_sparse(self) -> bool:
        return bool(sp.issparse(self.rows))

    @cached_property
    def squared_norms(self) -> np.ndarray:
        if self.is_sparse:
            return np.asarray(self.rows.power(2, float).sum(axis=1)).ravel()
        return collect(self.rows, _squared_norms)

    def to_rank(self, distance: float) -> float:
        if self.metric == "euclidean":
            return (float(distance) / self.unit) ** 2
        return float(distance) * (2 if self.metric == "cosine" else 1)

    def to_distances(self, ranks: np.ndarray) -> np.ndarray:
        if self.metric == "euclidean":
            return np.sqrt(ranks) * np.float32(self.unit)
        return ranks / np.float32(2 if self.metric == "cosine" else 1)


def make_space(features: Matrix, metric: str) -> Space:
    check_choice("metric", metric, METRICS)
    if metric == "precomputed":
        return _precomputed_space(features)
    if metric not in FAST_METRICS:
        if metric == "haversine" and features.shape[1] != 2:
            raise InputError("metric='haversine' needs two columns: latitude and longitude in radians.")
        return Space(features, metric)
    if sp.issparse(features):
        if features.nnz < DENSE_ENOUGH * np.prod(features.shape, dtype=float):
            return _sparse_space(features, metric)
        features = features.toarray()
    return _cosine_space(features) if metric == "cosine" else _euclidean_space(features)


def _precomputed_space(distances: Matrix) -> Space:
    if distances.shape[0] != distances.shape[1]:
        raise InputError(f"metric='precomputed' needs a square matrix of distances, not {distances.shape}.")
    if distances.min() < -1e-6 * distances.max():
        raise InputError("metric='precomputed' needs distances, but X has negative values.")
    if distances.diagonal().mean() > distances.mean():
        raise InputError(
            "metric='precomputed' needs distances, but X is largest on its diagonal, like similarities. "
            "Pass similarities as Graph.from_scipy(X)."
        )
    return Space(distances, "precomputed")


def _cosine_space(features: Matrix) -> Space:
    space = Space(map_rows(features, _directions), "cosine")
    space.void = np.flatnonzero(space.squared_norms > VOID)
    return space


def _directions(block: Any) -> Any:
    xp = namespace(block)
    values = block.double() if is_tensor(block) else np.asarray(block, float, order="C")
    norms = xp.sqrt(xp.linalg.vecdot(values, values))
    rows = as_float32(values / xp.where(norms > 0, norms, 1)[:, None])
    rows[norms == 0, 0] = VOID
    return rows


def _squared_norms(block: Any) -> Any:
    with np.errstate(over="ignore"):
        return namespace(block).linalg.vecdot(block, block)


def _sparse_space(features: sp.csr_matrix, metric: str, unit: float | None = None) -> Space:
    rows = features.astype(float)
    rows.eliminate_zeros()
    space = Space(rows, metric)
    counts = np.diff(rows.indptr)
    if metric == "cosine":
        rows.data /= np.repeat(np.sqrt(rows.power(2).sum(axis=1).A1), counts)
        space.void = np.flatnonzero(counts == 0)
    elif rows.nnz:
        space.unit = (
            unit or _grid_step(np.sort(np.append(sample_rows(rows.data, 4096), 0))[:, None]) or _round_unit(rows.data)
        )
        rows.data /= space.unit
    space.rows = rows.astype(np.float32)
    return space


def _euclidean_space(features: Matrix) -> Space:
    """Centre and scale before the cast to float32, unless the features already suit as they are."""
    sample = np.sort(np.asarray(sample_rows(features, min(256, max(33, 2**14 // features.shape[1]))), float), axis=0)
    origin = sample[len(sample) // 2]
    offsets = sample - origin
    step = _grid_step(sample)
    unit = step or _round_unit(offsets)
    near_zero = origin @ origin <= 16 * np.square(offsets).sum(axis=1).mean()
    is_native = features.dtype == np.float32 and (isinstance(features, Streamed) or features.flags.c_contiguous)
    if is_native and near_zero and 1e-6 < unit < 1e6 and np.frexp(unit)[0] == 0.5:
        space = Space(features, "euclidean")
    else:
        snap = step is not None and features.dtype.kind == "f"
        space = Space(map_rows(features, partial(_to_units, origin, unit, snap)), "euclidean", origin, unit)
    norms = space.squared_norms
    if not norms.max() < 1e36:
        raise InputError(f"Row {norms.argmax()} of X is too large beside the others to measure distances.")
    return space


def _to_units(origin: np.ndarray, unit: float, snap: bool, block: Any) -> Any:
    """Return (block - origin) / unit in float32.

    With `snap`, values within their own rounding error of a whole number become whole. Data on a grid
    then has the same ties, and so the same neighbours, in whatever unit it came.
    """
    xp, is_short = namespace(block), not is_tensor(block) and block.dtype.kind != "f" and block.itemsize <= 2
    values = xp.asarray(block, dtype=xp.float32 if is_short else xp.float64, copy=True)
    values -= beside(values, origin.astype(np.float32) if is_short else origin)
    if unit != 1:
        values /= unit
    if snap:
        nearest = xp.round(values)
        slack = 2e-7 * (float(abs(values).max()) + np.abs(origin).max() / unit)
        values = xp.where(abs(values - nearest) <= min(slack, 0.01), nearest, values)
    with np.errstate(over="ignore"):
        return as_float32(values)


def _grid_step(ordered: np.ndarray) -> float | None:
    """The spacing of the grid that every sorted column lies on (counts, pixels, fixed decimals), if there is one."""
    gaps, offsets = np.diff(ordered, axis=0), ordered - ordered[0]
    span = offsets.max()
    smallest = gaps.min(where=gaps > 0, initial=np.inf)
    if not 0 < span < MAX_GRID_STEPS * smallest:
        return None
    step = float(span / np.rint(span / smallest))
    steps = offsets / step
    return step if np.abs(steps - np.rint(steps)).max() < 0.01 else None


def _round_unit(offsets: np.ndarray) -> float:
    """A power of two near the typical offset; dividing by it loses nothing."""
    sizes = np.abs(sample_rows(offsets.ravel(), 4096))
    return float(2.0 ** np.frexp(np.median(sizes[sizes > 0]))[1]) if sizes.any() else 1.0
