"""Distances between chosen pairs of rows."""

import numpy as np

from graphssl.neighbors.pairwise import pairwise
from graphssl.neighbors.shortlist import squared_distance
from graphssl.neighbors.space import FAST_METRICS, Space
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import Streamed
from graphssl.runtime.threads import run_split, run_tasks, spans


def pair_distances(space: Space, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
    """The distance from each head to its tail, in the caller's units."""
    rows, ranks = space.rows, np.empty(len(heads), np.float32)

    def measure(span: slice) -> None:
        if space.metric == "precomputed":
            ranks[span] = np.asarray(rows[heads[span], tails[span]]).ravel()
        elif isinstance(rows, Streamed):
            wanted, places = np.unique(np.r_[heads[span], tails[span]], return_inverse=True)
            _measure(0, len(ranks[span]), space.take(wanted).rows, *np.split(places.astype(np.int32), 2), ranks[span])
        elif space.metric in FAST_METRICS:
            ranks[span] = (rows[heads[span]] - rows[tails[span]]).power(2).sum(axis=1).A1
        else:
            ranks[span] = pairwise(rows[heads[span]], rows[tails[span]], space.metric).diagonal()

    if isinstance(rows, Streamed):
        for span in spans(len(heads), rows.region_values // rows.shape[1]):
            measure(span)
    elif space.metric in FAST_METRICS and not space.is_sparse:
        run_split(_measure, len(heads), rows, heads.astype(np.int32), tails.astype(np.int32), ranks)
    else:
        run_tasks(measure, spans(len(heads), 8192 if space.metric in (*FAST_METRICS, "precomputed") else 64))
    return space.to_distances(ranks)


@kernel
def _measure(start: int, stop: int, rows: np.ndarray, heads: np.ndarray, tails: np.ndarray, ranks: np.ndarray) -> None:
    for pair in range(start, stop):
        ranks[pair] = squared_distance(rows, heads[pair], rows, tails[pair])
