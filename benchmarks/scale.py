"""Time and memory up to ten million rows and a thousand classes; the preconditioner; threads; a cluster; a GPU."""

import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import datasets
import numpy as np
import scipy.sparse as sp
from harness import arguments, best_time, header, installed, row, run_python

import graphssl
from graphssl.linalg import LaplacianSystem
from graphssl.runtime import threads

PLAIN = {"features": "raw", "graph": "knn", "method": "poisson"}


def hidden(truth, per_class=10):
    return datasets.reveal(truth, datasets.per_class(truth, per_class))


def _write(folder, scratch, rows, classes):
    if classes == 10:
        truth = datasets.write_moved_mnist(folder, f"{scratch}/X.npy", rows)
    else:
        X, truth = datasets.blobs(rows, 64, classes)
        np.save(f"{scratch}/X.npy", X)
    np.save(f"{scratch}/y.npy", hidden(truth, 10 if classes == 10 else 3))
    np.save(f"{scratch}/truth.npy", truth)


def _accuracy(scratch):
    import polars

    return (polars.read_csv(f"{scratch}/X.labels.csv")["label"].to_numpy() == np.load(f"{scratch}/truth.npy")).mean()


def from_a_file(folder, shapes):
    """The whole command, with its summary. Other processes hold the data, as a child inherits its parent's peak."""
    header("Rows", "Classes", "Options", "Time, s", "Peak, GB", "Accuracy")
    for rows, classes in shapes:
        with tempfile.TemporaryDirectory() as scratch:

            def apart(*call):
                with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                    return pool.submit(*call).result()

            apart(_write, folder, scratch, rows, classes)
            for name, options in {"defaults": {}, "`knn`, `poisson`": PLAIN}.items():
                flags = [f"--{option}={value}" for option, value in options.items()]
                command = partial(
                    run_python, "-m", "graphssl", "propagate", f"{scratch}/X.npy", f"--labels={scratch}/y.npy", *flags
                )
                seconds, peak = best_time(command, 2 if rows * classes < 10**7 else 1, 60)
                row(f"{rows:,}", f"{classes:,}", name, seconds, peak / 1e9, f"{apart(_accuracy, scratch):.1%}")


def rows(folder):
    from_a_file(folder, [(10**5, 10), (10**6, 10), (10**7, 10)])


def classes(folder):
    from_a_file(folder, [(200_000, 1000)])


def whole_job(folder):
    from defaults import assembled

    header("Data", "Job", "Time, s", "Accuracy", "Against pynndescent + GraphLearning")
    for name, (X, truth) in {"1,000,000 × 128": datasets.shifted_mnist(folder, 10**6)}.items():
        y, few = hidden(truth), hidden(truth[:20_000])
        runs = {
            "pynndescent + GraphLearning": assembled,
            "`knn`, `poisson`": lambda X, y: graphssl.propagate(X, y, **PLAIN).labels,
            "defaults": lambda X, y: graphssl.propagate(X, y).labels,
        }
        times = []
        for job, run in runs.items():
            run(X[:20_000], few)
            seconds, labels = best_time(partial(run, X, y), 2, 30)
            times.append(seconds)
            row(name, job, seconds, f"{(labels == truth).mean():.1%}", f"{times[0] / seconds:.1f}×")


def preconditioner(folder):
    """Ten right-hand sides of the harmonic system, set-up included. Both stop within about 1e-4 of the solution."""
    import pyamg

    rng, moved = np.random.default_rng(0), datasets.shifted_mnist(folder, 10**6, 32)[0]
    graphs = {
        "2-D points": lambda n: graphssl.build_graph(rng.random((n, 2)), connect=True),
        "shifted MNIST": lambda n: graphssl.build_graph(moved[:n], connect=True),
        "band": lambda n: graphssl.build_graph(np.arange(n)[:, None], k=4),
        "tree": lambda n: graphssl.Graph.from_edges(np.c_[1:n, (rng.random(n - 1) * np.arange(1, n)).astype(int)]),
        "path": lambda n: graphssl.Graph.from_edges(np.c_[1:n, 0 : n - 1]),
    }
    header("Graph", "Iterations at 10⁴, 10⁵, 10⁶ rows", "At 10⁵ rows, s", "PyAMG's iterations at 10⁴, 10⁵", "At 10⁵, s")
    for name, make in graphs.items():
        ours, theirs = {}, {}
        for n in (10**4, 10**5, 10**6):
            W, is_free = make(n).weights, np.ones(n, bool)
            is_free[held := rng.choice(n, 10, replace=False)] = False
            B = W[:, held].toarray()

            def solve(W=W, is_free=is_free, B=B, border=np.flatnonzero(B.any(axis=1))):  # noqa: B008
                with threads.use_threads(None):
                    return LaplacianSystem(W, 0, is_free).solve(border, B[border], 1e-4).convergence.iterations

            def peer(W=W, is_free=is_free, B=B):
                A = (sp.diags(W.sum(axis=1, dtype=float).A1) - W).tocsr()[is_free][:, is_free]
                levels, histories = pyamg.smoothed_aggregation_solver(A), [[] for _ in B.T]
                for b, history in zip(B[is_free].T.astype(float), histories, strict=True):
                    levels.solve(b, tol=1e-5, accel="cg", residuals=history)
                return max(map(len, histories)) - 1

            ours[n] = best_time(solve, 2, 3)
            theirs |= {n: best_time(peer, 1)} if n < 10**6 else {}
        counts = (", ".join(str(steps) for _, steps in runs.values()) for runs in (ours, theirs))
        row(name, next(counts), ours[10**5][0], next(counts), theirs[10**5][0])


