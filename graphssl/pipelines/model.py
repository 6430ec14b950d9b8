"""Labels new rows from a finished propagation, without a refit."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from graphssl.confidence.decide import decide, exponentiate
from graphssl.confidence.status import DISTANT, INFERRED, UNREACHED
from graphssl.data.labels import Labels
from graphssl.data.matrix import check_features
from graphssl.data.targets import CLASSES, REGRESSION
from graphssl.errors import InputError
from graphssl.features.encoding import Column, Encoding, encode_input
from graphssl.features.prepare import Preparation
from graphssl.features.spectrum import COMPONENTS
from graphssl.graphs.connect import FAR_FOR_ONE
from graphssl.graphs.points import SCALE_NEIGHBORS, spatial
from graphssl.graphs.weights import local_kernel
from graphssl.io.archive import open_archive, save_archive
from graphssl.io.records import flatten, rebuild
from graphssl.learners.discriminant import Linear, fit_guesses
from graphssl.learners.kernels import KernelExpansion
from graphssl.methods import Auto
from graphssl.neighbors import Search
from graphssl.neighbors.exact import search_within
from graphssl.neighbors.index import Index
from graphssl.neighbors.search import unpack
from graphssl.neighbors.space import FAST_METRICS, Space, make_space
from graphssl.pipelines.prediction import Prediction, Sureness
from graphssl.pipelines.setup import Setup
from graphssl.runtime.rows import Matrix, sample_rows
from graphssl.runtime.threads import use_threads

SAME_ROW = 1e-4  # of the neighbourhood's radius


def _copy_of(features: Matrix) -> Matrix:
    return features.copy() if sp.issparse(features) else np.array(features)


@dataclass(eq=False, repr=False)
class Model:
    """Get one from `Result.to_model` or `Model.load`. It holds the fitted rows, so treat it as you do the data.

    A new row takes the weighted mean of its ten nearest fitted rows, or the values of one that it equals.
    After `auto`, a linear model of the answer joins in as far as it helps.
    After `laprls` and `lapsvm` it takes their kernel function's value instead.
    """

    task: str
    columns: int
    encoding: Encoding | None
    preparation: Preparation
    search: Search
    rows: Matrix
    radii: np.ndarray
    values: np.ndarray
    status_codes: np.ndarray
    classes: np.ndarray
    marker: Any
    expansion: KernelExpansion | None
    factor: float  # the expansion's scores become factor × score + offset
    offset: np.ndarray | None
    linear: Linear | None = None
    linear_share: float = 0.0

    @classmethod
    def fit(cls, setup: Setup, task: str, status: np.ndarray, native: tuple | None, values: np.ndarray) -> "Model":
        points, targets = setup.points, setup.targets
        if points is None or points.features is None:
            raise InputError("Labelling new rows needs the features: pass X to propagate, and the graph as graph=.")
        is_precomputed = points.search.metric == "precomputed"
        rows = sp.csr_matrix(points.features.shape) if is_precomputed else _copy_of(points.features)
        classes, marker = (targets.classes, targets.marker) if isinstance(targets, Labels) else (np.empty(0), None)
        is_na = type(marker).__name__ == "NAType"
        with use_threads(None):
            radii = points.radii
        model = cls(
            task, setup.columns, setup.encoding, points.preparation, points.search, rows, radii, values.copy(),
            status, classes, None if is_na else marker, *(native or (None, 1.0, None)),
        )  # fmt: skip
        if isinstance(setup.method, Auto) and model._is_narrow():
            with use_threads(None):
                model._add_linear()
        return model

    def _is_narrow(self) -> bool:
        return isinstance(self.rows, np.ndarray) and self.columns > 1 and self.rows.shape[1] <= COMPONENTS + 1

    def _add_linear(self) -> None:
        """Give a linear fit to the answer the share that best restores fitted rows from the others."""
        inferred = sample_rows(np.flatnonzero(self.status_codes == INFERRED), 8192)
        if len(inferred) < 100 or self.search.metric not in FAST_METRICS:
            return
        codes, tried = self.values[inferred].argmax(axis=1), sample_rows(np.arange(len(inferred)), 500)
        self.linear = fit_guesses(self.rows[inferred].astype(float), codes, len(self.classes))[0]
        rows, space = inferred[tried], make_space(self.rows, self.search.metric)
        nearby = self._mean_of(*unpack(space, search_within(space, SCALE_NEIGHBORS, rows), SCALE_NEIGHBORS))[0]
        votes, shares = self._linear_votes(self.rows[rows]), (0, 0.25, 0.5, 0.75, 1)
        right = [(((1 - share) * nearby + share * votes).argmax(axis=1) == codes[tried]).sum() for share in shares]
        self.linear_share = shares[np.argmax(right)]

    def _linear_votes(self, features: Matrix) -> np.ndarray:
        assert self.linear
        rows = features.toarray() if sp.issparse(features) else features
        return np.asarray(softmax(rows @ self.linear.slopes + self.linear.intercepts, axis=1))

    @cached_property
    def _index(self) -> Index:
        metric = self.search.metric
        space = Space(self.rows, metric) if metric == "precomputed" else make_space(self.rows, metric)
        return Index(space, SCALE_NEIGHBORS, self.search)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    def predict(self, X: Any, n_jobs: int | None = None) -> Prediction:
        """Label new rows; under `metric="precomputed"`, X holds their distances to the fitted rows."""
        with use_threads(n_jobs):
            X = self.encoding.apply(X) if self.encoding else encode_input(X, "raw")[0]
            features = check_features(X, min_rows=1)
            if features.shape[1] != self.columns:
                raise InputError(f"X has {features.shape[1]:,} columns, but the model was fitted to {self.columns:,}.")
            features = self.preparation.apply(features)
            values, status, is_fitted = self._mean_of(*self._index.query(self._index.space.embed(features)))
            if self.linear_share:
                values[~is_fitted] += self.linear_share * (self._linear_votes(features) - values)[~is_fitted]
            if self.expansion:
                scores = self.factor * self.expansion.evaluate(features) + self.offset
                values = exponentiate(scores, 1.0) if self.task == CLASSES else scores
                status[status == UNREACHED] = DISTANT
            if self.task != CLASSES:
                values[status == UNREACHED] = np.nan if self.task == REGRESSION else 0.5
                return Prediction.of_values(self.task, values.reshape(-1, *self.values.shape[1:]), status)
            codes, confidence = decide(values, status)
        labels = Labels(self.classes, codes, self.marker).decode(codes)
        return Prediction(
            labels=labels, classes=self.classes, so_far=Sureness(values, confidence), codes=codes, status_codes=status
        )

    def _mean_of(self, indices: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The neighbours' weighted mean, each row's status, and whether it equals a fitted row."""
        is_listed = indices >= 0
        distances = spatial(np.where(is_listed, distances, 0), self.search.metric)
        radii = distances.max(axis=1, keepdims=True)
        is_same = is_listed & (distances <= SAME_ROW * radii)
        weights = np.where(is_same[:, :1], is_same, local_kernel(distances, radii) * is_listed)
        weights = weights * (self.status_codes[indices] != UNREACHED).astype(float)
        totals = weights.sum(axis=1, keepdims=True)
        starts = np.arange(len(indices) + 1) * indices.shape[1]
        entries = (weights / np.where(totals > 0, totals, 1)).ravel(), np.maximum(indices, 0).ravel(), starts
        values = sp.csr_matrix(entries, shape=(len(indices), len(self.values))) @ np.nan_to_num(self.values)
        nearest = indices[:, 0]
        is_far = (distances[:, 0] > FAR_FOR_ONE * self.radii[nearest]) | (self.status_codes[nearest] == DISTANT)
        status = np.where(totals[:, 0] > 0, np.where(is_far, DISTANT, INFERRED), UNREACHED).astype(np.uint8)
        return values.reshape(len(values), -1), status, is_same[:, 0]

    def save(self, path: str | PathLike) -> None:
        """Write an .npz of plain arrays; nothing in it is pickled."""
        arrays: dict[str, np.ndarray] = {}
        save_archive(path, "model", {"model": flatten(self, "model", arrays)}, arrays)

    @classmethod
    def load(cls, path: str | PathLike) -> "Model":
        with open_archive(path, "model") as (header, arrays):
            model: Model = rebuild(
                header["model"], arrays, (cls, Encoding, Column, Preparation, Search, KernelExpansion, Linear)
            )
            return model
