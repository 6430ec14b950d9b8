"""Features that are spread over the workers of a Dask cluster."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import dask.array
import numpy as np

from graphssl.errors import InputError
from graphssl.runtime.memory import require_memory
from graphssl.runtime.rows.base import Consumer, Step, Streamed
from graphssl.runtime.threads import spans
from graphssl.runtime.workers import Workers

BLOCK_VALUES = 2**22
CACHE_VALUES = 2**18


class RemoteRows(Streamed):
    """Block b holds the rows `bounds[b]:bounds[b + 1]`. Workers spill blocks to disk where they lack the memory."""

    region_values = 2**23

    def __init__(self, workers: Workers, blocks: Sequence[Any], bounds: np.ndarray, like: np.ndarray) -> None:
        self.workers, self._blocks, self._bounds, self._like = workers, blocks, bounds, like
        self.shape, self.dtype = (int(bounds[-1]), like.shape[1]), like.dtype

    @classmethod
    def of(cls, features: Any, workers: Workers) -> "RemoteRows":
        """From a Dask array, which the workers compute, or an array here, which is sent to them."""
        rows = max(1, BLOCK_VALUES // features.shape[1])
        if isinstance(features, dask.array.Array):
            sizes = [part.stop - part.start for size in features.chunks[0] for part in spans(size, 2 * rows)]
            blocks = workers.client.compute(list(features.rechunk((tuple(sizes), -1)).to_delayed().ravel()))
        else:
            parts = spans(len(features), rows)
            sizes, blocks = [p.stop - p.start for p in parts], [workers.share(features[part]) for part in parts]
        like = workers.submit(_take, blocks[0], np.zeros(1, int)).result()
        return cls(workers, blocks, np.cumsum([0, *sizes]), like)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows
        if np.array_equal(rows, [0]):
            return self._like
        size = 2 * len(rows) * self._like.nbytes
        require_memory(size, f"Fetching {len(rows):,} rows from the cluster", "Use the default graph and fewer labels.")
        wanted, places = np.unique(rows, return_inverse=True)
        return np.concatenate([self._like[:0], *self.workers.client.gather(self._pieces(wanted))])[places]

    def part(self, rows: np.ndarray) -> Any:
        return self.workers.submit(_joined, *self._pieces(rows))

    def _pieces(self, rows: np.ndarray) -> list[Any]:
        cuts = pairwise(np.searchsorted(rows, self._bounds))
        return [
            self.workers.submit(_take, block, (rows[first:last] - start).astype(np.int32))
            for block, start, (first, last) in zip(self._blocks, self._bounds, cuts, strict=False)
            if first < last
        ]

    def map(self, step: Step) -> "RemoteRows":
        shared = self.workers.share(step)
        blocks = [self.workers.submit(_mapped, block, shared) for block in self._blocks]
        return RemoteRows(self.workers, blocks, self._bounds, step(self._like))

    def visit(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        shared, parts = self.workers.share(step), [slice(*pair) for pair in pairwise(self._bounds.tolist())]
        handles = (
            self.workers.submit(_visited, block, shared, *(values[part] for values in aligned))
            for block, part in zip(self._blocks, parts, strict=True)
        )
        for part, values in zip(parts, self.workers.results(handles, len(parts)), strict=True):
            consume(part, values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        raise InputError(
            "This needs all the features on one machine, but they are spread over the cluster. Choose another "
            "graph, method or metric, or leave the cluster out."
        )


def _take(block: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.asarray(block)[rows]


def _joined(*pieces: np.ndarray) -> np.ndarray:
    return np.concatenate(pieces)


def _mapped(block: np.ndarray, step: Step) -> np.ndarray:
    return _joined(*(step(block[part]) for part in spans(len(block), max(1, CACHE_VALUES // block.shape[1]))))


def _visited(block: np.ndarray, step: Step, *parts: np.ndarray) -> Any:
    return step(block, *parts)
