"""The scoreboard's peers, each with the preparation that suits the kind of data. Their points go in DATA/peers.json."""

import json
import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import ensemble, linear_model, neighbors, preprocessing
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.semi_supervised import LabelSpreading

NEIGHBOURS = 10
BY_COLUMN = ("table", "signal")


def best_peer(folder, case):
    """The name and mean points of the peer that does best on this set. They are measured if the file lacks them."""
    path = Path(folder) / "peers.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    if case.name not in known:
        known[case.name] = measure(case)
        path.write_text(json.dumps(known, indent=1))
    means = {peer: np.mean(list(by_budget.values())) for peer, by_budget in known[case.name].items()}
    name = max(means, key=means.get)
    return name, means[name]


def measure(case):
    """Points by peer and budget."""
    X = _prepared(case)
    if case.kind == "regression":
        peers = _for_numbers(X)
    else:
        peers = _for_features(X, case.kind) if case.links is None else _for_links(X, case.links)
    found = {peer: defaultdict(list) for peer in peers}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the peers warn of few labels and of their own iteration limits
        for budget, rows in case.draws():
            for peer, answer in peers.items():
                found[peer][budget].append(case.points(answer(rows, case.truth[rows]), rows))
    return {peer: {budget: np.mean(points) for budget, points in cells.items()} for peer, cells in found.items()}


def _prepared(case):
    if case.kind in ("table", "regression"):
        return preprocessing.scale(case.X.astype(float))
    if sp.issparse(case.X) and case.X.min() >= 0:
        is_counts = np.array_equal(case.X.data, case.X.data.round())
        return TfidfTransformer(sublinear_tf=is_counts).fit_transform(case.X)
    return case.X if case.kind == "signal" else preprocessing.normalize(case.X)


def _supervised(model, X, rows, labels):
    return model.fit(X[rows], labels).predict(X)


def _logistic(X, strength=100):
    """Rows of unit length need a weaker penalty than standardised columns do."""
    model = linear_model.LogisticRegression(C=strength, class_weight="balanced", max_iter=200)
    return partial(_supervised, model, X)


def _spreading(links, rows, labels):
    y = np.full(links.shape[0], -1)
    y[rows] = labels
    model = LabelSpreading(kernel=lambda *_: links.astype(float), alpha=0.9, max_iter=100)
    return model.fit(y[:, None], y).transduction_


def _for_numbers(X):
    return {
        "ridge": partial(_supervised, linear_model.RidgeCV(np.geomspace(0.01, 1000, 11)), X),
        "nearest_labels": partial(_supervised, neighbors.KNeighborsRegressor(weights="distance"), X),
        "extra_trees": partial(_supervised, ensemble.ExtraTreesRegressor(random_state=0), X),
    }


def _for_features(X, kind):
    from graphlearning import ssl, weightmatrix

    distances, indices = neighbors.NearestNeighbors(n_neighbors=NEIGHBOURS).fit(X).kneighbors()
    own = np.arange(len(indices))[:, None]
    lists = np.hstack([own, indices]), np.hstack([0 * own, distances.clip(1e-9)])  # it divides by the last distance
    weights = weightmatrix.knn(None, NEIGHBOURS, knn_data=lists)
    peers = {
        "logistic": _logistic(preprocessing.scale(X.astype(float)), 1) if kind in BY_COLUMN else _logistic(X),
        "nearest_label": partial(_supervised, neighbors.KNeighborsClassifier(1), X),
        "sklearn_spreading": partial(_spreading, weights.sign()),
        "graphlearning_laplace": ssl.laplace(weights).fit_predict,
        "graphlearning_wnll": ssl.laplace(weights, reweighting="wnll").fit_predict,
        "graphlearning_poisson": ssl.poisson(weights, solver="gradient_descent").fit_predict,
    }
    if kind in BY_COLUMN:
        options = {"class_weight": "balanced", "random_state": 0}
        peers["random_forest"] = partial(_supervised, ensemble.RandomForestClassifier(**options), X)
        peers["extra_trees"] = partial(_supervised, ensemble.ExtraTreesClassifier(**options), X)
    return peers


def _for_links(X, links):
    """SGC is logistic regression on features that took two steps along the links; SIGN sees the originals too."""
    with_loops = links + sp.identity(links.shape[0])
    roots = np.sqrt(np.asarray(with_loops.sum(axis=1)))
    step = with_loops.multiply(1 / roots).multiply(1 / roots.T).tocsr().astype(np.float32)
    own = sp.csr_matrix(X, dtype=np.float32).toarray()
    stepped = preprocessing.normalize(step @ (step @ own))
    return {
        "logistic": _logistic(X),
        "sgc": _logistic(stepped),
        "sign": _logistic(np.hstack([own, stepped])),
        "sklearn_spreading": partial(_spreading, links),
    }
