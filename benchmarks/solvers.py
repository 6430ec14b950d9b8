"""Methods beside their peers on one MNIST graph, five labels per class.

graphssl's time is the whole of `propagate` on a fresh Graph: components, multigrid set-up, solve and decision.
"""

from functools import partial

import datasets
import numpy as np
from harness import arguments, best_time, header, installed, row
from sklearn.semi_supervised import LabelSpreading

import graphssl
from graphssl.linalg.polynomial import LaplacianFilter
from graphssl.runtime.threads import use_threads


def graphlearning(model, **options):
    def run(W, y):
        import graphlearning

        rows = np.flatnonzero(y >= 0)
        return getattr(graphlearning.ssl, model)(W, **options).fit_predict(rows, y[rows])

    return "graphlearning", run


def scikit_learn_spreading(W, y):
    model = LabelSpreading(kernel=lambda *_: W, alpha=0.99, max_iter=10_000)
    return model.fit(np.zeros((len(y), 1)), y).transduction_


def networkx_method(name):
    def run(W, y):
        import networkx

        graph = networkx.from_scipy_sparse_array(W)
        networkx.set_node_attributes(graph, {row: y[row] for row in np.flatnonzero(y >= 0)}, "label")
        return lambda: np.array(getattr(networkx.node_classification, name)(graph))

    return "networkx", run


def scikit_network(name):
    def run(W, y):
        from sknetwork import classification

        return getattr(classification, name)().fit_predict(W, y)

    return "sknetwork", run


def fixed_steps(graph, y, steps):
    """A degree-`steps` polynomial of the Laplacian applied to the labels: the work of a peer's fixed iteration."""
    with use_threads(None):
        laplacian = LaplacianFilter(graph.weights, graphssl.Graph(graph.weights).degrees)
        return laplacian.apply(np.ones(steps + 1), (y[laplacian.order, None] == np.arange(10)).astype(np.float32))


UNIFORM = np.full(10, 0.1)
# A name: the options, the peer's package and runner, and its fixed number of steps if it has one.
CASES = {
    "harmonic": ({}, *graphlearning("laplace"), None),
    "poisson": ({}, *graphlearning("poisson"), None),
    "spreading": ({}, "sklearn", scikit_learn_spreading, None),
    "wnll": ({}, *graphlearning("laplace", reweighting="wnll"), None),
    "p-laplace": ({}, *graphlearning("plaplace"), None),
    "poisson-mbo": ({"class_prior": UNIFORM}, *graphlearning("poisson_mbo", class_priors=UNIFORM), None),
    "geodesic": ({}, *graphlearning("graph_nearest_neighbor"), None),
    "spreading/randomwalk": ({"alpha": 0.95}, *graphlearning("randomwalk"), None),
    "spreading/pagerank": ({"alpha": 0.85}, *scikit_network("PageRankClassifier"), 10),
    "harmonic/diffusion": ({}, *scikit_network("DiffusionClassifier"), 10),
    "harmonic/networkx": ({}, *networkx_method("harmonic_function"), 30),
    "spreading/networkx": ({}, *networkx_method("local_and_global_consistency"), 30),
}


def propagate(graph, y, method, options):
    fresh = graphssl.Graph(graph.weights, graph.lengths)  # without what earlier runs have cached
    return graphssl.propagate(fresh, y, method=method, **options).labels


def measure(case, graph, y, truth):
    options, package, peer, steps = CASES[case]
    if not installed(package):
        return
    run = partial(propagate, graph, y, case.split("/")[0], options)
    run()  # compiles
    ours, labels = best_time(run)

    W = (graph.lengths if case == "geodesic" else graph.weights).astype(float)
    # NetworkX's runner converts the graph, untimed, and returns the call.
    theirs, expected = best_time(peer(W, y) if package == "networkx" else partial(peer, W, y), 3)
    ratio = f"{theirs / ours:.1f}×"
    if steps:
        our_steps, _ = best_time(partial(fixed_steps, graph, y, steps))
        ratio += f"; {theirs / our_steps:.1f}× for its {steps} steps"
    shares = [f"{is_same.mean():.2%}" for is_same in (labels == truth, expected == truth, labels == expected)]
    row(case, ours, shares[0], package, theirs, *shares[1:], ratio)


def main():
    args = arguments(__doc__, CASES)
    X, truth = datasets.load(args.data, "mnist")
    y = datasets.reveal(truth, datasets.splits(args.data, "mnist", 50)[0])
    graph = graphssl.build_graph(X, "knn")
    header("Method", "graphssl, s", "Accuracy", "Peer", "Peer, s", "Accuracy", "Equal labels", "Ratio")
    for case in args.cases:
        measure(case, graph, y, truth)


if __name__ == "__main__":
    main()
