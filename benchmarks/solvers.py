"""Methods beside their peers on one MNIST graph, five labels per class.

graphssl's time is the whole of `propagate` on a fresh Graph: components, multigrid set-up, solve and decision.
"""

import datasets
import numpy as np
from harness import arguments, best_time, header, installed, row
from sklearn.semi_supervised import LabelSpreading

import graphssl


def graphlearning(model, **options):
    def run(W, y):
        import graphlearning

        rows = np.flatnonzero(y >= 0)
        return getattr(graphlearning.ssl, model)(W, **options).fit_predict(rows, y[rows])

    return "graphlearning", run


def scikit_learn_spreading(W, y):
    model = LabelSpreading(kernel=lambda *_: W, alpha=0.99, max_iter=10_000)
    return model.fit(np.zeros((len(y), 1)), y).transduction_


CASES = {
    "harmonic": ({}, *graphlearning("laplace")),
    "poisson": ({}, *graphlearning("poisson")),
    "spreading": ({}, "sklearn", scikit_learn_spreading),
}


def main():
    args = arguments(__doc__, CASES)
    X, truth = datasets.load(args.data, "mnist")
    y = datasets.reveal(truth, datasets.splits(args.data, "mnist", 50)[0])
    graph = graphssl.build_graph(X, "knn")
    W = graph.weights.astype(float)
    header("Method", "graphssl, s", "Accuracy", "Peer", "Peer, s", "Accuracy", "Equal labels", "Ratio")
    for case in args.cases:
        options, package, peer = CASES[case]
        if not installed(package):
            continue

        def run(options={"method": case} | options):
            return graphssl.propagate(graphssl.Graph(graph.weights, graph.lengths), y, **options).labels

        run()
        ours, labels = best_time(run)
        theirs, expected = best_time(lambda peer=peer: peer(W, y), 3)
        accuracy, peer_accuracy, equal = (
            f"{same.mean():.2%}" for same in (labels == truth, expected == truth, labels == expected)
        )
        row(case, ours, accuracy, package, theirs, peer_accuracy, equal, f"{theirs / ours:.0f}×")


if __name__ == "__main__":
    main()
