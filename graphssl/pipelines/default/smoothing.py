"""Features that are smoothed along a graph, so that each row also speaks for its surroundings.

With S = D^(-1/2)·(W + w·I)·D^(-1/2), where w is the mean weight and D holds the degrees with that loop, H starts as
the centred features Z and takes a few steps of

    H ← 0.85·S·H + 0.15·Z.

References:
    Gasteiger, Bojchevski and Günnemann (2019), "Predict then propagate", whose recurrence this is.
"""

import numpy as np
import scipy.sparse as sp

from graphssl.features.features import Features
from graphssl.features.outliers import ordinary_rows
from graphssl.features.preparation import Block
from graphssl.features.steps import TermWeighting, densified
from graphssl.graphs import KNN, Points
from graphssl.neighbors import Search
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import Matrix, Step, collect, rows_of, sample_rows
from graphssl.runtime.rows.base import chained
from graphssl.runtime.threads import ceil_div, run_split

KEPT = 0.85  # PageRank's usual damping
LIFT = 0.2  # of the typical length, added before rows are scaled to length 1, so that those near the centre stay short
WORD_NEIGHBOURS = 15  # as in the default graph; 30 did no better on five sets of texts
SHARD_ROWS = 12_000  # the exact search of sparse rows is quadratic, so it takes this many at a time


def smooth(weights: sp.csr_matrix, rows: np.ndarray, steps: int, kept: float) -> np.ndarray:
    """H for (n, d) centred float32 rows."""
    loop = float(weights.data.mean(dtype=float)) if weights.nnz else 1.0
    scales = (np.asarray(weights.sum(axis=1, dtype=float)).ravel() + loop) ** -0.5
    matrix = weights.indptr, weights.indices, weights.data
    buffers = [np.empty_like(rows) for _ in range(min(steps, 2))]
    current = rows
    for step in range(steps):
        run_split(_step, len(rows), matrix, loop, scales, kept, rows, current, buffers[step % 2], grain=1024)
        current = buffers[step % 2]
    return current


def centred(rows: np.ndarray) -> np.ndarray:
    """A float32 copy about the ordinary rows' mean. A wild row is drawn in, or it would drag its neighbours along."""
    sample = sample_rows(rows, 2048)
    sample = sample[ordinary_rows(sample)]
    centre = sample.mean(axis=0)
    reach = 2 * np.abs(sample - centre).max()
    offsets = np.subtract(rows, centre, dtype=np.float32, order="C")
    return np.clip(offsets, -reach, reach, out=offsets)


def to_directions(rows: np.ndarray, share: float) -> np.ndarray:
    """Centre in place, and divide each row x by sqrt(s·‖x‖² + (1 - s + LIFT²)·m), where m is the mean of ‖x‖²."""
    rows -= sample_rows(rows, 2048).mean(axis=0)
    squares = np.vecdot(rows, rows)
    rows /= np.sqrt(share * squares + (1 - share + LIFT**2) * squares.mean() + 1e-30)[:, None]
    return rows


def smooth_texts(features: Features, weights: sp.csr_matrix, text_steps: int, steps: int) -> np.ndarray:
    """The prepared blocks side by side, with each text smoothed along its own words, and the rest along the graph.

    On one graph for all, a column that is beside the point would choose the neighbours as often as one that is not.
    """
    parts = []
    for block in features.preparation.blocks:
        rows = centred(collect(features.source, chained(block.reduced, densified)))
        if is_text(block):
            size = np.linalg.norm(rows)
            rows = to_directions(smooth(word_graph(features.source, block.scaled), rows, text_steps, KEPT), 1.0)
            rows *= size / (np.linalg.norm(rows) or 1)
        else:
            rows = smooth(weights, rows, steps, KEPT)
        parts.append(np.float32(block.weight) * rows)
    return np.hstack(parts)


def is_text(block: Block) -> bool:
    return isinstance(block.scaling, TermWeighting) and block.projection is not None


def word_graph(source: Matrix, to_words: Step) -> sp.csr_matrix:
    """0/1 links between the rows that are nearest by the cosine of all their words.

    Rare words tell best which texts belong together, and they are what a projection loses.
    """
    batches = rows_of(source).batches(SHARD_ROWS)
    words = sp.vstack([sp.csr_matrix(to_words(rows)) for _, rows in batches], format="csr")
    count = words.shape[0]
    order = np.random.default_rng(0).permutation(count)
    shards = np.array_split(order, ceil_div(count, SHARD_ROWS))
    constructor = KNN(k=WORD_NEIGHBOURS, weights="binary")
    search = Search(metric="cosine", backend="exact")
    links = sp.block_diag([constructor.build(Points(words[shard], search)).weights for shard in shards], format="csr")
    places = np.argsort(order)
    return sp.csr_matrix(links[places][:, places])


@kernel
def _step(
    start: int,
    stop: int,
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray],
    loop: float,
    scales: np.ndarray,
    kept: float,
    first: np.ndarray,
    current: np.ndarray,
    out: np.ndarray,
) -> None:
    indptr, indices, weights = matrix
    total = np.empty(first.shape[1], np.float32)
    restart = np.float32(1 - kept)
    for row in range(start, stop):
        factor = np.float32(kept * loop * scales[row] ** 2)
        for column in range(len(total)):
            total[column] = restart * first[row, column] + factor * current[row, column]
        for edge in range(indptr[row], indptr[row + 1]):
            other = current[indices[edge]]
            factor = np.float32(kept * scales[row] * weights[edge] * scales[indices[edge]])
            for column in range(len(total)):
                total[column] += factor * other[column]
        for column in range(len(total)):
            out[row, column] = total[column]
