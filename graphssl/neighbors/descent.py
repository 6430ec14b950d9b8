"""The search by pynndescent, with longer lists until the requested recall is reached.

Nearest-neighbour descent (Dong, Charikar and Li, 2011) starts from rough lists and keeps trying each row's
neighbours' neighbours. The library runs in a process of its own (`descent_server`), because it uses Numba's thread
pool, which kills a forked child, and because its answer depends on that pool's size.
"""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress

import numpy as np

from graphssl.errors import InputError
from graphssl.neighbors import descent_server
from graphssl.neighbors.recall import RecallSample
from graphssl.neighbors.shortlist import EMPTY, empty_shortlists
from graphssl.neighbors.space import Space
from graphssl.runtime.rows import Matrix, whole
from graphssl.runtime.seeds import SEED_LIMIT
from graphssl.runtime.threads import CORES, thread_count

SHORTEST_LIST = 15  # with fewer, neighbours' neighbours reach too little
WIDENINGS = (1, 2, 4)  # the work grows with the square of the length, so it is doubled only twice


def search_descent(space: Space, k: int, goal: float, rng: np.random.Generator) -> tuple[np.ndarray, float]:
    """The shortlists of all rows, and their measured recall."""
    sample = RecallSample.draw(space, k, goal, rng)
    metric = "euclidean" if space.is_dense_euclidean else space.metric
    rows = whole(space.rows).astype(np.float32, copy=False)
    for widening in WIDENINGS:
        length = max(2, min(widening * max(k + 1, SHORTEST_LIST), len(space) - 1))
        indices, distances = _server.search(rows, metric, length, int(rng.integers(SEED_LIMIT)))
        shortlists = _as_shortlists(indices, distances, metric, k)
        if sample.is_reached(shortlists[sample.rows]):
            break
    return shortlists, sample.recall(shortlists[sample.rows])


def _as_shortlists(indices: np.ndarray, distances: np.ndarray, metric: str, k: int) -> np.ndarray:
    """pynndescent's lists, without their padding and each row's own index."""
    is_absent = (indices < 0) | (indices == np.arange(len(indices))[:, None])
    ranks = distances
    if metric == "euclidean":
        ranks = distances**2
    elif metric == "cosine":
        ranks = 2 * distances
        is_absent |= distances >= 1  # sparse rows that share no column
    is_absent |= ~np.isfinite(ranks)
    keys = np.abs(ranks, dtype=np.float32).view(np.int32).astype(np.int64) << 32 | indices
    best = np.sort(np.where(is_absent, EMPTY, keys), axis=1)[:, :k]
    shortlists = empty_shortlists(len(indices), k)
    shortlists[:, : best.shape[1]] = best
    return shortlists


class DescentServer:
    """Starts the other process on first use, and keeps it, since it compiles for up to a minute."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            settings = {
                "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
                "NUMBA_NUM_THREADS": str(min(CORES, descent_server.SHARES)),
            }
            self._process = subprocess.Popen(
                [sys.executable, "-P", descent_server.__file__],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=os.environ | settings,
                start_new_session=True,  # Ctrl-C reaches only us, and we stop it
            )
        return self._process

    def search(self, rows: Matrix, metric: str, length: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
        """pynndescent's indices and distances, both (n, length)."""
        with self._lock:
            process = self.start()
            assert process.stdin and process.stdout
            try:
                pickle.dump((rows, metric, length, seed, thread_count()), process.stdin, pickle.HIGHEST_PROTOCOL)
                process.stdin.flush()
                reply = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                self.stop()
                raise InputError(
                    f"pynndescent's process ended with status {process.returncode}, perhaps for lack of memory. "
                    "backend='exact' does without it."
                ) from None
            except BaseException:
                self.stop()
                raise
        if isinstance(reply, str):
            raise InputError(f"pynndescent cannot search these features: {reply}")
        return reply

    def stop(self) -> None:
        if self._process is not None:
            with suppress(OSError), self._process:  # leaving it closes the pipes and waits
                self._process.kill()
            self._process = None

    def disown(self) -> None:
        """In a forked child, let go of the parent's server without a word to it."""
        if self._process is not None:
            with open(os.devnull, "r+b") as nowhere:
                for pipe in (self._process.stdin, self._process.stdout):
                    if pipe and not pipe.closed:
                        os.dup2(nowhere.fileno(), pipe.fileno(), inheritable=False)
            self._process.returncode = 0
        self._lock = threading.Lock()
        self._process = None


_server = DescentServer()
atexit.register(_server.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_server.disown)
