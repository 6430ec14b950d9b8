"""Streaming from this process's own memory or a memory map, and the same operations on any matrix."""

import mmap
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.runtime.rows.base import Consumer, Step, Streamed, chained, unchanged
from graphssl.runtime.tensors import to_host
from graphssl.runtime.threads import run_tasks, spans

WHOLE_VALUES = 2**27  # no working copy is made of a matrix with more
BLOCK_VALUES = 2**18


def row_blocks(matrix: Any) -> list[slice]:
    """Slices of rows that are small enough to stay in the processor's cache."""
    width = 128 if sp.issparse(matrix) else matrix.shape[1]
    return spans(matrix.shape[0], max(1, BLOCK_VALUES // width))


class LocalRows(Streamed):
    """`step(source[rows])`, worked out anew whenever it is read."""

    def __init__(self, source: Any, step: Step = unchanged, rows: np.ndarray | None = None) -> None:
        self._source, self._step, self._rows = source, step, rows
        first = step(source[:1])
        self.shape, self.dtype = (source.shape[0] if rows is None else len(rows), first.shape[1]), first.dtype

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        chosen = self.part(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)
        values = Streamed.__array__(chosen)
        self.release()
        return values

    def part(self, rows: np.ndarray) -> "LocalRows":
        return LocalRows(self._source, self._step, rows if self._rows is None else self._rows[rows])

    def map(self, step: Step) -> Any:
        mapped = LocalRows(self._source, chained(self._step, step), self._rows)
        return mapped if mapped.size > WHOLE_VALUES else np.asarray(mapped)

    def visit(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        def work(span: slice) -> None:
            block = self._source[span if self._rows is None else self._rows[span]]
            consume(span, step(self._step(block), *(values[span] for values in aligned)))

        size = row_blocks(self._source[:BLOCK_VALUES])[0].stop
        run_tasks(work, spans(len(self), size), report=self._rows is None)
        self.release()

    def release(self) -> None:
        """Unmap the pages of a read-only file. The system keeps them cached, but they no longer count as ours."""
        owner = self._source
        while isinstance(owner, np.ndarray):
            owner = owner.base
        is_file = isinstance(owner, mmap.mmap) and memoryview(owner).readonly
        if is_file and self._rows is None and hasattr(mmap, "MADV_DONTNEED"):
            owner.madvise(mmap.MADV_DONTNEED)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        is_plain = self._step is unchanged and self._rows is None
        return np.array(self._source, dtype, copy=copy) if is_plain else super().__array__(dtype)


def stream_if_large(features: np.ndarray) -> Any:
    return LocalRows(features) if features.size > WHOLE_VALUES else features


def visit(features: Any, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
    """`Streamed.visit` for any matrix."""
    if isinstance(features, Streamed):
        features.visit(step, consume, *aligned)
    elif len(blocks := row_blocks(features)) == 1:
        consume(blocks[0], step(features, *aligned))
    else:
        run_tasks(lambda span: consume(span, step(features[span], *(v[span] for v in aligned))), blocks, report=True)


def collect(features: Any, step: Step) -> np.ndarray:
    """`step` of all rows, as one array."""
    if not isinstance(features, Streamed) and len(row_blocks(features)) == 1:
        return np.ascontiguousarray(step(features))
    first = to_host(step(features[:1]))
    values = np.empty((features.shape[0], *first.shape[1:]), first.dtype)
    visit(features, step, values.__setitem__)
    return values


def map_rows(features: Any, step: Step) -> Any:
    """`step` of all rows, which stays streamed if they are."""
    return features.map(step) if isinstance(features, Streamed) else collect(features, step)
