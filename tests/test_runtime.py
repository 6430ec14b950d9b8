"""Resources, seeds, and the limits of control groups."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from graphssl import InputError
from graphssl.runtime import limits, memory, threads
from graphssl.runtime.resources import current_resources, use_resources
from graphssl.runtime.seeds import as_seed

GB = 10**9


def test_resources_are_inherited_and_can_be_entered_again_from_another_thread():
    def threads_inside(resources):
        with resources.active():
            return current_resources().threads

    with use_resources(5), use_resources(None) as kept:
        assert kept == current_resources()
    assert current_resources().threads == threads.CORES
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(threads_inside, kept).result() == 5


def test_seeds():
    assert as_seed(np.int64(7)) == 7
    for make in (np.random.default_rng, np.random.RandomState):
        assert as_seed(make(1)) == as_seed(make(1)) != as_seed(make(2))
    assert len({as_seed(None) for _ in range(5)}) > 1


@pytest.mark.parametrize("seed", [-1, 1.5, "0", True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InputError, match="random_state must be"):
        as_seed(seed)


@pytest.fixture
def control_groups(tmp_path, monkeypatch):
    def lay_out(membership, files):
        for name, content in {"membership": membership, **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    monkeypatch.setattr(limits, "MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(limits, "MOUNT", tmp_path)
    monkeypatch.setattr("numba.config.NUMBA_NUM_THREADS", 64)
    return lay_out


VERSION_2 = {
    "jobs/memory.max": GB,
    "jobs/memory.current": 9 * GB // 10,
    "jobs/memory.stat": f"anon 1\nactive_file {GB // 20}\ninactive_file {GB // 20}",
    "jobs/cpu.max": "250000 100000",
    "jobs/ours/memory.max": "max",
    "jobs/ours/cpu.max": "max 100000",
    "jobs/theirs/memory.max": 1,
    "jobs/theirs/cpu.max": "1 100000",
}
VERSION_1 = {
    "memory/memory.limit_in_bytes": 2**63 - 4096,
    "memory/jobs/memory.limit_in_bytes": 5 * GB,
    "memory/jobs/ours/memory.limit_in_bytes": GB,
    "memory/jobs/ours/memory.usage_in_bytes": 9 * GB // 10,
    "memory/jobs/ours/memory.stat": f"inactive_file 0\ntotal_inactive_file {GB // 10}",
    "cpu/cpu.cfs_quota_us": -1,
    "cpu/cpu.cfs_period_us": 100000,
    "cpu/batch/cpu.cfs_quota_us": 250000,
    "cpu/batch/cpu.cfs_period_us": 100000,
}


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/jobs/ours", VERSION_2),
        ("0::/host/container/jobs/ours", VERSION_2),
        ("0::/", {name.removeprefix("jobs/"): content for name, content in VERSION_2.items()}),
        ("4:memory:/jobs/ours\n2:cpu,cpuacct:/batch\n1:name=systemd:/\n0::/", VERSION_1),
    ],
)
def test_the_tightest_of_nested_limits_binds(control_groups, membership, files):
    control_groups(membership, files)
    assert limits.memory_headroom() == GB // 5
    assert threads.count_cores() == 3
    with pytest.raises(InputError, match=r"needs about 0\.3 GB, but 0\.2 GB is free"):
        memory.require_memory(0.3 * GB, "The job", "")


def test_without_control_groups_there_is_no_limit(control_groups):
    assert limits.memory_headroom() == np.inf
    assert threads.count_cores() == 64
