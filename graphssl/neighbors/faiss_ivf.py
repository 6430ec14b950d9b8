"""The search by faiss's inverted file, with its probes raised until the requested recall is reached."""

import numpy as np

from graphssl.neighbors.ivf.tuning import MAX_SCANNED
from graphssl.neighbors.recall import RecallSample
from graphssl.neighbors.rerank import rerank
from graphssl.neighbors.space import Space, read_only
from graphssl.runtime.seeds import SEED_LIMIT
from graphssl.runtime.threads import run_tasks, spans

# faiss asks for 39 training rows per centroid or more. Training runs on one thread, so it is kept short.
TRAINING_ROWS_PER_LIST = 40
TRAINING_ROUNDS = 5
QUERIES_PER_TASK = 1024


def search_faiss(space: Space, k: int, goal: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The shortlists of all rows, and their measured recall."""
    import faiss

    sample = RecallSample.draw(space, k, goal, rng)
    rows = read_only(space.rows)
    count, columns = rows.shape
    list_count = max(1, min(int(2 * np.sqrt(count)), count // TRAINING_ROWS_PER_LIST))
    most_probes = list_count * min(1, MAX_SCANNED / count)
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(columns), columns, list_count)
    index.cp.seed = int(rng.integers(SEED_LIMIT))
    index.cp.niter = TRAINING_ROUNDS
    index.cp.min_points_per_centroid = 1
    index.cp.max_points_per_centroid = TRAINING_ROWS_PER_LIST

    def search(queries: np.ndarray) -> np.ndarray:
        faiss.omp_set_num_threads(1)  # its OpenMP pool hangs after fork, so the threads are ours
        _, candidates = index.search(rows[queries], k + 1)  # one of them is the query itself
        return rerank(rows, queries, candidates, k)

    threads_before = faiss.omp_get_max_threads()
    try:
        faiss.omp_set_num_threads(1)
        index.train(rows)
        index.add(rows)
        while not sample.is_reached(search(sample.rows)) and index.nprobe < most_probes:
            index.nprobe += 1 + index.nprobe // 2
        everyone = np.arange(count, dtype=np.int32)
        batches = [everyone[span] for span in spans(count, QUERIES_PER_TASK)]
        shortlists = np.concatenate(run_tasks(search, batches, report=True))
    finally:
        faiss.omp_set_num_threads(threads_before)
    return shortlists, sample.recall(shortlists[sample.rows])
