"""Assembles edges into a symmetric CSR matrix.

SciPy cannot do this in one call: it adds up repeated entries, where the shortest must win, and its `maximum` drops
the zero lengths between copies.

An entry travels as one 64-bit key, with its column in the high half and the bits of its float32 length in the low half.
Non-negative floats order as their bits do, so a row's sorted keys go by column, with the shortest repeat first.
"""

import numpy as np
import scipy.sparse as sp

from graphssl.runtime.jit import kernel, subroutine
from graphssl.runtime.memory import require_memory
from graphssl.runtime.simd import prefetch
from graphssl.runtime.threads import run_split

BYTES_PER_ENTRY = 16  # its key, and its column and length in the result
# Writing an edge at its tail misses the cache twice: at the tail's cursor, and then at the slot that it points to.
# So the cursor is prefetched twice as many edges ahead as the slot.
PREFETCH_AHEAD = 32
INSERTION_SORT_ENTRIES = 40  # ordinary rows are shorter than this; only hubs need Shell's gaps


def symmetric_matrix(heads: np.ndarray, tails: np.ndarray, lengths: np.ndarray, n_rows: int) -> sp.csr_matrix:
    """The (n_rows, n_rows) matrix, with sorted columns, of checked edges: int32 ends and float32 lengths."""
    key_starts = np.zeros(n_rows + 1, np.int64)
    n_keys = _count_entries(heads, tails, key_starts)
    require_memory(BYTES_PER_ENTRY * n_keys, f"A graph of {n_keys // 2:,} edges", "Choose options that give fewer.")
    keys = np.empty(n_keys, np.int64)
    key_ends = key_starts[:-1].copy()
    run_split(_collect_rows, n_rows, heads, tails, lengths.view(np.uint32), key_starts, key_ends, keys)

    indptr = np.append(0, np.cumsum(key_ends - key_starts[:-1]))
    indices = np.empty(indptr[-1], np.int32)
    values = np.empty(indptr[-1], np.float32)
    run_split(_unpack_keys, n_rows, keys, key_starts, indptr, indices, values.view(np.uint32))
    return sp.csr_matrix((values, indices, indptr), shape=(n_rows, n_rows))


@kernel
def _count_entries(heads: np.ndarray, tails: np.ndarray, key_starts: np.ndarray) -> int:
    """Fill in where each row's keys start, and return how many there are in all."""
    for edge in range(len(heads)):
        if min(heads[edge], tails[edge]) >= 0 and heads[edge] != tails[edge]:
            key_starts[heads[edge] + 1] += 1
            key_starts[tails[edge] + 1] += 1
    for row in range(1, len(key_starts)):
        key_starts[row] += key_starts[row - 1]
    return key_starts[-1]


@kernel
def _collect_rows(
    start: int,
    stop: int,
    heads: np.ndarray,
    tails: np.ndarray,
    length_bits: np.ndarray,
    key_starts: np.ndarray,
    key_ends: np.ndarray,
    keys: np.ndarray,
) -> None:
    """Write the keys of the rows from `start` to `stop`, sorted and without repeats, and advance `key_ends`.

    Every thread reads all the edges but writes only to its own rows, so none needs a lock.
    """
    key_ends_2d = np.expand_dims(key_ends, 0)  # `prefetch` takes matrices
    keys_2d = np.expand_dims(keys, 0)
    last_edge = len(heads) - 1
    for edge in range(len(heads)):
        later_tail = tails[min(edge + 2 * PREFETCH_AHEAD, last_edge)]
        sooner_tail = tails[min(edge + PREFETCH_AHEAD, last_edge)]
        prefetch(key_ends_2d, 0, min(max(later_tail, start), stop - 1))
        prefetch(keys_2d, 0, key_ends[min(max(sooner_tail, start), stop - 1)])

        head = heads[edge]
        tail = tails[edge]
        length = length_bits[edge] & 0x7FFFFFFF  # -0 becomes +0
        if min(head, tail) >= 0 and head != tail:
            for row, column in ((head, tail), (tail, head)):
                if start <= row < stop:
                    keys[key_ends[row]] = (column << 32) | length
                    key_ends[row] += 1
    for row in range(start, stop):
        _shell_sort(keys, key_starts[row], key_ends[row])
        key_ends[row] = _drop_repeats(keys, key_starts[row], key_ends[row])


@subroutine
def _shell_sort(keys: np.ndarray, first: int, end: int) -> None:
    gap = 1
    while INSERTION_SORT_ENTRIES * gap < end - first:
        gap = 3 * gap + 1
    while gap:
        for position in range(first + gap, end):
            key = keys[position]
            hole = position
            # Unsigned indices spare Numba's test for negative ones.
            while hole >= first + gap and keys[np.uint64(hole - gap)] > key:
                keys[np.uint64(hole)] = keys[np.uint64(hole - gap)]
                hole -= gap
            keys[hole] = key
        gap //= 3


@subroutine
def _drop_repeats(keys: np.ndarray, first: int, end: int) -> int:
    """Keep the first of the sorted keys for each column, and return the new end."""
    kept_end = first
    previous_column = -1
    for position in range(first, end):
        key = keys[position]
        keys[kept_end] = key
        kept_end += (key >> 32) != previous_column  # no branch: repeats are common and unpredictable
        previous_column = key >> 32
    return kept_end


@kernel
def _unpack_keys(
    start: int,
    stop: int,
    keys: np.ndarray,
    key_starts: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    length_bits: np.ndarray,
) -> None:
    for row in range(start, stop):
        for entry in range(indptr[row], indptr[row + 1]):
            key = keys[key_starts[row] + entry - indptr[row]]
            indices[entry] = key >> 32
            length_bits[entry] = key & 0xFFFFFFFF
