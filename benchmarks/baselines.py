"""What a user could assemble in place of each job of the speed matrix. Each entry lists rivals; the fastest counts.

Where no library has the job, the baseline is its main steps in SciPy, which is a lower bound on a whole one.
"""

import faiss
import graphlearning
import numpy as np
import scipy.sparse as sp
from pynndescent import NNDescent
from scipy.optimize import linprog
from scipy.sparse import csgraph, linalg
from scipy.spatial import cKDTree
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import NearestNeighbors, radius_neighbors_graph
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import LinearSVC

DIRECT_ROWS = 5000


def searches(X, k):
    """Each gives indices and distances with the row itself first. Approximate ones count only at recall 0.98."""
    n, d = X.shape

    def scikit_learn():
        return NearestNeighbors(metric="cosine" if sp.issparse(X) else "euclidean").fit(X).kneighbors(X, k + 1)[::-1]

    def flat():
        squares, indices = faiss.knn(X, X, k + 1)
        return indices, np.sqrt(np.abs(squares))

    if sp.issparse(X):
        return [scikit_learn]
    if d <= 8:
        return [lambda: cKDTree(X).query(X, k + 1, workers=-1)[::-1]]
    if n <= 20_000:
        return [scikit_learn, flat]
    return [lambda width=w: NNDescent(X, n_neighbors=max(k + 1, width), n_jobs=-1).neighbor_graph for w in (16, 24, 32)]


def directed(lists, k):
    indices, distances = (part[:, 1 : k + 1] for part in lists)
    weights = np.exp(-4 * (distances / np.maximum(distances[:, -1:], 1e-9)) ** 2)
    return sp.csr_matrix((weights.ravel(), indices.ravel(), np.arange(0, indices.size + 1, k)), (len(indices),) * 2)


def knn(lists, k=10):
    return (W := directed(lists, k)).maximum(W.T)


def mutual(lists, k=10):
    return (W := directed(lists, k)).minimum(W.T)


def tree(lists):
    (W := directed(lists, 10)).data = lists[1][:, 1:11].ravel() + 1e-9
    return (T := csgraph.minimum_spanning_tree(W)) + T.T


