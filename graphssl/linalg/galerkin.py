"""The Galerkin product PᵀAP, for a prolongation P that copies each aggregate's value to its rows.

For a shifted Laplacian that is a contraction of the graph, and again a shifted Laplacian: edges inside an aggregate
vanish, edges between two aggregates add up, and edges to rows without an aggregate join the shift.
Nothing is subtracted, so a weak edge or a small shift keeps all of its digits on every level.
"""

import numpy as np

from graphssl.linalg.laplacian import UNROLL, ShiftedLaplacian
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import prefetch
from graphssl.runtime.threads import run_split

PREFETCH_ROWS = 6  # members lie anywhere in memory, so their edges are fetched a few rows ahead
ROWS_PER_THREAD = 512  # fewer are done before a thread would have started on them


def galerkin_product(
    fine: ShiftedLaplacian, members: np.ndarray, member_starts: np.ndarray, aggregates: np.ndarray, *, merge: bool
) -> tuple[ShiftedLaplacian, np.ndarray]:
    """Contract the n rows of `fine` to m. With one member in each aggregate, this selects and renumbers rows.

    Args:
        fine: The matrix A.
        members: The rows that have an aggregate, sorted by it.
        member_starts: (m + 1,) where each aggregate starts in `members`.
        aggregates: (n,) int32, each row's aggregate; negative where it has none.
        merge: Whether two edges can join the same two aggregates, and so must be added up.

    Returns:
        PᵀAP, with its rows padded to multiples of UNROLL edges; and its diagonal, (m,).
    """
    size = len(member_starts) - 1
    dtype = fine.weights.dtype
    room = np.append(0, np.cumsum((fine.stops - fine.starts)[members] + UNROLL))
    coarse = ShiftedLaplacian(
        starts=room[member_starts[:-1]],
        stops=np.empty(size, room.dtype),
        columns=np.empty(room[-1], np.uint32),
        weights=np.empty(room[-1], dtype),
        shift=np.empty(size, dtype),
    )
    diagonal = np.empty(size, dtype)

    def contract(start: int, stop: int) -> None:
        last_slots = np.full(size if merge else 0, -1)
        _contract_rows(start, stop, fine, members, member_starts, aggregates, last_slots, coarse, diagonal)

    run_split(contract, size, grain=ROWS_PER_THREAD)
    return coarse, diagonal


@kernel
def _contract_rows(
    start: int,
    stop: int,
    fine: ShiftedLaplacian,
    members: np.ndarray,
    member_starts: np.ndarray,
    aggregates: np.ndarray,
    last_slots: np.ndarray,
    coarse: ShiftedLaplacian,
    diagonal: np.ndarray,
) -> None:
    """Write the coarse rows `start:stop`, packed one after another from `coarse.starts[start]`.

    `last_slots` holds where each coarse column was last written. If it is empty, no column repeats in a row.
    Indices are cast to unsigned, which spares Numba's check for negative ones.
    """
    starts, stops, columns, weights, shift = fine
    new_starts, new_stops, new_columns, new_weights, new_shift = coarse
    columns_2d = np.expand_dims(columns, 0)  # `prefetch` takes a row and a column
    weights_2d = np.expand_dims(weights, 0)
    end = new_starts[start] if start < stop else 0
    for row in range(start, stop):
        first = end
        row_shift = 0.0
        degree = 0.0
        for position in range(member_starts[row], member_starts[row + 1]):
            member = members[position]
            upcoming = starts[members[min(position + PREFETCH_ROWS, len(members) - 1)]]
            prefetch(columns_2d, 0, upcoming)
            prefetch(weights_2d, 0, upcoming)
            row_shift += shift[member]
            for edge in range(np.uint64(starts[member]), np.uint64(stops[member])):
                column = aggregates[columns[edge]]
                weight = weights[edge]
                if column < 0:
                    row_shift += weight
                elif column != row:
                    degree += weight
                    # A new slot is always prepared and kept only if it is used, which needs no branch.
                    slot = end
                    new_columns[np.uint64(end)] = column
                    new_weights[np.uint64(end)] = 0
                    if len(last_slots):
                        earlier = last_slots[np.uint32(column)]
                        slot = earlier if earlier >= first else end
                        last_slots[np.uint32(column)] = slot
                    new_weights[np.uint64(slot)] += weight
                    end += slot == end
        new_starts[row] = first
        new_stops[row] = end
        new_shift[row] = row_shift
        diagonal[row] = row_shift + degree
        while (end - first) % UNROLL:
            new_columns[end] = row
            new_weights[end] = 0
            end += 1
