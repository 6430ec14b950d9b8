"""An attribute that is computed when it is first read."""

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
