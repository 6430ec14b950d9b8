"""Searches by faiss and pynndescent, each driven up to the requested recall."""

import warnings

import numpy as np

from graphssl.errors import InputError
from graphssl.neighbors.recall import RecallSample
from graphssl.neighbors.rerank import rerank
from graphssl.neighbors.shortlist import EMPTY, empty_shortlists
from graphssl.neighbors.space import FAST_METRICS, Space, read_only
from graphssl.runtime.rows import whole
from graphssl.runtime.threads import CORES, run_tasks, spans, thread_count

MAX_SCANNED = 2**16
DESCENT_WIDTHS = (1, 2, 4)


def search_faiss(space: Space, k: int, goal: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """An inverted file, with the probes doubled until the sample passes."""
    import faiss

    if space.is_sparse or space.metric not in FAST_METRICS:
        raise InputError("backend='faiss' needs dense features and the Euclidean or cosine metric.")
    sample = RecallSample(space, k, goal, rng)
    rows, count = (read_only(space.rows), max(1, min(int(2 * np.sqrt(len(space))), len(space) // 40)))
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(rows.shape[1]), rows.shape[1], count)
    index.cp.seed, index.cp.niter, index.cp.min_points_per_centroid = int(rng.integers(2**31)), 5, 1
    index.cp.max_points_per_centroid = 40

    def search(queries: np.ndarray) -> np.ndarray:
        faiss.omp_set_num_threads(1)  # its OpenMP pool hangs after fork, so the threads are ours
        return rerank(rows, queries, index.search(rows[queries], k + 1)[1], k)

    threads_before = faiss.omp_get_max_threads()
    try:
        faiss.omp_set_num_threads(1)
        index.train(rows)
        index.add(rows)
        while not sample.is_reached(search(sample.rows)) and index.nprobe < count * min(1, MAX_SCANNED / len(rows)):
            index.nprobe += 1 + index.nprobe // 2
        everyone = np.arange(len(rows), dtype=np.int32)
        parts = run_tasks(lambda span: search(everyone[span]), spans(len(rows), 1024), report=True)
        return sample.report(np.concatenate(parts))
    finally:
        faiss.omp_set_num_threads(threads_before)


def search_descent(space: Space, k: int, goal: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """Nearest-neighbour descent, with longer lists until the sample passes."""
    from pynndescent import NNDescent

    sample = RecallSample(space, k, goal, rng)
    metric = "euclidean" if space.metric in FAST_METRICS and not space.is_sparse else space.metric
    rows = whole(space.rows).astype(np.float32)  # a copy, because it may be sorted in place
    for widening in DESCENT_WIDTHS:
        width = min(widening * max(k + 1, 15), len(space) - 1)
        with warnings.catch_warnings(action="ignore"):  # it warns of short lists, which the recall covers
            try:
                index = NNDescent(
                    rows, metric, n_neighbors=max(width, 2), random_state=int(rng.integers(2**31)),
                    n_jobs=min(thread_count(), CORES),
                )  # fmt: skip
            except ValueError as error:
                raise InputError(f"pynndescent cannot search these features: {error}") from None
        indices, distances = index.neighbor_graph
        ranks = distances**2 if metric == "euclidean" else distances * (2 if metric == "cosine" else 1)
        absent = (indices < 0) | (indices == np.arange(len(space))[:, None]) | ~np.isfinite(ranks)
        if metric == "cosine":
            absent |= distances >= 1  # sparse rows that share no column
        keys = np.abs(ranks, dtype=np.float32).view(np.int32).astype(np.int64) << 32 | indices
        best = np.sort(np.where(absent, EMPTY, keys), axis=1)[:, :k]
        lists = empty_shortlists(len(space), k)
        lists[:, : best.shape[1]] = best
        if sample.is_reached(lists[sample.rows]):
            break
    return sample.report(lists)
