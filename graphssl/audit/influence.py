"""How strongly each label bears on each other one, through the graph."""

import numpy as np
import scipy.sparse as sp

from graphssl.data.matrix import MAX_ROWS
from graphssl.graphs import Graph
from graphssl.linalg import LaplacianSystem
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import prefetch
from graphssl.runtime.threads import run_split, run_tasks, spans

EXACT_SCORES = 10**7  # rows × labels up to which the labelled block is solved for
EXACT_LABELS = 1000
FEW_LABELS = 300  # up to here, a coarser copy of a large graph still tells the labels apart
LABELS_IN_REACH = 1.5  # how many labels a walk passes before it fades
WALK_STEPS = 160  # per row of the graph, in all
WITNESSES = 32
ABREAST = 32


def label_influence(graph: Graph, rows: np.ndarray, seed: int) -> sp.csr_matrix:
    """(l, l) with a zero diagonal: the labelled block of (L + τD)⁻¹, or where l is large its strongest entries.

    The reach 1/τ shrinks as labels get denser, so that each label is judged by a few near it.
    """
    reach = min(LABELS_IN_REACH * len(graph) / len(rows), 1000)
    if len(rows) <= FEW_LABELS or (len(rows) <= EXACT_LABELS and len(rows) * len(graph) <= EXACT_SCORES):
        return sp.csr_matrix(
            labelled_block(
                graph, rows, min(1 / reach, 0.3), 1e-2 if len(graph) > 2000 else 1e-6, EXACT_SCORES // len(rows)
            )
        )
    walks = int(np.clip(WALK_STEPS * len(graph) / len(rows) / (2 * reach), 24, 1000))
    places, weights = np.full(len(graph), -1, np.int32), graph.weights
    places[rows] = np.arange(len(rows))
    ladder = np.empty(weights.nnz, np.float32)
    run_split(_ladder, len(graph), weights.indptr, weights.data, graph.degrees, ladder)
    arrays = weights.indptr, weights.indices, ladder
    witnesses, visits = np.zeros((len(rows), WITNESSES), np.int32), np.zeros((len(rows), WITNESSES), np.float32)

    def walk_from(part: slice) -> None:
        _walk(
            *arrays,
            places,
            rows[part],
            walks,
            int(2 * reach) + 1,
            1 - 1 / reach,
            seed + part.start,
            witnesses[part],
            visits[part],
        )

    run_tasks(walk_from, spans(len(rows), max(16, len(rows) // 64)), report=True)
    visits /= np.maximum(graph.degrees[rows], 1e-30)[witnesses]
    influence = sp.csr_matrix(
        (visits.ravel(), witnesses.ravel(), np.arange(len(rows) + 1) * WITNESSES), (len(rows),) * 2
    )
    influence.eliminate_zeros()
    return influence


def labelled_block(graph: Graph, rows: np.ndarray, ground: float, tol: float, most_rows: int = MAX_ROWS) -> np.ndarray:
    """The block of (L + ground·D)⁻¹ on `rows`, without its diagonal."""
    system = LaplacianSystem(graph.weights, ground * graph.degrees, graph.degrees > 0)
    block = system.inverse_among(rows, tol, most_rows)
    np.fill_diagonal(block, 0)
    return np.maximum(block + block.T, 0) / 2


@kernel
def _ladder(
    start: int, stop: int, starts: np.ndarray, weights: np.ndarray, degrees: np.ndarray, out: np.ndarray
) -> None:
    """Each row's running share of its weight."""
    for row in range(start, stop):
        so_far = 0.0
        for edge in range(starts[row], starts[row + 1]):
            so_far += weights[edge]
            out[edge] = so_far / degrees[row]


@kernel
def _walk(
    starts: np.ndarray, columns: np.ndarray, ladder: np.ndarray, places: np.ndarray, sources: np.ndarray, walks: int,
    steps: int, fade: float, seed: int, witnesses: np.ndarray, visits: np.ndarray,
) -> None:  # fmt: skip
    """Count the fading visits of random walks to other labels, and keep each source's most visited."""
    counts, met, at = np.zeros(len(places), np.float32), np.empty(walks * steps, np.int32), np.empty(walks, np.int64)
    flat_starts, flat_columns, flat_ladder = (
        np.expand_dims(starts, 0),
        np.expand_dims(columns, 0),
        np.expand_dims(ladder, 0),
    )
    state = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15)
    for position, source in enumerate(sources):
        if starts[source] == starts[source + 1]:
            continue
        at[:], size, weight = source, 0, 1.0
        for _ in range(steps):
            # Side by side and in stages, so that the walks' cache misses overlap.
            for first in range(0, walks, ABREAST):
                last = min(first + ABREAST, walks)
                for walk in range(first, last):
                    for end in range(2):
                        prefetch(flat_ladder, 0, starts[at[walk] + end] - end)
                        prefetch(flat_columns, 0, starts[at[walk] + end] - end)
                for walk in range(first, last):
                    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                    draw, edge = np.float32(state >> np.uint64(40)) / 2**24, starts[at[walk]]
                    span = starts[at[walk] + 1] - edge
                    while span > 1:
                        half = span >> 1
                        edge, span = edge + half * (ladder[edge + half - 1] <= draw), span - half
                    at[walk] = columns[edge]
                    prefetch(flat_starts, 0, at[walk])
            for row in at:
                if places[row] >= 0 and row != source:
                    met[size] = places[row]
                    size += counts[places[row]] == 0
                    counts[places[row]] += weight
            weight *= fade
        weakest = 0
        for place in met[:size]:
            if counts[place] > visits[position, weakest]:
                witnesses[position, weakest], visits[position, weakest] = place, counts[place]
                for slot in range(visits.shape[1]):
                    weakest = slot if visits[position, slot] < visits[position, weakest] else weakest
            counts[place] = 0
