"""Rows that are an array or a sparse matrix in this process's memory."""

import sys
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from graphssl.runtime.rows.base import Consumer, Gathered, Location, Matrix, Rows, Step, collect_blocks
from graphssl.runtime.threads import run_tasks, spans

BLOCK_VALUES = 2**18  # 1 MB of float32, so that a block and a step's temporaries stay in the processor's cache
SPARSE_WIDTH = 128  # the values that a sparse row is counted as, whatever its columns


def block_rows(matrix: Matrix) -> int:
    width = SPARSE_WIDTH if sp.issparse(matrix) else matrix.shape[1]
    return max(1, BLOCK_VALUES // width)


def row_blocks(matrix: Matrix) -> list[slice]:
    """Slices of rows that are small enough to stay in the processor's cache."""
    return spans(matrix.shape[0], block_rows(matrix))


class InMemoryRows(Rows):
    location = Location.MEMORY

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.is_contiguous = isinstance(matrix, np.ndarray) and matrix.flags.c_contiguous

    @property
    def capacity(self) -> int:
        return sys.maxsize

    def map(self, step: Step) -> np.ndarray:
        return self.collect(step)

    def collect(self, step: Step) -> np.ndarray:
        if len(row_blocks(self._matrix)) == 1:
            return np.ascontiguousarray(step(self._matrix))
        return collect_blocks(self, self._matrix, step)

    def visit(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        def work(span: slice) -> None:
            consume(span, step(self._matrix[span], *(values[span] for values in aligned)))

        blocks = row_blocks(self._matrix)
        if len(blocks) == 1:
            self.visit_in_memory(step, consume, *aligned)
        else:
            run_tasks(work, blocks, report=True)

    def visit_in_memory(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        consume(slice(0, self._matrix.shape[0]), step(self._matrix, *aligned))

    def batches(self, size: int) -> Iterator[tuple[slice, Matrix]]:
        yield slice(0, self._matrix.shape[0]), self._matrix

    def gather(self, *indices: np.ndarray) -> Gathered:
        return Gathered(self._matrix, list(indices), None)

    def fetch_all(self) -> Matrix:
        return self._matrix

    def whole(self) -> Matrix:
        return self._matrix
