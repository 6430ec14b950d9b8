"""A Python thread pool for kernels that release the GIL.

Numba's own threading layers are avoided: they abort when entered from two threads, or hang after fork.
"""

import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

import numba
import numpy as np
from threadpoolctl import OpenBLASController, ThreadpoolController

from graphssl.errors import check_count
from graphssl.runtime.progress import report_progress

Task = TypeVar("Task")

CORES: int = numba.config.NUMBA_NUM_THREADS
_requested: ContextVar[int] = ContextVar("threads", default=CORES)


class _ProcessState:
    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max(1, CORES - 1), "graphssl", initializer=_requested.set, initargs=(1,))
        self.blas_lock = threading.Lock()
        self.blas_users = 0
        self.blas_limit: Any = None


_state = _ProcessState()
if hasattr(os, "register_at_fork"):  # a child inherits the pool but none of its threads
    os.register_at_fork(after_in_child=lambda: _ProcessState.__init__(_state))


def thread_count() -> int:
    return _requested.get()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # loads SciPy's BLAS, which Numba would load later anyway

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """Run the enclosed work on `n_jobs` threads: None keeps the count, -1 is every core, -2 all but one.

    BLAS is held to one thread meanwhile, because its idle threads spin and would starve ours.
    """
    count = thread_count()
    if n_jobs is not None:
        count = max(1, CORES + 1 + n_jobs) if isinstance(n_jobs, int) and n_jobs < 0 else n_jobs
        check_count("n_jobs", count)
    with _state.blas_lock:
        if not _state.blas_users:
            _state.blas_limit = _blas().limit(limits=1)
        _state.blas_users += 1
    token = _requested.set(count)
    try:
        yield
    finally:
        _requested.reset(token)
        with _state.blas_lock:
            _state.blas_users -= 1
            if not _state.blas_users:
                # threadpoolctl heeds only the thread that set the limit, and the last to leave may be another.
                OpenBLASController.clear_controlling_thread(force=True)
                _state.blas_limit.restore_original_limits()
                OpenBLASController.clear_controlling_thread()


def run_tasks(work: Callable[[Task], Any], tasks: Sequence[Task], *, report: bool = False) -> list[Any]:
    """Return `work(task)` for each task, in order. The caller's thread works too, so Ctrl-C is prompt."""
    results: list[Any] = [None] * len(tasks)
    pending = list(range(len(tasks)))[::-1]

    def drain() -> None:
        try:
            while True:
                try:
                    position = pending.pop()
                except IndexError:
                    return
                results[position] = work(tasks[position])
                if report:
                    report_progress(1 - len(pending) / len(tasks))
        finally:
            pending.clear()

    # A cancelled helper stays in a busy pool's queue, where it must not keep the work's arrays alive.
    helpers = [_state.pool.submit(weakref.proxy(drain)) for _ in range(min(thread_count(), len(tasks)) - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return results


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_spans(work: Callable[[slice], Any], count: int, dtype: Any, size: int = 2**16) -> np.ndarray:
    """An array whose values `work` gives for a span at a time: on every thread, and without large temporaries."""
    values = np.empty(count, dtype)
    run_tasks(lambda span: values.__setitem__(span, work(span)), spans(count, size))
    return values


def run_split(kernel: Callable[..., Any], count: int, *args: Any, grain: int = 4096) -> None:
    """Call `kernel(start, stop, *args)` on one range per thread. Ranges start at multiples of `grain`."""
    grains = -(-count // grain)
    parts = min(thread_count(), grains // 2)
    if parts < 2:
        kernel(0, count, *args)
    else:
        run_tasks(lambda span: kernel(span.start, span.stop, *args), spans(count, grain * -(-grains // parts)))