def with_links(lists):
    T = tree(lists).sign()
    scores = sp.triu(T @ T, 1).tocoo()
    best = np.argsort(-scores.data)[: scores.nnz // 3]
    return T + sp.csr_matrix((scores.data[best], (scores.row[best], scores.col[best])), T.shape)


def greedy(lists):
    """One pass in Python over the candidate edges, for the constructors that must take them in turn."""
    edges, room, taken = sp.triu(knn(lists, lists[0].shape[1] - 1)).tocoo(), [10] * len(lists[0]), []
    order = np.argsort(-edges.data)
    for head, tail in zip(edges.row[order].tolist(), edges.col[order].tolist(), strict=True):
        if room[head] and room[tail]:
            room[head], room[tail] = room[head] - 1, room[tail] - 1
            taken.append((head, tail))
    return (W := sp.csr_matrix((np.ones(len(taken)), np.transpose(taken)), edges.shape)) + W.T


def regular(lists):
    """Exactly ten edges a row at least cost, as a linear programme; NetworKit's b-Suitor is not regular."""
    edges = sp.triu(knn(lists, lists[0].shape[1] - 1)).tocoo()
    ends = sp.csr_matrix((np.ones(2 * edges.nnz), (np.r_[edges.row, edges.col], np.tile(np.arange(edges.nnz), 2))))
    limits = {"time_limit": 3 if len(lists[0]) <= DIRECT_ROWS else 12}
    return linprog(-1 - edges.data, ends, np.full(ends.shape[0], 10), bounds=(0, 1), options=limits)


def within(lists, X):
    """The lists give the radius and the weights' scales. On large, wide data they stand in for the pairs too."""
    radius = float(np.median(lists[1][:, -1]))
    if X.shape[1] <= 8:
        cKDTree(X).query_pairs(radius, output_type="ndarray")
    elif X.shape[0] <= DIRECT_ROWS:
        radius_neighbors_graph(X, radius, metric="cosine" if sp.issparse(X) else "euclidean")
    return knn(lists)


def label_guided(lists, X, y):
    to_label = NearestNeighbors(n_neighbors=1).fit(X[y >= 0]).kneighbors(X)[0][:, 0]
    is_mutual = mutual(lists, lists[0].shape[1] - 1)[np.arange(len(y))[:, None], lists[0]].toarray() > 0
    best = np.argsort(np.where(is_mutual, lists[1] + to_label[lists[0]], np.inf))[:, :4]
    return knn([np.take_along_axis(part, best, 1) for part in lists], 3)


def graph(name, lists, X, y):
    return {
        "knn": lambda: knn(lists),
        "mutual-knn": lambda: mutual(lists),
        "mutual-knn-mst": lambda: mutual(lists).maximum(tree(lists)),
        "epsilon": lambda: within(lists, X),
        "b-matching": lambda: regular(lists),
        "mst": lambda: tree(lists),
        "mst-link": lambda: with_links(lists),
        "gbili": lambda: label_guided(lists, X, y),
        "rgcli": lambda: label_guided(lists, X, y),
    }.get(name, lambda: greedy(lists))


def linear(W, ground, B, tol=1e-4):
    """Solvers of (L + diag(ground))X = B: Jacobi-preconditioned CG, and on small graphs SuperLU."""

    def matrix():
        return (sp.diags(W.sum(axis=1).A1 + ground) - W).tocsr()

    def iterative():
        A = matrix()
        return [linalg.cg(A, b, rtol=tol, M=sp.diags(1 / A.diagonal())) for b in B.T]

    def direct():
        return linalg.splu(matrix().tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(B)

    return [iterative, direct] if W.shape[0] <= DIRECT_ROWS else [iterative]


def eigenvectors(W, count):
    """Like graphssl's, to a thousandth of the eigenvalues: by shift and invert, or on large graphs by Lanczos."""
    L = csgraph.laplacian(W, normed=True).tocsc() + 1e-4 * sp.identity(W.shape[0])
    return linalg.eigsh(L, count, tol=1e-3, **({"sigma": 0} if L.shape[0] <= DIRECT_ROWS else {"which": "SA"}))[1]


def method(name, W, X, y):
    n, rows, classes = len(y), np.flatnonzero(y >= 0), y.max() + 1
    Y, degree, rng = (y[:, None] == np.arange(classes)).astype(float), W.sum() / n, np.random.default_rng(0)
    shares, held = np.full(classes, 1 / classes), 10 * degree * (y >= 0)

    def peer(model, **options):
        return lambda: getattr(graphlearning.ssl, model)(W, **options).fit_predict(rows, y[rows])

    def spreading():
        return LabelSpreading(kernel=lambda *_: W, alpha=0.99, max_iter=10_000).fit(np.zeros((n, 1)), y)

    def manifold(hinge=False):
        features = Nystroem(n_components=min(n, 1000), random_state=0).fit_transform(X)
        energy = features.T @ (csgraph.laplacian(W).astype(np.float32) @ features)
        if hinge:
            whitened = features[rows] @ np.linalg.inv(np.linalg.cholesky(energy + np.eye(len(energy)))).T
            return LinearSVC(fit_intercept=False).fit(whitened, y[rows]).decision_function(features)
        system = features[rows].T @ features[rows] + energy + np.eye(len(energy))
        return features @ np.linalg.solve(system, features[rows].T @ Y[rows])

    def spectral(count):
        return Ridge().fit((vectors := eigenvectors(W, count))[rows], Y[rows]).predict(vectors)

    def corrected(solve):
        return lambda: (LogisticRegression().fit(X[rows], y[rows]).predict_proba(X), solve(), solve())

    def then(firsts, seconds):
        return [lambda a=a, b=b: (a(), b()) for a, b in zip(firsts, seconds, strict=True)]

    return {
        "harmonic": lambda: [peer("laplace")],
        "propagation": lambda: [peer("laplace")],
        "wnll": lambda: [peer("laplace", reweighting="wnll")],
        "poisson": lambda: [peer("poisson")],
        "poisson-mbo": lambda: [peer("poisson_mbo", class_priors=shares)],
        # GraphLearning's cannot be interrupted, so on large graphs the linear case stands in for it.
        "p-laplace": lambda: [peer("plaplace" if n <= DIRECT_ROWS else "laplace")],
        "geodesic": lambda: [lambda: Y[csgraph.dijkstra(W, True, rows, True, min_only=True)[2]].argmax(axis=1)],
        "spreading": lambda: [spreading, peer("randomwalk", alpha=0.99)],
        "parw": lambda: linear(W, degree / 100, Y),
        "camlp": lambda: linear(W, degree / 100, Y),
        "omniprop": lambda: linear(sp.bmat([[None, W], [W, None]], "csr"), degree / 100, np.r_[0 * Y, W @ Y]),
        "grf": lambda: linear(W, degree / 1000 + held, np.c_[Y, rng.normal(size=(n, 64))], 1e-3),
        "eigenmaps": lambda: [lambda: spectral(max(classes, min(len(rows) // 2, max(100, 2 * classes))))],
        "siis": lambda: [lambda: spectral(max(30, 2 * classes))],
        "gtam": lambda: [lambda: np.linalg.inv(csgraph.laplacian(W, normed=True).toarray() + np.eye(n) / 99) @ Y],
        "laprls": lambda: [manifold],
        "lapsvm": lambda: [lambda: manifold(hinge=True)],
        "correct-and-smooth": lambda: list(map(corrected, linear(W, W.sum(axis=1).A1 / 9, Y))),
        # A column of the inverse for each label, or for each of 32 candidates after a solve for the doubt.
        "audit": lambda: linear(W, degree * len(rows) / n / 1.5, sp.identity(n, format="csc")[:, rows].toarray(), 1e-2),
        "suggest": lambda: then(linear(W, held, Y), linear(W, degree / 1000, np.eye(n, pool_size(n)), 3e-2)),
    }[name]()


def pool_size(rows):
    return max(min(256, 7 * 10**6 // rows), 32)
