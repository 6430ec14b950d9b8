"""A real cluster: two worker processes on loopback."""

import os
import signal
import socket
import subprocess
import sys

import dask.array
import numpy as np
import polars as pl
import pytest
import zarr
from distributed import Client, LocalCluster, Nanny, Scheduler, SpecCluster
from helpers import assert_valid, blobs, clumps, reveal, true_neighbors
from llvmlite.binding import get_host_cpu_features

from graphssl import InputError, audit_labels, build_graph, compare, find_neighbors, propagate
from graphssl.cli import main, resources
from graphssl.linalg import blocks
from graphssl.neighbors.ivf.cpu import CpuScanner
from graphssl.neighbors.ivf.shard import Shard
from graphssl.neighbors.shortlist import indices_of
from graphssl.runtime.rows.remote import RemoteRows
from graphssl.runtime.workers import Workers

X, TRUTH = clumps(8000)
Y = reveal(TRUTH, 5)


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture(scope="module")
def alone():
    return propagate(X, Y)


def test_labels_equal_one_machines_and_the_features_stay_on_the_workers(client, alone, monkeypatch):
    many = np.tile(X, (3, 1)) + np.random.default_rng(0).normal(0, 0.05, (3 * len(X), X.shape[1])).astype(np.float32)
    y, fetched, fetch = np.r_[Y, np.full(2 * len(Y), -1)], [], RemoteRows.__getitem__
    monkeypatch.setattr(RemoteRows, "__getitem__", lambda *args: fetched.append(rows := fetch(*args)) or rows)
    result, expected = propagate(dask.array.from_array(many, (5000, 30)), y, client=client), propagate(many, y)
    assert_valid(result, y)
    assert (result.labels == expected.labels).mean() >= 0.98
    assert result.graph.fingerprint == expected.graph.fingerprint
    assert max(map(len, fetched)) < 0.4 * len(many)


def test_a_worker_killed_in_the_search_changes_nothing(client, alone, monkeypatch):
    features = dask.array.from_array(X, (1000, -1))
    expected, submit, killed = propagate(features, Y, client=client), Workers.submit, []

    def submit_and_kill(workers, work, *args):
        handle = submit(workers, work, *args)
        if work is Shard.reply and not killed:
            handle.result()
            holder = client.who_has([handle])[handle.key][0]
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)
        return handle

    monkeypatch.setattr(Workers, "submit", submit_and_kill)
    result = propagate(features, Y, client=client)
    assert killed
    assert (result.labels == expected.labels).all()
    assert (result.labels == alone.labels).mean() >= 0.98
    client.wait_for_workers(2)


def test_classes_are_solved_in_blocks_on_the_workers(client, monkeypatch):
    monkeypatch.setattr(blocks, "FEWEST_TO_MOVE", 0)
    points, truth = blobs([30] * 40, gap=3)
    graph, y = build_graph(points, connect=True), reveal(truth, 2)
    expected = propagate(graph, y, method="spreading").scores
    monkeypatch.setattr(blocks, "solve_block", None)  # in this process only
    np.testing.assert_allclose(propagate(graph, y, method="spreading", client=client).scores, expected, atol=1e-6)


def test_a_far_group_is_joined_and_an_array_is_sent(client):
    points, truth = blobs([2000, 2000, 200], columns=12)
    y = reveal(truth, [3, 3, 0])
    assert (propagate(points, y, client=client).status[truth == 2] == "distant").all()
    assert not audit_labels(points, y, client=client).flagged.any()


def test_the_search_reaches_its_recall(client):
    near, exact = (
        find_neighbors(X, 10, metric="cosine", client=client),
        find_neighbors(X, 10, metric="cosine", recall=1),
    )
    assert (near.distances <= exact.distances[:, -1:] * 1.0001).mean() >= 0.975


def cluster_of(*environments):
    """A worker for each set of environment variables, named by its place."""
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    workers = {
        name: {"cls": Nanny, "options": {"nthreads": 1, "env": env, **loopback}}
        for name, env in enumerate(environments)
    }
    return SpecCluster(workers, {"cls": Scheduler, "options": {"dashboard": False, **loopback}})


