"""The two headline kernels on one core, beside that core's matrix-product rate and memory bandwidth."""

import datasets
import numpy as np
from harness import arguments, best_time, header, row

import graphssl
from graphssl.linalg import LaplacianSystem
from graphssl.linalg.cpu import CpuSteps
from graphssl.neighbors.ivf.cpu import CpuScanner
from graphssl.neighbors.ivf.kmeans import make_lists, nearby_centroids
from graphssl.runtime.threads import use_threads


def main():
    X = datasets.shifted_mnist(arguments(__doc__).data, 280_000)[0]
    weights = graphssl.build_graph(X).weights
    with use_threads(1):
        left, right, source, target = X[:2048], X[2048:4096].T, np.ones(2**26, np.float32), np.ones(2**26, np.float32)
        out = left @ right
        products = left.size * 2048 / best_time(lambda: np.matmul(left, right, out=out))[0] / 1e9
        bandwidth = 2 * source.nbytes / best_time(lambda: np.copyto(target, source))[0] / 1e9
        header("Kernel", "Rate", "Yardstick", "Ratio")

        scanner = CpuScanner(X)
        lists = make_lists(scanner, 288, np.random.default_rng(0))
        scanner.build(lists)
        queries = lists.members[: lists.starts[30]]
        near = nearby_centroids(lists.centroids[:30], lists.centroids, 200)
        probes = scanner.nearest_centroids(queries, lists.starts[:31], lists.centroids, near, 20)
        work = np.diff(lists.starts)[probes].sum() * X.shape[1] / 1e9
        for name, limits in (("without keeping any", np.zeros(len(queries), np.int64)), ("keeping the best 18", None)):
            rate = work / best_time(lambda limits=limits: scanner.estimate(queries, probes, 18, limits))[0]
            yardstick = f"{products:.0f} in float32 BLAS"
            row(f"8-bit scan, {name}", f"{rate:.0f} G multiply-adds/s", yardstick, f"{rate / products:.1f}×")

        steps = CpuSteps(LaplacianSystem(weights, 1e-3, np.ones(len(X), bool)).levels[0], 16)
        x, y = steps.zeros(2, len(X))
        x += 1
        rate = (8 * weights.nnz + 20 * len(X) + x.nbytes + y.nbytes) / best_time(lambda: steps.multiply(x, y))[0] / 1e9
        name = "sparse product of 16 columns, counting each array once"
        row(name, f"{rate:.1f} GB/s", f"{bandwidth:.1f} in a plain copy", f"{rate / bandwidth:.2f}×")


if __name__ == "__main__":
    main()
