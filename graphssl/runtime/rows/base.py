"""The protocol of the back ends for rows.

| Back end | Holds | Module |
|---|---|---|
| `InMemoryRows` | An array or a sparse matrix | `in_memory` |
| `LocalRows` | A large array or a memory map, and the steps to apply as it is read | `local` |
| `DeviceRows` | A tensor on a GPU | `device` |
| `RemoteRows` | Blocks on a cluster's workers | `remote` |

The last three are `Streamed`, and are passed around in place of an array. Arrays are passed around bare, and
`rows_of` wraps them when they are worked on.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import numpy.typing as npt

from graphssl.runtime.memory import require_memory
from graphssl.runtime.tensors import Block, to_host
from graphssl.runtime.threads import spans
from graphssl.runtime.workers import Handle, Workers

# (n, d): a NumPy array, a SciPy CSR matrix or a `Streamed` one. All have `shape` and `dtype`, and give rows by index.
Matrix: TypeAlias = Any
# Takes a block of rows (an array, or on a GPU a tensor), and gives a value for each row from that row alone.
Step: TypeAlias = Callable[..., Block]
# Takes a block's place in the matrix, and what a step made of it, in this process's memory.
Consumer: TypeAlias = Callable[[slice, Block], object]


class Location(Enum):
    """Where rows lie. Only the functions that pick an algorithm or a back end read it."""

    MEMORY = auto()
    STREAM = auto()
    DEVICE = auto()
    CLUSTER = auto()


class Gathered(NamedTuple):
    """Some rows of a matrix in memory, for a kernel to index."""

    rows: Matrix
    indices: list[np.ndarray]  # the arrays that were asked for, now pointing into `rows`; -1 stays -1
    row_ids: np.ndarray | None  # each row's index in the whole matrix, ascending; None where `rows` is the whole


class Rows(ABC):
    """What every back end offers. `aligned` arrays have a value per row, and a step gets its block's part of each."""

    location: Location
    is_contiguous = True  # whether kernels can read its rows without a copy of the whole

    @property
    @abstractmethod
    def capacity(self) -> int:
        """How many rows may be gathered at once."""

    @abstractmethod
    def map(self, step: Step) -> Matrix:
        """The matrix of `step(block)`, kept where this one is."""

    @abstractmethod
    def collect(self, step: Step) -> np.ndarray:
        """`step` of all rows, as one array in memory."""

    @abstractmethod
    def visit(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        """Call `consume(span, step(block, *parts))` for each block, perhaps on several threads."""

    @abstractmethod
    def visit_in_memory(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        """`visit`, for a step that needs arrays and runs its own threads. Rows in memory are a single block."""

    @abstractmethod
    def batches(self, size: int) -> Iterator[tuple[slice, Matrix]]:
        """All rows in this process's memory, reading at most `size` at a time."""

    @abstractmethod
    def gather(self, *indices: np.ndarray) -> Gathered:
        """The rows that the arrays name, each read once."""

    @abstractmethod
    def fetch_all(self) -> Matrix:
        """Every row in this process's memory, for a matrix that is known to be small."""

    @abstractmethod
    def whole(self) -> Matrix:
        """Every row in this process's memory, or an `InputError` where that cannot be."""

    def release(self) -> None:  # noqa: B027
        """Give back any memory that reading has taken."""


class Streamed(Rows):
    """A dense matrix whose rows come to this process's memory only when they are indexed.

    A back end supplies `__getitem__`, `map` and `visit`; the rest of the protocol follows from those.
    """

    ndim = 2
    shape: tuple[int, int]
    dtype: np.dtype
    workers = Workers()  # who can read a `part`
    shard_values = 2**25  # how many values one task of a search holds at once: 128 MB in float32

    @abstractmethod
    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray: ...

    def part(self, rows: np.ndarray) -> Handle:
        """A handle for `workers` on some rows, in ascending order."""
        return self[rows]

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def size(self) -> int:
        return self.shape[0] * self.shape[1]

    @property
    def capacity(self) -> int:
        return max(1, self.shard_values // self.shape[1])

    def collect(self, step: Step) -> np.ndarray:
        return collect_blocks(self, self, step)

    def visit_in_memory(self, step: Step, consume: Consumer, *aligned: np.ndarray) -> None:
        self.visit(chained(to_host, step), consume, *aligned)

    def batches(self, size: int) -> Iterator[tuple[slice, Matrix]]:
        return ((span, self[span]) for span in spans(len(self), size))

    def gather(self, *indices: np.ndarray) -> Gathered:
        is_wanted = np.zeros(len(self) + 1, bool)  # the spare element takes the index -1
        is_wanted[0] = True  # so that there is a row even where nothing is named
        for rows in indices:
            is_wanted[rows] = True
        places = np.cumsum(is_wanted, dtype=np.int32) - 1
        places[-1] = -1
        row_ids = np.flatnonzero(is_wanted[:-1])
        return Gathered(self._read(row_ids), [places[rows] for rows in indices], row_ids)

    def _read(self, rows: np.ndarray) -> np.ndarray:
        return self[rows]

    def fetch_all(self) -> np.ndarray:
        return self[:]

    def whole(self) -> np.ndarray:
        return np.asarray(self)

    def __array__(self, dtype: npt.DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        require_memory(self.size * self.dtype.itemsize, "Holding all the features at once", "Use fewer rows.")
        values = np.empty(self.shape, dtype or self.dtype)
        self.visit(unchanged, _storing_in(values))
        return values


def collect_blocks(rows: Rows, matrix: Matrix, step: Step) -> np.ndarray:
    """`Rows.collect` by way of `Rows.visit`. The matrix's first row shows the shape and type of the values."""
    first = to_host(step(matrix[:1]))
    values = np.empty((matrix.shape[0], *first.shape[1:]), first.dtype)
    rows.visit(step, _storing_in(values))
    return values


def _storing_in(values: np.ndarray) -> Consumer:
    def store(span: slice, block: np.ndarray) -> None:
        values[span] = block

    return store


def unchanged(block: Block) -> Block:
    return block


def chained(first: Step, second: Step) -> Step:
    return second if first is unchanged else partial(_one_after_the_other, first, second)


def _one_after_the_other(first: Step, second: Step, block: Block, *parts: np.ndarray) -> Block:
    return second(first(block), *parts)
