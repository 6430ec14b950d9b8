"""Rows streamed from this process's own memory or a memory map, so that no working copy of the whole is made."""

import mmap

import numpy as np
import numpy.typing as npt

from graphssl.runtime.rows.base import Consumer, Location, Matrix, Step, Streamed, chained, unchanged
from graphssl.runtime.rows.in_memory import block_rows
from graphssl.runtime.threads import run_tasks, spans

WHOLE_VALUES = 2**27  # a working copy may have this many: 0.5 GB in float32


def stream_if_large(features: np.ndarray) -> Matrix:
    return LocalRows(features) if features.size > WHOLE_VALUES else features


class LocalRows(Streamed):
    """`step(source[rows])`, worked out anew whenever it is read. `rows` is None for all of them."""

    location = Location.STREAM

    def __init__(self, source: np.ndarray, step: Step = unchanged, rows: np.ndarray | None = None) -> None:
        self._source = source
        self._step = step
        self._rows = rows
        first = step(source[:1])
        self.shape = (source.shape[0] if rows is None else len(rows), first.shape[1])
        self.dtype = first.dtype

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        values = self._read(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else rows)
        self.release()
        return values

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.part(rows))

    def part(self, rows: np.ndarray) -> "LocalRows":
        return LocalRows(self._source, self._step, rows if self._rows is None else self._rows[rows])

    def map(self, step: Step) -> Matrix:
        mapped = LocalRows(self._source, chained(self._step, step), self._rows)
        return mapped if mapped.size > WHOLE_VALUES else np.asarray(mapped)

    def visit(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        def work(span: slice) -> None:
            block = self._source[span if self._rows is None else self._rows[span]]
            consume(span, step(self._step(block), *(values[span] for values in aligned)))

        run_tasks(work, spans(len(self), block_rows(self._source)), report=self._rows is None)
        self.release()

    def release(self) -> None:
        """Unmap the pages of a read-only file. The system keeps them cached, but they no longer count as ours."""
        if self._rows is not None or not hasattr(mmap, "MADV_DONTNEED"):  # Windows lacks it
            return
        owner: object = self._source
        while isinstance(owner, np.ndarray):
            owner = owner.base
        if isinstance(owner, mmap.mmap) and memoryview(owner).readonly:
            owner.madvise(mmap.MADV_DONTNEED)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        is_plain = self._step is unchanged and self._rows is None
        return np.array(self._source, dtype, copy=copy) if is_plain else super().__array__(dtype)
