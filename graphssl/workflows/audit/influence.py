"""How strongly each label bears on each other one, through the graph."""

import numpy as np
import scipy.sparse as sp

from graphssl.graphs import Graph
from graphssl.linalg import LaplacianSystem
from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_tasks, spans

EXACT_SCORES = 10**7  # rows × labels up to which the labelled block is solved for
EXACT_LABELS = 1000
FEW_LABELS = 64
LABELS_IN_REACH = 1.5  # how many labels a walk passes before it fades
WALK_STEPS = 160  # per row of the graph, in all
WITNESSES = 32


def label_influence(graph: Graph, rows: np.ndarray, seed: int) -> sp.csr_matrix:
    """(l, l) with a zero diagonal: the labelled block of (L + τD)⁻¹, or where l is large its strongest entries.

    The reach 1/τ shrinks as labels get denser, so that each label is judged by a few near it.
    """
    reach = min(LABELS_IN_REACH * len(graph) / len(rows), 1000)
    if len(rows) <= FEW_LABELS or (len(rows) <= EXACT_LABELS and len(rows) * len(graph) <= EXACT_SCORES):
        return sp.csr_matrix(labelled_block(graph, rows, min(1 / reach, 0.3), 1e-2 if len(graph) > 2000 else 1e-6))
    walks = int(np.clip(WALK_STEPS * len(graph) / len(rows) / (2 * reach), 24, 1000))
    places, weights = np.full(len(graph), -1, np.int32), graph.weights
    places[rows] = np.arange(len(rows))
    ladder = np.cumsum(weights.data, dtype=float)
    ladder -= np.repeat(np.append(0, ladder)[weights.indptr[:-1]], np.diff(weights.indptr))
    arrays = (
        weights.indptr,
        weights.indices,
        (ladder / np.repeat(graph.degrees, np.diff(weights.indptr))).astype(np.float32),
    )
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


def labelled_block(graph: Graph, rows: np.ndarray, ground: float, tol: float) -> np.ndarray:
    """The block of (L + ground·D)⁻¹ on `rows`, without its diagonal."""
    system = LaplacianSystem(graph.weights, ground * graph.degrees, graph.degrees > 0)
    block = np.hstack([system.solve(rows[part], np.eye(len(rows[part])), tol).x[rows] for part in spans(len(rows), 16)])
    np.fill_diagonal(block, 0)
    return np.maximum(block + block.T, 0) / 2


@kernel
def _walk(
    starts: np.ndarray, columns: np.ndarray, ladder: np.ndarray, places: np.ndarray, sources: np.ndarray, walks: int,
    steps: int, fade: float, seed: int, witnesses: np.ndarray, visits: np.ndarray,
) -> None:  # fmt: skip
    """Count the fading visits of random walks to other labels, and keep each source's most visited."""
    counts, met, at = np.zeros(len(places), np.float32), np.empty(walks * steps, np.int32), np.empty(walks, np.int64)
    state = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15)
    for position, source in enumerate(sources):
        if starts[source] == starts[source + 1]:
            continue
        at[:], size, weight = source, 0, 1.0
        for _ in range(steps):
            for walk in range(walks):  # side by side, so that their cache misses overlap
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                draw, edge, span = (
                    np.float32(state >> np.uint64(40)) / 2**24,
                    starts[at[walk]],
                    starts[at[walk] + 1] - starts[at[walk]],
                )
                while span > 1:
                    half = span >> 1
                    edge, span = edge + half * (ladder[edge + half - 1] <= draw), span - half
                row = at[walk] = columns[edge]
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
