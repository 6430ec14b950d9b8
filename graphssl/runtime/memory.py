"""Refuses a job that cannot fit, before it starts."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from graphssl.errors import InputError

TRIFLE = 2**27
CONTAINER = Path("/sys/fs/cgroup")


def available_memory() -> float:
    """Free memory, within any limit on this process or its container."""
    import psutil

    process = psutil.Process()
    free = [psutil.virtual_memory().available]
    if hasattr(psutil, "RLIMIT_AS") and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) > 0:
        free.append(limit - process.memory_info().vms)
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(OSError, ValueError):
            free.append(int((CONTAINER / name).read_text()) - process.memory_info().rss)
    return float(max(0, min(free)))


def require_memory(size: float, what: str, advice: str | Callable[[float], str]) -> None:
    """The advice may depend on the bytes that are free."""
    if size > TRIFLE and size > (available := available_memory()):
        advice = advice(available) if callable(advice) else advice
        raise InputError(f"{what} needs about {size / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB is free. {advice}")
