"""`propagate(X, y)` beside the peers, at one and five labels per class and at 2% of the rows; and what it costs.

Each cell is the mean of three draws on at most 20,000 rows. The graph peers share one 10-neighbour graph on the
raw features.
"""

import warnings

import datasets
import numpy as np
import scipy.sparse as sp
from harness import arguments, best_time, header, installed, row
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.semi_supervised import LabelSpreading

import graphssl

SETS = (
    "mnist", "pendigits", "letter", "shuttle", "covertype15k", "coil20", "isolet1", "banking77",
    "agnews", "news_pcmac", "chapelle_digit1", "chapelle_usps", "chapelle_coil",
    "chapelle_g241c", "chapelle_text",
)  # fmt: skip
EXTRA_SETS = ("magic", "chapelle_g241d", "chapelle_bci", "chapelle_secstr", "cora", "citeseer")
BUDGETS = ("1", "5", "2%")


def draw(truth, budget, seed):
    if budget != "2%":
        return datasets.per_class(truth, int(budget), seed)
    rng = np.random.default_rng(seed)
    first = np.array([rng.choice(np.flatnonzero(truth == label)) for label in np.unique(truth)])
    more = max(len(truth) // 50, 3 * len(first)) - len(first)
    return np.union1d(first, rng.choice(np.setdiff1d(np.arange(len(truth)), first), more, replace=False))


def graphlearning_graph(indices, distances):
    import graphlearning

    return graphlearning.weightmatrix.knn(None, 10, knn_data=(indices, np.maximum(distances, 1e-6)))


def peers(X):
    """Each takes y, and returns a label per row."""
    metric, count = "cosine" if sp.issparse(X) else "euclidean", X.shape[0]
    scaled = X if sp.issparse(X) else StandardScaler().fit_transform(X)
    found = {
        "logistic": lambda y: LogisticRegression(max_iter=500).fit(scaled[y >= 0], y[y >= 0]).predict(scaled),
        "nearest label": lambda y: KNeighborsClassifier(1, metric=metric).fit(X[y >= 0], y[y >= 0]).predict(X),
    }
    if not installed("graphlearning"):
        return found
    from graphlearning import ssl

    near = graphssl.find_neighbors(X, 10, metric=metric)
    indices = np.where(near.indices < 0, np.arange(count)[:, None], near.indices)
    W = graphlearning_graph(np.c_[np.arange(count), indices], np.c_[np.zeros(count), np.minimum(near.distances, 1e30)])

    def graphlearning_peer(model):
        def run(y):
            classes, codes = np.unique(y[y >= 0], return_inverse=True)
            return classes[model.fit_predict(np.flatnonzero(y >= 0), codes)]

        return run

    spreading = LabelSpreading(kernel=lambda *_: W, alpha=0.99, max_iter=300)
    return found | {
        "Laplace": graphlearning_peer(ssl.laplace(W)),
        "WNLL": graphlearning_peer(ssl.laplace(W, reweighting="wnll")),
        "Poisson": graphlearning_peer(ssl.poisson(W, solver="gradient_descent")),
        "spreading": lambda y: spreading.fit(np.zeros((count, 1)), y).transduction_,
    }


def calibration_error(confidence, is_right):
    bins = np.array_split(np.argsort(confidence, kind="stable"), 10)
    return sum(abs(confidence[rows].sum() - is_right[rows].sum()) for rows in bins) / len(is_right)


def accuracy(folder, names=SETS):
    header("Data", *(f"{budget}: graphssl | best peer" for budget in BUDGETS))
    cells, errors = [], []
    for name in names:
        X, truth = datasets.load(folder, name, 20_000)
        runners, line = peers(X), []
        for budget in BUDGETS:
            trials = []
            for seed in range(3):
                y = datasets.reveal(truth, draw(truth, budget, seed))
                result = graphssl.propagate(X, y)
                answers = [result.labels, *(run(y) for run in runners.values())]
                trials.append([100 * (labels == truth)[y < 0].mean() for labels in answers])
                errors += [calibration_error(result.confidence[y < 0], (result.labels == truth)[y < 0])] * (
                    budget != "1"
                )
            cells.append(means := np.mean(trials, axis=0))
            ours, best = f"{means[0]:.1f}", f"{means[1:].max():.1f} {list(runners)[means[1:].argmax()]}"
            line += [ours, f"**{best}**"] if means[1:].max() > means[0] else [f"**{ours}**", best]
        row(name, *line)
    cells = np.array(cells)
    print(
        "\nMeans:", *(f"{name} {mean:.1f};" for name, mean in zip(["graphssl", *runners], cells.mean(0), strict=True))
    )
    print(f"best peer per cell {cells[:, 1:].max(axis=1).mean():.1f}; calibration error {np.mean(errors):.3f};")
    print(f"cells over 3 points below logistic regression: {(cells[:, 0] < cells[:, 1] - 3).sum()} of {len(cells)}")


def extra(folder):
    accuracy(folder, EXTRA_SETS)


def assembled(X, y):
    """The fastest way to labels that the peers offer."""
    from graphlearning import ssl
    from pynndescent import NNDescent

    W = graphlearning_graph(*NNDescent(X, n_neighbors=11, n_jobs=-1).neighbor_graph)
    return ssl.poisson(W).fit_predict(np.flatnonzero(y >= 0), y[y >= 0])


def graphlearning_alone(X, y):
    from graphlearning import ssl, weightmatrix

    return ssl.poisson(weightmatrix.knn(X, 10)).fit_predict(np.flatnonzero(y >= 0), y[y >= 0])


def cost(folder):
    """The defaults' time includes the calibrated confidence."""
    header(
        "Data",
        "Labels",
        "Defaults, s",
        "Accuracy",
        "knn + poisson, s",
        "Accuracy",
        "pynndescent + GraphLearning, s",
        "Accuracy",
    )
    for name, per_class in (("mnist", 5), ("mnist", 500), ("banking77", 5)):
        X, truth = datasets.load(folder, name)
        y, cells = datasets.reveal(truth, datasets.per_class(truth, per_class)), []
        for run in (
            lambda X, y: ((result := graphssl.propagate(X, y)).confidence, result.labels)[1],
            lambda X, y: graphssl.propagate(X, y, features="raw", graph="knn", method="poisson").labels,
            *[assembled] * (name == "mnist"),  # on banking77 its solver runs for minutes and fails
        ):
            run(X, y)
            seconds, labels = best_time(lambda run=run, X=X, y=y: run(X, y), 5, 6)
            cells += [seconds, f"{(labels == truth)[y < 0].mean():.1%}"]
        row(name, (y >= 0).sum(), *cells, *[""] * (6 - len(cells)))
    X, truth = datasets.load(folder, "mnist")
    y = datasets.reveal(truth, datasets.per_class(truth, 5))
    seconds, labels = best_time(lambda: graphlearning_alone(X, y), 1)
    print(f"\nGraphLearning alone on MNIST with 50 labels: {seconds:.1f} s, {(labels == truth)[y < 0].mean():.1%}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers warn of few labels and of their own iteration limits
    args = arguments(__doc__, ("accuracy", "extra", "cost"))
    for case in args.cases:
        globals()[case](args.data)
