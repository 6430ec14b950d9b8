"""The methods' accuracy on Calder's MNIST splits and on citation graphs, and the cost of labelling new rows."""

from functools import partial

import datasets
import numpy as np
from harness import header, row, run_cases, timed

import graphssl
from graphssl.methods import Method

SPLITS = 10
LABELS_PER_CLASS = (1, 2, 5, 10, 160)
MNIST_METHODS = ("poisson-mbo", "poisson", "spreading", "wnll", "p-laplace", "geodesic", "harmonic")
MNIST_TRAINING_ROWS = 60_000
CITATION_GRAPHS = ("cora", "citeseer")
NEED_FEATURES = ("laprls", "lapsvm", "correct-and-smooth")


def calder(folder):
    """Mean and standard deviation over the first official splits."""
    X, truth = datasets.load(folder, "mnist")
    graph = graphssl.build_graph(X)
    settings = {"poisson-mbo, true shares": {"method": "poisson-mbo", "class_prior": np.bincount(truth)}}
    settings |= {method: {"method": method} for method in MNIST_METHODS}
    header("Labels per class", *LABELS_PER_CLASS)
    for name, options in settings.items():
        cells = []
        for count in LABELS_PER_CLASS:
            scores = []
            for rows in datasets.splits(folder, "mnist", 10 * count)[:SPLITS]:
                y = datasets.reveal(truth, rows)
                is_right = graphssl.propagate(graph, y, **options).labels == truth
                scores.append(100 * is_right[y < 0].mean())
            cells.append(f"{np.mean(scores):.1f} ({np.std(scores):.1f})")
        row(name, *cells)


def _planetoid_columns(folder, name):
    """Each method's accuracy from the links alone and with the features; and a note on what the features added."""
    X, _ = datasets.load(folder, name)
    with np.load(folder / f"{name}.npz") as file:
        truth = file["y_true"]
        test = file["test_idx"]
        graph = graphssl.Graph.from_edges(file["edges"], n=len(truth))
    y = datasets.reveal(truth, np.arange(20 * (truth.max() + 1)))

    def accuracy(result):
        return 100 * (result.labels == truth)[test].mean()

    alone = {}
    with_features = {}
    for method in ("auto", *Method.registry):
        if method not in NEED_FEATURES:
            alone[method] = graphssl.propagate(graph, y, method=method, connect=False)
        with_features[method] = graphssl.propagate(X, y, graph=graph, method=method)

    links = graph.weights.nnz // 2
    unreached = (alone["harmonic"].status[test] == "unreached").sum()
    added = {method: result.graph.weights.nnz // 2 - links for method, result in with_features.items()}
    note = f"{name}: {links:,} links, which leave {unreached} of the {len(test):,} test rows unreached."
    note += f" The features add {added['harmonic']:,} edges"
    for method, count in added.items():
        if count != added["harmonic"]:
            note += f"; for {method}, {count:,}"
    columns = [{method: accuracy(result) for method, result in results.items()} for results in (alone, with_features)]
    return columns, note + "."


def planetoid(folder):
    """The first 20 × classes rows are labelled, and the 1,000 test rows scored. An unreached row counts as wrong."""
    titles = []
    columns = []
    notes = []
    for name in CITATION_GRAPHS:
        pair, note = _planetoid_columns(folder, name)
        titles += [f"{name.title()}, links alone", "With features"]
        columns += pair
        notes.append(note)
    totals = {method: sum(column[method] for column in columns[1::2]) for method in columns[1]}
    header("Method", *titles)
    for method in sorted(totals, key=totals.get, reverse=True):
        row(method, *(f"{column[method]:.1f}" if method in column else "" for column in columns))
    print("", *notes, sep="\n")


def predict(folder):
    """A model builds its index on its first call, so each timed call has a model of its own."""
    X, truth = datasets.load(folder, "mnist")
    known = slice(MNIST_TRAINING_ROWS)
    new = slice(MNIST_TRAINING_ROWS, None)
    y = datasets.reveal(truth, datasets.per_class(truth[known], 5))
    fitting = []
    predicting = []
    for _ in range(4):  # the first compiles
        seconds, model = timed(partial(graphssl.GraphClassifier().fit, X[known], y[known]))
        fitting.append(seconds)
        seconds, labels = timed(partial(model.predict, X[new]))
        predicting.append(seconds)
    transductive = graphssl.propagate(X, y).labels[new]
    header("Fit of 60,000 rows, s", "10,000 new rows with the index's build, s", "Accuracy", "Transductive accuracy")
    row(min(fitting), min(predicting), *(f"{(found == truth[new]).mean():.2%}" for found in (labels, transductive)))


if __name__ == "__main__":
    run_cases(__doc__, calder, planetoid, predict)
