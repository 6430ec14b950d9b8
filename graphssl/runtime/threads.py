"""A Python thread pool for kernels that release the GIL.

Numba's own threading layers are avoided: they abort when entered from two threads, or hang after fork.
"""

import math
import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TypeVar

import numba
import numpy as np
import numpy.typing as npt
from threadpoolctl import OpenBLASController, ThreadpoolController

from graphssl.errors import check_count
from graphssl.runtime.limits import cpu_quota
from graphssl.runtime.progress import report_progress

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def count_cores() -> int:
    """The cores that this process may run on (or NUMBA_NUM_THREADS), within its container's quota of time."""
    return math.ceil(min(numba.config.NUMBA_NUM_THREADS, cpu_quota()))


CORES = count_cores()
_requested: ContextVar[int] = ContextVar("threads", default=CORES)


class _ProcessState:
    """The pool, and the count of calls that are holding BLAS to one thread."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        # The caller's thread works too. Work that a pool's thread starts in turn stays on that thread.
        self.pool = ThreadPoolExecutor(max(1, CORES - 1), "graphssl", initializer=_requested.set, initargs=(1,))
        self.blas_lock = threading.Lock()
        self.blas_users = 0
        self.blas_limit = ExitStack()


_state = _ProcessState()
if hasattr(os, "register_at_fork"):  # a child inherits the pool but none of its threads
    os.register_at_fork(after_in_child=_state.reset)


def thread_count() -> int:
    return _requested.get()


def count_threads(n_jobs: int | None) -> int:
    """None keeps the present count, -1 is every core, -2 all but one, and so on."""
    if n_jobs is None:
        return thread_count()
    if isinstance(n_jobs, int | np.integer) and n_jobs < 0:
        return max(1, CORES + 1 + int(n_jobs))
    check_count("n_jobs", n_jobs)
    return int(n_jobs)


@contextmanager
def use_threads(n_jobs: int | None) -> Iterator[None]:
    """Run the enclosed work on `count_threads(n_jobs)` threads."""
    token = _requested.set(count_threads(n_jobs))
    try:
        with _serial_blas():
            yield
    finally:
        _requested.reset(token)


@contextmanager
def _serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread while any call is running, because its idle threads spin and would starve ours."""
    with _state.blas_lock:
        if not _state.blas_users:
            _state.blas_limit.callback(_blas().limit(limits=1).restore_original_limits)
        _state.blas_users += 1
    try:
        yield
    finally:
        with _state.blas_lock:
            _state.blas_users = max(0, _state.blas_users - 1)  # a forked child may leave what its parent entered
            if not _state.blas_users:
                # threadpoolctl heeds only the thread that set the limit, and the last to leave may be another.
                OpenBLASController.clear_controlling_thread(force=True)
                _state.blas_limit.close()
                OpenBLASController.clear_controlling_thread()


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # loads SciPy's BLAS, which Numba would load later anyway

    return ThreadpoolController().select(user_api="blas")


def run_tasks(work: Callable[[Task], Outcome], tasks: Sequence[Task], *, report: bool = False) -> list[Outcome]:
    """Return `work(task)` for each task, in order. The caller's thread works too, so Ctrl-C is prompt."""
    outcomes: dict[int, Outcome] = {}
    pending = list(reversed(range(len(tasks))))

    def drain() -> None:
        try:
            while True:
                try:
                    position = pending.pop()
                except IndexError:
                    return
                outcomes[position] = work(tasks[position])
                if report:
                    report_progress(1 - len(pending) / len(tasks))
        finally:
            pending.clear()  # after an error, the other threads stop too

    # A cancelled helper stays in a busy pool's queue, where it must not keep the work's arrays alive.
    helper_count = min(thread_count(), len(tasks)) - 1
    helpers = [_state.pool.submit(weakref.proxy(drain)) for _ in range(helper_count)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [outcomes[position] for position in range(len(tasks))]


def ceil_div(count: int, size: int) -> int:
    """How many pieces of `size` it takes to hold `count`."""
    return -(-count // size)


def spans(count: int, size: int) -> list[slice]:
    """Cut `range(count)` into consecutive slices of at most `size`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def in_spans(work: Callable[[slice], npt.ArrayLike], count: int, dtype: npt.DTypeLike, size: int = 2**16) -> np.ndarray:
    """An array whose values `work` gives for a span at a time: on every thread, and without large temporaries."""
    values = np.empty(count, dtype)

    def fill(span: slice) -> None:
        values[span] = work(span)

    run_tasks(fill, spans(count, size))
    return values


def run_split(kernel: Callable[..., object], count: int, *args: object, grain: int = 4096) -> None:
    """Call `kernel(start, stop, *args)` on one range per thread.

    Ranges start at multiples of `grain`, and a thread is woken only if it gets two grains or more.
    """
    grains = ceil_div(count, grain)
    threads = min(thread_count(), grains // 2)
    if threads < 2:
        kernel(0, count, *args)
    else:
        run_tasks(lambda span: kernel(span.start, span.stop, *args), spans(count, grain * ceil_div(grains, threads)))
