"""Tasks that run on the Dask cluster if there is one, and otherwise here and now.

A task's result is referred to by a handle, which other tasks take in its place. Nothing is scattered: Dask
recomputes the results that it loses with a worker, but not scattered data.
"""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias
from uuid import uuid4

import numpy as np

from graphssl.errors import InputError, name_some
from graphssl.runtime.progress import report_progress
from graphssl.runtime.threads import use_threads

if TYPE_CHECKING:
    from distributed import Client

# Stands for a task's result: a Dask future on a cluster, and the result itself without one.
Handle: TypeAlias = Any


class Workers:
    """Get one from `Resources.workers`. `Workers()` runs every task at once, in the calling thread."""

    def __init__(self, client: Client | None = None) -> None:
        self.client = client

    def submit(self, work: Callable[..., object], *args: object) -> Handle:
        """Start `work(*args)`. An argument that is a handle arrives as its result."""
        if self.client is None:
            return work(*args)
        key = f"{work.__name__.strip('_<>')}-{uuid4().hex}"
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_on_one_thread, work, *args, key=key)

    def share(self, value: object) -> Handle:
        """A handle, so that many tasks can take the value although it is sent once."""
        return self.submit(_unwrap, _Parcel(value))

    def results(self, handles: Iterable[Handle], total: int = 0) -> Iterator[Any]:
        """The results in order, with progress reported if their `total` is given.

        A cluster gets all the tasks at once. Without one, each runs when its result is asked for.
        """
        results = iter(handles) if self.client is None else _awaited(deque(handles))
        for done, result in enumerate(results, 1):
            yield result
            if total:
                report_progress(done / total)


def check_cluster(client: Client) -> None:
    """Refuse a cluster that cannot import graphssl. The scheduler needs it too, to unpack the tasks."""

    def has_graphssl() -> bool:  # a nested function is sent by value, so it runs without the package
        return find_spec("graphssl") is not None

    answers = {"the scheduler": client.run_on_scheduler(has_graphssl)}
    for address, answer in client.run(has_graphssl, on_error="ignore").items():
        answers[f"the worker {address}"] = answer
    lacking = [name for name, answer in answers.items() if not answer]
    if lacking:
        raise InputError(
            f"graphssl is not installed on {name_some(lacking, 3)}. "
            "Install the same version on the Dask scheduler and on every worker."
        )


class Sized:
    """Tells Dask the memory that an object's arrays take, so that it spills and places tasks well."""

    def __sizeof__(self) -> int:
        return _count_bytes(list(vars(self).values()))


def _count_bytes(value: object) -> int:
    if isinstance(value, list | tuple):
        return sum(_count_bytes(item) for item in value)
    return value.nbytes if isinstance(value, np.ndarray) else value.__sizeof__()


class _Parcel:
    """Hides a value from Dask, which would search a list or tuple for tasks."""

    def __init__(self, value: object) -> None:
        self.value = value


def _unwrap(parcel: _Parcel) -> object:
    return parcel.value


def _awaited(futures: deque[Handle]) -> Iterator[object]:
    """Lets go of each future in turn, and so of its result on the worker."""
    while futures:
        yield futures.popleft().result()


def _on_one_thread(work: Callable[..., object], *args: object) -> object:
    with use_threads(1):  # a worker runs one task on each of its own threads
        return work(*args)
