"""The limits that Linux control groups (containers, systemd, Slurm) put on this process.

A process belongs to one group per hierarchy, and the limits of all that group's ancestors bind it too. Version 2 has
a single hierarchy; version 1 has one for each controller. Elsewhere the files do not exist, and there is no limit.
"""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

MEMBERSHIP = Path("/proc/self/cgroup")
MOUNT = Path("/sys/fs/cgroup")

# For versions 2 and 1: the files with the limit and the use, and the prefix of the totals in memory.stat.
_MEMORY_FILES = (("memory.max", "memory.current", ""), ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"))


def memory_headroom() -> float:
    """The bytes that may still be taken before any of this process's groups reaches its limit."""
    headroom = math.inf
    for group in _groups("memory"):
        for limit_file, use_file, prefix in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # the other version's file, or "max"
                limit = int((group / limit_file).read_text())
                headroom = min(headroom, limit - _memory_held(group, use_file, prefix))
    return headroom


def cpu_quota() -> float:
    """How many cores' worth of time the tightest of this process's groups allows."""
    quotas = [math.inf]
    for group in _groups("cpu"):
        with suppress(OSError, ValueError):  # version 1, or "max"
            quota, period = (group / "cpu.max").read_text().split()
            quotas.append(int(quota) / int(period))
        with suppress(OSError, ValueError):
            quota = (group / "cpu.cfs_quota_us").read_text()
            period = (group / "cpu.cfs_period_us").read_text()
            quotas.append(int(quota) / int(period))
    return min(quota for quota in quotas if quota > 0)  # version 1 writes -1 for none


def _memory_held(group: Path, use_file: str, prefix: str) -> int:
    """What the group's processes use, less the cached files that the system gives up on demand."""
    used = 0
    with suppress(OSError):
        used = int((group / use_file).read_text())
        counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        used -= sum(int(counts.get(prefix + name, 0)) for name in ("active_file", "inactive_file"))
    return max(0, used)


def _groups(controller: str) -> Iterator[Path]:
    """The folders of this process's group and its ancestors. A container sees only the last few, as the root."""
    try:
        lines = MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, name = line.split(":", 2)
        if controllers and controller not in controllers.split(","):
            continue
        root = MOUNT / controller if controllers else MOUNT
        parts = Path(name).parts[1:]
        # Without a namespace of its own, a container is told its full path but has only some tail of it mounted.
        while parts and not root.joinpath(*parts).is_dir():
            parts = parts[1:]
        for depth in range(len(parts) + 1):
            yield root.joinpath(*parts[:depth])