def serial(folder):
    """With tasks cut for 16 threads but run on one, each parallel step is charged its longest task or a 16th of all."""
    X, truth = datasets.shifted_mnist(folder, 10**6, 64)
    y, original, state = hidden(truth), threads.run_tasks, threading.local()

    def modelled(work, tasks, report=False):
        if getattr(state, "is_inside", False):
            return list(map(work, tasks))
        state.is_inside, results, times = True, [], [0.0]
        for task in tasks:
            started = time.perf_counter()
            results.append(work(task))
            times.append(time.perf_counter() - started)
        state.is_inside, state.saved = False, state.saved + sum(times) - max(max(times), sum(times) / 16)
        state.shared += sum(times) * (len(tasks) > 1)
        return results

    header("Job", "One thread, s", "Two threads, s", "Serial share", "Modelled for 16 cores, s")
    for name, options in {"`knn`, `poisson`": PLAIN, "defaults": {}}.items():
        graphssl.propagate(X[:20_000], hidden(truth[:20_000]), **options)
        two = best_time(partial(graphssl.propagate, X, y, n_jobs=2, **options), 1)[0]
        users = [module for module in list(sys.modules.values()) if vars(module).get("run_tasks") is original]
        state.saved = state.shared = 0.0
        for module in users:
            module.run_tasks = modelled
        one = best_time(partial(graphssl.propagate, X, y, n_jobs=16, **options), 1)[0]
        for module in users:
            module.run_tasks = original
        row(name, one, two, f"{1 - state.shared / one:.0%}", one - state.saved)


def spilling(folder):
    cluster(folder, 400, "1.5 GB", "defaults", {})


def cluster(folder, columns=64, limit="4 GB", name="`knn`, `poisson`", options=PLAIN):
    import dask.array
    import zarr
    from distributed import Client, LocalCluster

    header("Features", "Limit per worker", "Options", "Two threads, s", "Two workers, s", "Ratio", "Equal labels")
    local = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as scratch,
        LocalCluster(n_workers=2, memory_limit=limit, **local) as pool,
        Client(pool, set_as_default=False) as client,
    ):
        truth = datasets.write_moved_mnist(folder, f"{scratch}/X.npy", 10**6, columns)
        X, runs = np.load(f"{scratch}/X.npy", mmap_mode="r"), []
        zarr.create_array(f"{scratch}/X.zarr", data=X, chunks=(2**22 // columns, columns), compressors=None)
        for source, where in ((X, None), (dask.array.from_zarr(f"{scratch}/X.zarr"), client)):
            _calibrated(source[:150_000], hidden(truth[:150_000]), client=where, **options)
            runs.append(best_time(partial(_calibrated, source, hidden(truth), client=where, **options), 1))
        (here, expected), (there, labels) = runs
        size = f"{len(X):,} × {columns}, {X.nbytes / 1e9:.2f} GB"
        row(size, limit, name, here, there, there / here, f"{(labels == expected).mean():.1%}")


def _calibrated(X, y, **options):
    result = graphssl.propagate(X, y, **options)
    assert result.confidence.any()
    return result.labels


def gpu(folder):
    if not installed("torch") or not (torch := __import__("torch")).cuda.is_available():
        return print("(no GPU)")
    X, truth = datasets.shifted_mnist(folder, 10**6)
    y, tensor = hidden(truth), torch.tensor(X, device="cuda")

    def tiled():
        half = (tensor / tensor.std()).half()
        norms = half.square().sum(dim=1)
        return torch.cat(
            [torch.addmm(norms, part, half.T, alpha=-2).topk(16, largest=False)[1] for part in half.split(4096)]
        ).cpu()

    header("Job", "Time, s", "Quality")
    row("tiled half-precision matmul and topk", best_time(tiled, 2, 60)[0], "")
    seconds, near = best_time(partial(graphssl.find_neighbors, tensor), 4, 60)
    row("search", seconds, f"recall {near.recall:.3f}")
    for name, options in {"`knn`, `poisson`": PLAIN, "defaults": {}}.items():
        seconds, result = best_time(partial(graphssl.propagate, tensor, y, **options), 4, 60)
        row(name, seconds, f"{(result.labels == graphssl.propagate(X, y, **options).labels).mean():.2%} as on the CPU")
    return None


if __name__ == "__main__":
    args = arguments(
        __doc__, ("rows", "classes", "whole_job", "preconditioner", "serial", "cluster", "spilling", "gpu")
    )
    for case in args.cases:
        globals()[case](args.data)
