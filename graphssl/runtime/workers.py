"""Tasks that run on the Dask cluster if there is one, and otherwise here and now.

A task's result is referred to by a handle, which other tasks take in its place. Nothing is scattered: Dask
recomputes the results that it loses with a worker, but not scattered data.
"""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from uuid import uuid4

import numpy as np

from graphssl.runtime.placement import placement
from graphssl.runtime.progress import report_progress
from graphssl.runtime.threads import use_threads


class Workers:
    """With no client, a handle is the result itself."""

    def __init__(self, client: Any = None) -> None:
        self.client = client

    @classmethod
    def current(cls) -> "Workers":
        return cls(placement().client)

    def submit(self, work: Callable[..., Any], *args: Any) -> Any:
        if self.client is None:
            return work(*args)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"{work.__name__.strip('_<>')}-{uuid4().hex}"
            return self.client.submit(_on_one_thread, work, *args, key=key)

    def share(self, value: Any) -> Any:
        """A handle, so that many tasks can take the value although it is sent once."""
        return self.submit(lambda parcel: parcel.value, _Parcel(value))

    def results(self, handles: Iterable[Any], total: int = 0) -> Iterator[Any]:
        """In order. A cluster gets all the tasks at once; here, each runs when its result is asked for."""
        waiting = iter(handles) if self.client is None else _drained(deque(handles))
        for done, handle in enumerate(waiting, 1):
            yield handle if self.client is None else handle.result()
            if total:
                report_progress(done / total)


class _Parcel:
    """Hides a value from Dask, which would search a list or tuple for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value


class Sized:
    """Tells Dask the memory that an object's arrays take, so that it spills and places tasks well."""

    def __sizeof__(self) -> int:
        return _bytes(list(vars(self).values()))


def _bytes(value: Any) -> int:
    if isinstance(value, list | tuple):
        return sum(map(_bytes, value))
    return value.nbytes if isinstance(value, np.ndarray) else value.__sizeof__()


def _drained(handles: deque) -> Iterator[Any]:
    """Lets go of each handle, and so of its result on the worker."""
    while handles:
        yield handles.popleft()


def _on_one_thread(work: Callable[..., Any], *args: Any) -> Any:
    with use_threads(1):  # a worker runs one task on each of its own threads
        return work(*args)
