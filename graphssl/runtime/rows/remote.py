"""Rows that are spread over the workers of a Dask cluster."""

from collections.abc import Sequence
from itertools import pairwise

import dask.array
import numpy as np
import numpy.typing as npt
from distributed import Client

from graphssl.errors import InputError
from graphssl.runtime.memory import require_memory
from graphssl.runtime.rows.base import Consumer, Location, Matrix, Step, Streamed
from graphssl.runtime.rows.in_memory import row_blocks
from graphssl.runtime.tensors import Block
from graphssl.runtime.threads import spans
from graphssl.runtime.workers import Handle, Workers

BLOCK_VALUES = 2**22  # 16 MB of float32: far more work than the millisecond that Dask spends on a task


class RemoteRows(Streamed):
    """Block b holds the rows `bounds[b]:bounds[b + 1]`. Workers spill blocks to disk where they lack the memory."""

    location = Location.CLUSTER
    shard_values = 2**23  # smaller than on one machine, since each worker's thread holds one

    def __init__(self, client: Client, blocks: Sequence[Handle], bounds: np.ndarray, first_row: np.ndarray) -> None:
        self.workers = Workers(client)
        self.shape = (int(bounds[-1]), first_row.shape[1])
        self.dtype = first_row.dtype
        self._client = client
        self._blocks = blocks
        self._bounds = bounds
        self._first_row = first_row  # (1, d), kept here because steps are tried on it

    @classmethod
    def of(cls, features: Matrix, client: Client) -> "RemoteRows":
        """From a Dask array, which the workers compute, or an array here, which is sent to them."""
        workers = Workers(client)
        block_rows = max(1, BLOCK_VALUES // features.shape[1])
        if isinstance(features, dask.array.Array):
            # Chunks are only ever cut, so that no rows move between workers.
            sizes = [span.stop - span.start for size in features.chunks[0] for span in spans(size, 2 * block_rows)]
            blocks = client.compute(list(features.rechunk((tuple(sizes), -1)).to_delayed().ravel()))
        else:
            parts = spans(len(features), block_rows)
            sizes = [span.stop - span.start for span in parts]
            blocks = [workers.share(features[span]) for span in parts]
        first_row = workers.submit(_take, blocks[0], np.zeros(1, int)).result()
        return cls(client, blocks, np.cumsum([0, *sizes]), first_row)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        if np.array_equal(rows, [0]):
            return self._first_row
        size = 2 * len(rows) * self._first_row.nbytes  # the pieces, and then their union
        require_memory(size, f"Fetching {len(rows):,} rows from the cluster", "Use the default graph and fewer labels.")
        wanted, places = np.unique(rows, return_inverse=True)
        pieces = self._client.gather(self._pieces(wanted))
        return np.concatenate([self._first_row[:0], *pieces])[places]

    def part(self, rows: np.ndarray) -> Handle:
        return self.workers.submit(_join, *self._pieces(rows))

    def _pieces(self, rows: np.ndarray) -> list[Handle]:
        """Each block's share of some ascending rows."""
        cuts = pairwise(np.searchsorted(rows, self._bounds))
        return [
            self.workers.submit(_take, block, (rows[first:last] - start).astype(np.int32))
            for block, start, (first, last) in zip(self._blocks, self._bounds[:-1], cuts, strict=True)
            if first < last
        ]

    def map(self, step: Step) -> "RemoteRows":
        shared_step = self.workers.share(step)
        blocks = [self.workers.submit(_map_block, block, shared_step) for block in self._blocks]
        return RemoteRows(self._client, blocks, self._bounds, step(self._first_row))

    def visit(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        shared_step = self.workers.share(step)
        block_spans = [slice(start, stop) for start, stop in pairwise(self._bounds.tolist())]
        tasks = (
            self.workers.submit(_visit_block, block, shared_step, *(values[span] for values in aligned))
            for block, span in zip(self._blocks, block_spans, strict=True)
        )
        for span, values in zip(block_spans, self.workers.results(tasks, len(block_spans)), strict=True):
            consume(span, values)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        raise InputError(
            "This needs all the features on one machine, but they are spread over the cluster. Choose another "
            "graph, method or metric, or leave the cluster out."
        )


def _take(block: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.asarray(block)[rows]


def _join(*pieces: np.ndarray) -> np.ndarray:
    return np.concatenate(pieces)


def _map_block(block: np.ndarray, step: Step) -> np.ndarray:
    return np.concatenate([step(block[span]) for span in row_blocks(block)])


def _visit_block(block: np.ndarray, step: Step, *parts: np.ndarray) -> Block:
    return step(block, *parts)
