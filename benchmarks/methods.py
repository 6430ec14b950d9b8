"""The methods' accuracy on Calder's MNIST splits and on citation graphs, and the cost of labelling new rows."""

import datasets
import numpy as np
from harness import arguments, best_time, header, row

import graphssl
from graphssl.methods import Method

SPLITS = 10


def calder(folder):
    X, truth = datasets.load(folder, "mnist")
    graph, budgets = graphssl.build_graph(X), (1, 2, 5, 10, 160)
    header("Labels per class", *budgets)
    true_shares = {"method": "poisson-mbo", "class_prior": np.bincount(truth)}
    names = ("poisson-mbo", "poisson", "spreading", "wnll", "p-laplace", "geodesic", "harmonic")
    for name, options in {"poisson-mbo, true shares": true_shares, **{n: {"method": n} for n in names}}.items():
        cells = []
        for budget in budgets:
            labels = [datasets.reveal(truth, rows) for rows in datasets.splits(folder, "mnist", 10 * budget)[:SPLITS]]
            scores = [100 * (graphssl.propagate(graph, y, **options).labels == truth)[y < 0].mean() for y in labels]
            cells.append(f"{np.mean(scores):.1f} ({np.std(scores):.1f})")
        row(name, *cells)


def planetoid(folder):
    """The first 20 × classes rows are labelled, and the 1,000 test rows scored."""
    columns = []
    for name in ("cora", "citeseer"):
        (X, _), file = datasets.load(folder, name), np.load(folder / f"{name}.npz")
        truth, test = file["y_true"], file["test_idx"]
        graph = graphssl.Graph.from_edges(file["edges"], n=len(truth))
        y = datasets.reveal(truth, np.arange(20 * (truth.max() + 1)))
        results = {
            method: graphssl.propagate(X, y, graph=graph, method=method) for method in ("auto", *Method.registry)
        }
        columns.append({method: f"{100 * (r.labels == truth)[test].mean():.1f}" for method, r in results.items()})
    header("Method", "Cora", "Citeseer")
    for method in sorted(columns[0], key=lambda method: -sum(float(column[method]) for column in columns)):
        row(method, *(column[method] for column in columns))


def predict(folder):
    X, truth = datasets.load(folder, "mnist")
    y = datasets.reveal(truth, datasets.per_class(truth[:60_000], 5))
    fitting, model = best_time(lambda: graphssl.GraphClassifier().fit(X[:60_000], y[:60_000]), 3, 10)
    model.predict(X[60_000:])

    def first_call():
        del model.model_._index
        return model.predict(X[60_000:])

    predicting, labels = best_time(first_call)
    transductive = graphssl.propagate(X, y).labels[60_000:]
    header("Fit of 60,000 rows, s", "10,000 new rows with the index's build, s", "Accuracy", "Transductive accuracy")
    row(fitting, predicting, *(f"{(found == truth[60_000:]).mean():.2%}" for found in (labels, transductive)))


if __name__ == "__main__":
    args = arguments(__doc__, ("calder", "planetoid", "predict"))
    for case in args.cases:
        globals()[case](args.data)
