"""The audit beside cleanlab, repair, suggestions beside random labels and GraphLearning's, and what they cost."""

import warnings
from functools import partial

import datasets
import numpy as np
import pandas as pd
from harness import best_time, header, row, run_cases
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import StandardScaler

import graphssl

SETS = ["mnist", "pendigits", "letter", "shuttle", "covertype15k", "coil20", "isolet1", "banking77", "agnews"]
SETS += ["chapelle_digit1", "chapelle_usps", "chapelle_coil", "chapelle_g241c"]
REPEATS = 3
ROUNDS = 3
AUDIT_COLUMNS = ["Poisson", "Average precision", "cleanlab's", "Flagged if clean"]
AUDIT_COLUMNS += ["Clean", "Clean, repaired", "Noisy", "Noisy, repaired"]
ACQUISITIONS = {"Uncertainty": "unc_sampling", "V-opt": "var_opt", "Σ-opt": "sigma_opt", "Model change": "model_change"}


def sampled_sets(folder, rows):
    """Each set's name, features and classes, without the classes that have one row in the sample."""
    for name in SETS:
        X, truth = datasets.load(folder, name, rows)
        kept = np.bincount(truth)[truth] >= 2
        yield name, X[kept], np.unique(truth[kept], return_inverse=True)[1]


