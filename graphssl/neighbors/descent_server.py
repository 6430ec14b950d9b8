"""A script that runs pynndescent for `graphssl.neighbors.descent`, until its input closes.

A request is a pickle of (rows, metric, list length, seed, threads). The reply is (indices, distances), or the text of
an error. Numba is adjusted here in ways that would not be acceptable in the caller's own process.
"""

import os
import pickle
import sys
import warnings
from collections.abc import Callable
from contextlib import suppress

import numba
from numba.core.caching import Cache
from numba.core.dispatcher import Dispatcher
from numba.np.ufunc.ufuncbuilder import UFuncDispatcher
from threadpoolctl import threadpool_limits

# pynndescent cuts its work into one share per thread, and the cut changes its answer. So it is always told of this
# many, and the real threads divide the shares among them. More would cost time: each share reads all the lists.
SHARES = 16


def serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    sys.stdout = sys.stderr
    warnings.simplefilter("ignore")  # it warns of short lists, which the measured recall covers
    _fix_shares()
    _make_cache_optional()
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_answer(), replies, pickle.HIGHEST_PROTOCOL)
            replies.flush()


def _answer() -> tuple | str:
    rows, metric, length, seed, threads = pickle.load(sys.stdin.buffer)
    try:
        from pynndescent import NNDescent

        with threadpool_limits(1, "blas"):
            return NNDescent(rows, metric, n_neighbors=length, random_state=seed, n_jobs=threads).neighbor_graph
    except Exception as error:
        return str(error) or type(error).__name__


def _fix_shares() -> None:
    """Make Numba report SHARES threads. It really has no more: the caller sets NUMBA_NUM_THREADS."""
    get_real_threads = numba.get_num_threads
    set_real_threads = numba.set_num_threads

    @numba.extending.register_jitable
    def get_num_threads() -> int:
        # Numba never caches code that asks for the real count, so this cannot reach other users of pynndescent.
        return max(SHARES, get_real_threads())

    def set_num_threads(count: int) -> None:
        set_real_threads(min(count, numba.config.NUMBA_NUM_THREADS))

    numba.get_num_threads = get_num_threads
    numba.set_num_threads = set_num_threads


def _make_cache_optional() -> None:
    """Go on uncached where no folder can be written, or the disk is full."""
    for dispatcher in (Dispatcher, UFuncDispatcher):
        dispatcher.enable_caching = _ignoring(RuntimeError, dispatcher.enable_caching)
    Cache.save_overload = _ignoring(OSError, Cache.save_overload)


def _ignoring(error: type[Exception], method: Callable[..., None]) -> Callable[..., None]:
    def attempt(*args: object) -> None:
        with suppress(error):
            method(*args)

    return attempt


if __name__ == "__main__":
    serve()
