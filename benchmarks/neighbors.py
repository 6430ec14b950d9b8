"""The 15-neighbour search beside pynndescent, faiss and scikit-learn, each at its cheapest setting for recall 0.98.

Finding a peer's setting is not timed; graphssl's own tuning is.
"""

import datasets
import faiss
import numpy as np
import scipy.sparse as sp
from harness import arguments, best_time, header, row
from pynndescent import NNDescent
from sklearn.neighbors import NearestNeighbors

import graphssl

K, RECALL = 15, 0.98
CASES = {
    "mnist": lambda folder: datasets.load(folder, "mnist")[0],
    "million": lambda folder: datasets.shifted_mnist(folder, 10**6)[0],
    "2000-rows": lambda folder: datasets.load(folder, "mnist", 2000)[0],
    "3-d": lambda folder: np.random.default_rng(0).normal(size=(200_000, 3)).astype(np.float32),
    "embeddings": lambda folder: datasets.load(folder, "banking77")[0],
    "tf-idf": lambda folder: datasets.banking_tfidf(folder)[0],
}


class Judge:
    """Recall on 2,000 rows, by distance so that ties count."""

    def __init__(self, X, metric):
        self.rows = np.random.default_rng(1).choice(X.shape[0], 2000, replace=False)
        exact = NearestNeighbors(n_neighbors=K + 1, algorithm="brute", metric=metric).fit(X)
        self.limits = exact.kneighbors(X[self.rows])[0][:, -1:] * (1 + 1e-4) + 1e-6

    def __call__(self, distances):
        """Takes the sampled rows' distances, without each row's own."""
        return float((distances[:, :K] <= self.limits).mean())


def pynndescent_runs(X, metric, judge):
    NNDescent(X[:2000], metric, n_neighbors=K + 1)  # compiles
    for trees in (4, 8, None) if X.shape[0] < 500_000 else (None,):
        for width in (K + 1, 20, 25, 32, 48):
            seconds, (_, distances) = best_time(
                lambda t=trees, w=width: NNDescent(X, metric, n_neighbors=w, n_trees=t, n_jobs=-1).neighbor_graph, 3
            )
            yield (
                f"pynndescent, {width} neighbours, {trees or 'default'} trees",
                seconds,
                (recall := judge(distances[judge.rows, 1:])),
            )
            if recall >= RECALL:
                break


def faiss_runs(X, metric, judge):
    n, d = X.shape
    cells = 2 ** round(np.log2(1.5 * np.sqrt(n)))
    recipes = [f"IVF{cells},Flat"] if n < 500_000 else []
    recipes += ["Flat"] if n <= 20_000 else ["HNSW16"] * (n < 500_000)
    if d >= 128 and n > 20_000:
        reduction, width = ("PCA192,", 192) if d > 256 else ("", d)
        recipes += [f"{reduction}IVF{cells},PQ{width // 2}x4fsr,RFlat"]
        recipes += [f"{reduction}IVF{cells // 2},SQ8,RFlat"] * bool(reduction)

    def build(recipe):
        index = faiss.index_factory(d, recipe)
        if "IVF" in recipe:
            faiss.extract_index_ivf(index).cp.min_points_per_centroid = 1
        index.train(X[np.random.default_rng(0).choice(n, min(n, 40 * cells), replace=False)])
        index.add(X)
        return index

    for recipe in recipes:
        building, index = best_time(lambda recipe=recipe: build(recipe), 3)
        knob = "nprobe" if "IVF" in recipe else "efSearch"
        for effort in np.unique(np.geomspace(1, 512, 36).astype(int)) if recipe != "Flat" else ():
            refine = f",k_factor_rf={2 if 'SQ8' in recipe else 4}" if "RFlat" in recipe else ""
            faiss.ParameterSpace().set_index_parameters(index, f"{knob}={effort}{refine}")
            if judge(np.sqrt(np.abs(index.search(X[judge.rows], K + 1)[0][:, 1:]))) >= RECALL:
                break
        searching, (distances, _) = best_time(lambda index=index: index.search(X, K + 1), 3)
        yield f"faiss {recipe}", building + searching, judge(np.sqrt(np.abs(distances[judge.rows, 1:])))


def scikit_learn_runs(X, metric, judge):
    search = NearestNeighbors(n_neighbors=K, metric=metric, n_jobs=-1)
    seconds, (distances, _) = best_time(lambda: search.fit(X).kneighbors())
    yield "scikit-learn", seconds, judge(distances[judge.rows])


def main():
    args = arguments(__doc__, CASES)
    header("Data", "graphssl, s", "Recall", "Peer", "Peer, s", "Recall", "Ratio")
    for case in args.cases:
        X = CASES[case](args.data)
        metric = "cosine" if sp.issparse(X) else "euclidean"
        judge = Judge(X, metric)
        graphssl.find_neighbors(X[:20_000], K, metric=metric)
        ours, near = best_time(lambda X=X, metric=metric: graphssl.find_neighbors(X, K, metric=metric), 5, 15)
        peers = [pynndescent_runs] + [faiss_runs] * (not sp.issparse(X))
        peers += [scikit_learn_runs] * (X.shape[0] <= 20_000 or X.shape[1] < 8)
        for peer in peers:
            name, seconds, recall = min(peer(X, metric, judge), key=lambda run: (run[2] < RECALL, run[1]))
            shape = f"{case}, {X.shape[0]:,} × {X.shape[1]:,}"
            row(shape, ours, judge(near.distances[judge.rows]), name, seconds, recall, f"{seconds / ours:.1f}×")


if __name__ == "__main__":
    main()