def flip(y, seed):
    """Moves a fifth of the labels to another class."""
    rng = np.random.default_rng(seed)
    labelled = np.flatnonzero(y >= 0)
    rows = rng.choice(labelled, len(labelled) // 5, replace=False)
    classes = y.max() + 1
    noisy = y.copy()
    noisy[rows] = (y[rows] + rng.integers(1, classes, len(rows))) % classes
    return noisy


def print_row(name, values):
    row(name, *(f"{value:.1f}" for value in values))


def cleanlab_suspicion(known, labels):
    from cleanlab.rank import get_label_quality_scores

    codes = np.unique(labels, return_inverse=True)[1]
    probabilities = cross_val_predict(LogisticRegression(), known, codes, method="predict_proba")
    return -get_label_quality_scores(codes, probabilities)


def audit_trial(X, truth, scalings, seed):
    rows = datasets.per_class(truth, 10, seed)
    y = datasets.reveal(truth, rows)
    noisy = flip(y, seed)
    is_wrong = noisy != y

    def accuracy(labels, **options):
        return (graphssl.propagate(X, labels, **options).labels == truth)[y < 0].mean()

    found = graphssl.audit_labels(X, noisy)
    clean_repaired = graphssl.propagate(X, y, noise="repair")
    figures = {
        "Poisson": accuracy(y, features="raw", graph="knn", method="poisson"),
        "Average precision": average_precision_score(is_wrong[found.rows], found.score),
        "Flagged if clean": clean_repaired.audit.flagged.mean(),
        "Clean": accuracy(y),
        "Clean, repaired": (clean_repaired.labels == truth)[y < 0].mean(),
        "Noisy": accuracy(noisy),
        "Noisy, repaired": accuracy(noisy, noise="repair"),
    }
    for name, scaled in scalings.items():
        figures[name] = average_precision_score(is_wrong[rows], cleanlab_suspicion(scaled[rows], noisy[rows]))
    return figures


def audit(folder):
    """Ten labels per class, a fifth of them flipped. cleanlab gets the better of two scalings on each set."""
    header("Data", *AUDIT_COLUMNS)
    lines = []
    for name, X, truth in sampled_sets(folder, 10_000):
        scalings = {
            "by column": StandardScaler().fit_transform(X),
            "as a whole": (X - X.mean(axis=0)) / X.std(axis=0).mean() / 3,
        }
        means = 100 * pd.DataFrame([audit_trial(X, truth, scalings, seed) for seed in range(REPEATS)]).mean()
        means["cleanlab's"] = means[list(scalings)].max()
        lines.append(means[AUDIT_COLUMNS])
        print_row(name, lines[-1])
    table = pd.DataFrame(lines)
    is_easy = table["Poisson"] > 75
    for title, part in {"Poisson above 75": table[is_easy], "the others": table[~is_easy], "all": table}.items():
        print_row(f"**mean, {title}**", part.mean())


def graphlearning_batches(graph, truth, rows, size):
    """The rows that each acquisition function has after the rounds, set up as in GraphLearning's examples."""
    import graphlearning
    from graphlearning import active_learning

    W = graph.weights.astype(float)
    values, vectors = graphlearning.graph(W).eigen_decomp(normalization="normalized", k=100)
    spectral = {"C": np.diag(1 / (values + 1e-11)), "V": vectors}
    for name in ACQUISITIONS.values():
        model = graphlearning.ssl.laplace(W, reweighting="wnll")
        options = {} if name == "unc_sampling" else spectral
        learner = active_learning.active_learner(model, getattr(active_learning, name), rows, truth[rows], **options)
        for _ in range(ROUNDS):
            picks = learner.select_queries(batch_size=size)
            learner.update(picks, truth[picks])
        yield learner.labeled_ind


def suggest_trial(X, truth, graph, size, seed):
    first = datasets.per_class(truth, 1, seed)
    suggested = first
    for _ in range(ROUNDS):
        suggested = np.append(suggested, graphssl.suggest_labels(X, datasets.reveal(truth, suggested), size))
    others = np.random.default_rng(seed).permutation(np.setdiff1d(np.arange(len(X)), first))
    choices = [suggested]
    choices += [np.append(first, others[: times * ROUNDS * size]) for times in (1, 2)]
    choices += graphlearning_batches(graph, truth, first, size)
    return [100 * (graphssl.propagate(X, datasets.reveal(truth, rows)).labels == truth).mean() for rows in choices]


def suggest(folder):
    """From one label per class, three batches of one per class (at least five), all scored by `propagate`."""
    header("Data", "Suggested", "Random", "Twice as many random", *ACQUISITIONS)
    lines = []
    for name, X, truth in sampled_sets(folder, 4000):
        size = max(5, truth.max() + 1)
        graph = graphssl.build_graph(X, features="auto", connect=True)
        repeats = REPEATS if size < 20 else 2
        lines.append(np.mean([suggest_trial(X, truth, graph, size, seed) for seed in range(repeats)], axis=0))
        print_row(name, lines[-1])
    print_row("**mean**", np.mean(lines, axis=0))


def cost(folder):
    X, truth = datasets.load(folder, "mnist")
    few = datasets.reveal(truth, datasets.per_class(truth, 10))
    noisy = flip(truth, 0)
    graph = graphssl.propagate(X, few).graph
    solve, _ = best_time(partial(graphssl.propagate, graph, few, method="poisson"))
    jobs = {
        "audit of 100 labels, given the graph": partial(graphssl.audit_labels, graph, few),
        "batch of 20, given the graph": partial(graphssl.suggest_labels, graph, few, 20),
        "audit of 70,000 labels, given the graph": partial(graphssl.audit_labels, graph, noisy),
        "audit of 70,000 labels, from the features": partial(graphssl.audit_labels, X, noisy),
    }
    header("Job on MNIST", "Time, s", "Solves", "Average precision")
    for name, job in jobs.items():
        job()  # compiles
        seconds, found = best_time(job, 3)
        precision = average_precision_score((noisy != truth)[found.rows], found.score) if "70,000" in name else ""
        row(name, seconds, f"{seconds / solve:.1f}", precision)
    seconds, scores = best_time(partial(cleanlab_suspicion, X / 255, noisy), 1)
    row("cleanlab on 70,000 labels, from the features", seconds, "", average_precision_score(noisy != truth, scores))


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # the peers warn of few labels and of their own iteration limits
    run_cases(__doc__, audit, suggest, cost)