@pytest.mark.skipif(not get_host_cpu_features().get("avx2"), reason="this processor has no AVX2")
def test_a_shard_moves_between_workers_with_and_without_16_bit_sums(rng):
    points = rng.normal(size=(2000, 64)).astype(np.float32)
    generic = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}  # quantises as VNNI does
    haswell = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2"}
    with cluster_of(generic, haswell) as cluster, Client(cluster, set_as_default=False) as client:
        for builder, searcher in [(0, 1), (1, 0)]:
            shard = client.submit(Shard, CpuScanner, points, None, 288, 0, workers=[builder], pure=False)
            _, found = client.submit(Shard.search, shard, 0, points, None, 12, workers=[searcher]).result()
            assert (indices_of(found, 6)[:, 1:] == true_neighbors(points, 5)[0]).mean() > 0.99


def test_a_worker_without_graphssl_is_named():
    with cluster_of({}) as cluster, Client(cluster, set_as_default=False) as client:
        client.run(lambda: sys.modules.update(graphssl=None))  # makes its import fail
        with pytest.raises(InputError, match=r"graphssl is not installed on the worker tcp://127\.0\.0\.1"):
            propagate(X, Y, client=client)


def write_folder(folder):
    frame = pl.DataFrame({"id": [f"r{row}" for row in range(len(X))], "embedding": X, "label": Y})
    folder.mkdir()
    for number, part in enumerate(frame.iter_slices(700)):
        part.write_parquet(folder / f"part.{number}.parquet")
    (folder / "_SUCCESS").touch()


@pytest.mark.parametrize("is_spread", [True, False])
@pytest.mark.parametrize("name", ["parts", "store.zarr"])
def test_the_command_reads_folders(client, alone, tmp_path, name, is_spread):
    if name == "parts":
        write_folder(tmp_path / name)
    else:
        zarr.save_group(tmp_path / name, X=X, y=Y)
    flags = ["--scheduler", client.scheduler.address] * is_spread
    assert not main(["propagate", str(tmp_path / name), "--top", "2", *flags])
    table = pl.read_csv(tmp_path / f"{name.removesuffix('.zarr')}.labels.csv")
    assert (table["label"].to_numpy() == alone.labels).mean() >= 0.98
    assert table["id"][-1] == ("r7999" if name == "parts" else 7999)
    assert (table["top_1"] == table["label"]).all()
    assert (table["top_1_p"] >= table["top_2_p"]).all()


def test_python_takes_a_parquet_folder_and_names_a_bad_file(client, alone, tmp_path):
    write_folder(folder := tmp_path / "parts")
    assert (propagate(folder, "label", client=client).labels == alone.labels).mean() >= 0.98
    (folder / "part.3.parquet").write_bytes(b"cut short")
    with pytest.raises(InputError, match="Cannot read"):
        propagate(folder, "label", client=client)


def test_compare_spreads_its_grid(client, digits):
    options = {"graphs": ["knn", "rgcli"], "methods": ["poisson"], "labels_per_class": [2], "repeats": 2}
    expected, table = (compare(digits[0], digits[2], client=where, **options) for where in (None, client))
    np.testing.assert_allclose(table["accuracy"], expected["accuracy"])


def test_what_needs_all_the_features_says_so(client):
    with pytest.raises(InputError, match="all the features on one machine"):
        propagate(X, Y, method="laprls", client=client)
    with pytest.raises(InputError, match=r"must be a dask\.distributed\.Client"):
        propagate(X, Y, client=client.scheduler.address)


def test_the_command_starts_its_own_workers(alone, tmp_path):
    np.savez(tmp_path / "data.npz", X=X, y=Y)
    command = [sys.executable, "-m", "graphssl", "propagate", tmp_path / "data.npz", "--workers", "2"]
    assert "suspects" not in subprocess.run(command, check=True, capture_output=True, text=True).stderr
    assert (pl.read_csv(tmp_path / "data.labels.csv")["label"].to_numpy() == alone.labels).mean() >= 0.98


def test_a_silent_scheduler_is_an_error(monkeypatch, capsys):
    monkeypatch.setattr(resources, "PATIENCE", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        assert main(["propagate", "data.npz", "--scheduler", f"tcp://127.0.0.1:{reserved.getsockname()[1]}"]) == 2
    assert "Cannot reach a Dask scheduler" in capsys.readouterr().err
