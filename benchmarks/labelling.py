"""The audit beside cleanlab, repair, suggestions beside random labels and GraphLearning's, and what they cost."""

import warnings

import datasets
import numpy as np
import scipy.sparse as sp
from defaults import SETS
from harness import arguments, best_time, header, row
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

import graphssl

REPEATS = 3
ROUNDS = 3


def dense_sets(folder, rows):
    for name in SETS:
        X, truth = datasets.load(folder, name, rows)
        if not sp.issparse(X):
            kept = np.bincount(truth)[truth] >= 2
            yield name, X[kept], np.unique(truth[kept], return_inverse=True)[1]


def flip(y, seed):
    rng, noisy, rows = np.random.default_rng(seed), y.copy(), np.flatnonzero(y >= 0)
    rows = rng.choice(rows, len(rows) // 5, replace=False)
    noisy[rows] = (y[rows] + rng.integers(1, y.max() + 1, len(rows))) % (y.max() + 1)
    return noisy


def cleanlab_suspicion(known, labels):
    from cleanlab.rank import get_label_quality_scores

    codes = np.unique(labels, return_inverse=True)[1]
    return -get_label_quality_scores(
        codes, cross_val_predict(LogisticRegression(), known, codes, method="predict_proba")
    )


def audit(folder):
    """Ten labels per class, a fifth of them flipped. cleanlab gets the better of two scalings on each set."""
    header(
        "Data",
        "Poisson",
        "Average precision",
        "cleanlab's",
        "Flagged if clean",
        "Clean",
        "Clean, repaired",
        "Noisy",
        "Noisy, repaired",
    )
    table = []
    for name, X, truth in dense_sets(folder, 10_000):
        scalings, trials = (StandardScaler().fit_transform(X), (X - X.mean(axis=0)) / X.std(axis=0).mean() / 3), []
        for seed in range(REPEATS):
            y = datasets.reveal(truth, rows := datasets.per_class(truth, 10, seed))
            found = graphssl.audit_labels(X, noisy := flip(y, seed))
            results = [
                graphssl.propagate(X, labels, noise=noise) for labels in (y, noisy) for noise in ("keep", "repair")
            ]
            plain = graphssl.propagate(X, y, features="raw", graph="knn", method="poisson")
            suspicions = [cleanlab_suspicion(Z[rows], noisy[rows]) for Z in scalings]
            trials.append([
                (plain.labels == truth)[y < 0].mean(),
                average_precision_score((noisy != y)[found.rows], found.score),
                *(average_precision_score((noisy != y)[rows], scores) for scores in suspicions),
                results[1].audit.flagged.mean(),
                *((result.labels == truth)[y < 0].mean() for result in results),
            ])  # fmt: skip
        means = 100 * np.mean(trials, axis=0)
        table.append([*means[:2], means[2:4].max(), *means[4:]])
        row(name, *(f"{value:.1f}" for value in table[-1]))
    table = np.array(table)
    for title, rows in {
        "Poisson above 75": table[:, 0] > 75,
        "the others": table[:, 0] <= 75,
        "all": slice(None),
    }.items():
        row(f"**mean, {title}**", *(f"{value:.1f}" for value in table[rows].mean(axis=0)))


def graphlearning_batches(graph, truth, rows, size):
    """The rows that each acquisition function has after the rounds, set up as in GraphLearning's examples."""
    from graphlearning import active_learning, ssl
    from graphlearning import graph as peer_graph

    W = graph.weights.astype(float)
    values, vectors = peer_graph(W).eigen_decomp(normalization="normalized", k=100)
    spectral = {"C": np.diag(1 / (values + 1e-11)), "V": vectors}
    for name, options in (
        ("unc_sampling", {}),
        ("var_opt", spectral),
        ("sigma_opt", spectral),
        ("model_change", spectral),
    ):
        model = ssl.laplace(W, reweighting="wnll")
        learner = active_learning.active_learner(model, getattr(active_learning, name), rows, truth[rows], **options)
        for _ in range(ROUNDS):
            learner.update(picks := learner.select_queries(batch_size=size), truth[picks])
        yield learner.labeled_ind


def suggest(folder):
    """From one label per class, three batches of one per class (at least five), all scored by `propagate`."""
    header("Data", "Suggested", "Random", "Twice as many random", "Uncertainty", "V-opt", "Σ-opt", "Model change")
    table = []
    for name, X, truth in dense_sets(folder, 4000):
        size, graph, trials = max(5, truth.max() + 1), graphssl.build_graph(X, features="auto", connect=True), []
        for seed in range(REPEATS if size < 20 else 2):
            rows = first = datasets.per_class(truth, 1, seed)
            for _ in range(ROUNDS):
                rows = np.r_[rows, graphssl.suggest_labels(X, datasets.reveal(truth, rows), size)]
            others = np.random.default_rng(seed).permutation(np.setdiff1d(np.arange(len(X)), first))
            choices = [rows, *(np.r_[first, others[: times * ROUNDS * size]] for times in (1, 2))]
            choices += graphlearning_batches(graph, truth, first, size)
            trials.append(
                [100 * (graphssl.propagate(X, datasets.reveal(truth, c)).labels == truth).mean() for c in choices]
            )
        table.append(np.mean(trials, axis=0))
        row(name, *(f"{value:.1f}" for value in table[-1]))
    row("**mean**", *(f"{value:.1f}" for value in np.mean(table, axis=0)))


def cost(folder):
    X, truth = datasets.load(folder, "mnist")
    few, noisy = datasets.reveal(truth, datasets.per_class(truth, 10)), flip(truth, 0)
    graph = graphssl.propagate(X, few).graph
    solve = best_time(lambda: graphssl.propagate(graph, few, method="poisson"))[0]
    header("Job on MNIST", "Time, s", "Solves", "Average precision")
    for name, job in {
        "audit of 100 labels, given the graph": lambda: graphssl.audit_labels(graph, few),
        "batch of 20, given the graph": lambda: graphssl.suggest_labels(graph, few, 20),
        "audit of 70,000 labels, given the graph": lambda: graphssl.audit_labels(graph, noisy),
        "audit of 70,000 labels, from the features": lambda: graphssl.audit_labels(X, noisy),
    }.items():
        job()
        seconds, found = best_time(job, 3)
        precision = average_precision_score((noisy != truth)[found.rows], found.score) if "70,000" in name else ""
        row(name, seconds, f"{seconds / solve:.1f}", precision)
    seconds, scores = best_time(lambda: cleanlab_suspicion(X / 255, noisy), 1)
    row("cleanlab on 70,000 labels, from the features", seconds, "", average_precision_score(noisy != truth, scores))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers warn of few labels and of their own iteration limits
    args = arguments(__doc__, ("audit", "suggest", "cost"))
    for case in args.cases:
        globals()[case](args.data)
