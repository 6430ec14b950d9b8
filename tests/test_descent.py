"""pynndescent, on the kinds of data that `auto` gives it, and the process that it runs in."""

import multiprocessing
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from helpers import all_distances, manifold

from graphssl import InputError, find_neighbors
from graphssl.neighbors import descent, search


def test_what_auto_gives_it_reaches_the_recall_on_any_number_of_threads(monkeypatch, tmp_path):
    """One test, because each process compiles for itself. Unoptimised, that takes half as long."""
    for name in ("OTHER_METRIC_BUDGET", "SPARSE_BUDGET", "FEWEST_SPARSE_ROWS"):
        monkeypatch.setattr(search, name, 0)
    server = descent.DescentServer()
    monkeypatch.setattr(descent, "_server", server)
    with monkeypatch.context() as unoptimised:
        unoptimised.setenv("NUMBA_OPT", "0")
        unoptimised.setenv("NUMBA_CACHE_DIR", str(tmp_path))
        server.start()
    dense = manifold(1500, 24)
    wide = manifold(1500, 200)
    sparse = sp.csr_matrix(np.where(wide > np.quantile(wide, 0.9, axis=1, keepdims=True), wide, 0))
    try:
        for X, metric in [(dense, "manhattan"), (sparse, "cosine")]:
            near = find_neighbors(X, 10, metric=metric, n_jobs=1)
            distances = all_distances(X, metric)
            recall = (near.distances <= np.sort(distances)[:, 9:10] * 1.0001).mean()
            assert near.backend == "pynndescent"
            assert recall >= 0.98
            assert near.recall == pytest.approx(recall, abs=0.01)
            np.testing.assert_allclose(near.distances, np.take_along_axis(distances, near.indices, 1), atol=1e-4)
            np.testing.assert_array_equal(find_neighbors(X, 10, metric=metric, n_jobs=2).indices, near.indices)
    finally:
        server.stop()


# Uses Numba as pynndescent does, with its thread pool and its disk cache, but compiles in a second.
STAND_IN = """
import os, numba, numpy as np

@numba.njit(parallel=True, cache=True)
def all_distances(rows):
    distances = np.empty((len(rows), len(rows)), np.float32)
    for i in numba.prange(len(rows)):
        for j in range(len(rows)):
            distances[i, j] = abs(rows[i, 0] - rows[j, 0])
    return distances

class NNDescent:
    def __init__(self, rows, metric, n_neighbors, **options):
        if metric == "canberra":
            raise ValueError("no such metric")
        if metric == "chebyshev":
            os._exit(9)
        distances = all_distances(rows)
        self.neighbor_graph = np.argsort(distances)[:, :n_neighbors], np.sort(distances)[:, :n_neighbors]
"""


@pytest.fixture
def stand_in(monkeypatch, tmp_path):
    """Files stand where Numba's cache folders would go, so that none can be written."""
    (tmp_path / "pynndescent.py").write_text(STAND_IN)
    (tmp_path / "__pycache__").touch()
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    descent._server.stop()
    yield
    descent._server.stop()


def finds_the_row_before(count, metric="manhattan"):
    near = find_neighbors(np.arange(count)[:, None] ** 2, 1, metric=metric, backend="pynndescent")
    return near.indices[1:, 0].tolist() == list(range(count - 1))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_it_works_without_a_cache_from_several_threads_and_after_fork(stand_in):
    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(finds_the_row_before, [30, 40, 50]))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(not finds_the_row_before(35)), daemon=True
    )
    child.start()
    assert finds_the_row_before(45)
    child.join(120)
    assert child.exitcode == 0


def test_its_errors_and_its_death_are_reported(stand_in):
    with pytest.raises(InputError, match="cannot search these features: no such metric"):
        finds_the_row_before(30, "canberra")
    with pytest.raises(InputError, match="ended with status 9"):
        finds_the_row_before(30, "chebyshev")
    assert finds_the_row_before(30)
