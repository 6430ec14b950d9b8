"""Values that are computed when they are first needed."""

from collections.abc import Callable
from typing import Generic, TypeVar

Owner = TypeVar("Owner")
Value = TypeVar("Value")


class lazy(Generic[Owner, Value]):
    """`functools.cached_property` without a lock.

    Python 3.11's holds one lock for all instances while it computes, so a child that is forked meanwhile waits for
    ever. Here two threads may both compute the value, and both get the one that was stored first.
    """

    def __init__(self, compute: Callable[[Owner], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Owner, owner: type | None = None) -> Value:
        if instance is None:
            return self  # type: ignore[return-value]
        stored: dict[str, Value] = vars(instance)
        return stored.setdefault(self._compute.__name__, self._compute(instance))


class Deferred(Generic[Value]):
    """A value that is computed on the first call, without a lock. What the computation held on to is then let go."""

    def __init__(self, compute: Callable[[], Value] | None) -> None:
        self._compute = compute
        self._values: list[Value] = []

    @classmethod
    def ready(cls, value: Value) -> "Deferred[Value]":
        deferred = cls(None)
        deferred._values.append(value)
        return deferred

    def __call__(self) -> Value:
        compute = self._compute
        if compute is not None:
            self._values.append(compute())
            self._compute = None
        return self._values[0]
