"""What a user could assemble in place of each method of the speed matrix. Each has rivals, and the fastest counts.

Where no library has the method, the baseline is its main steps in SciPy, which is a lower bound on a whole one.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import graphlearning
import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph, linalg
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import LinearSVC

DIRECT_ROWS = 5000
VARIANCE_DRAWS = 64  # as in graphssl's `grf`


class Rival(NamedTuple):
    call: Callable
    is_same: bool = False  # it solves graphssl's problem, so that the labels which it returns must agree


def conjugate_gradients(W, ground, B, tol=1e-4):
    """Solves (L + diag(ground))X = B, with Jacobi's preconditioner."""
    A = _grounded_laplacian(W, ground).tocsr()
    jacobi = sp.diags(1 / A.diagonal())
    return np.column_stack([linalg.cg(A, b, rtol=tol, M=jacobi)[0] for b in B.T])


def superlu(W, ground, B, tol=None):
    A = _grounded_laplacian(W, ground).tocsc()
    return linalg.splu(A, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(B)


def _grounded_laplacian(W, ground):
    return sp.diags(W.sum(axis=1).A1 + ground) - W


def solvers(size):
    return [conjugate_gradients, superlu] if size <= DIRECT_ROWS else [conjugate_gradients]


class Baselines:
    """The rivals for each method on one graph. Right-hand sides are made before the clock starts."""

    def __init__(self, graph, X, y):
        self.W = graph.weights.astype(float)
        self.lengths = graph.path_lengths.astype(float)
        self.has_distances = graph.lengths is not None
        self.X = X
        self.y = y
        self.size = len(y)
        self.rows = np.flatnonzero(y >= 0)
        self.classes = y.max() + 1
        self.Y = (y[:, None] == np.arange(self.classes)).astype(float)
        self.degree = self.W.sum() / self.size
        self.label_precision = 10 * self.degree * (y >= 0)

    def rivals(self, name):
        return {
            "harmonic": partial(self._graphlearning, "laplace"),
            "wnll": partial(self._graphlearning, "laplace", reweighting="wnll"),
            "poisson": partial(self._graphlearning, "poisson"),
            "poisson-mbo": self._poisson_mbo,
            "p-laplace": self._p_laplace,
            "geodesic": self._geodesic,
            "spreading": self._spreading,
            "parw": partial(self._linear, self.degree / 100, self.Y),
            "omniprop": self._omniprop,
            "grf": self._grf,
            "grf without variances": partial(self._linear, self.degree / 1000 + self.label_precision, self.Y),
            "eigenmaps": self._eigenmaps,
            "siis": partial(self._spectral, max(30, 2 * self.classes)),
            "gtam": self._gtam,
            "laprls": lambda: [Rival(self._laprls)],
            "lapsvm": lambda: [Rival(self._lapsvm)],
            "correct-and-smooth": self._correct_and_smooth,
            "audit": self._audit,
            "suggest": self._suggest,
        }[name]()

    def _graphlearning(self, model, *, is_same=True, **options):
        def call():
            return getattr(graphlearning.ssl, model)(self.W, **options).fit_predict(self.rows, self.y[self.rows])

        return [Rival(call, is_same)]

    def _poisson_mbo(self):
        return self._graphlearning("poisson_mbo", class_priors=np.full(self.classes, 1 / self.classes))

    def _p_laplace(self):
        if self.size <= DIRECT_ROWS:
            return self._graphlearning("plaplace")
        # GraphLearning's cannot be interrupted, so on large graphs the linear case stands in for it.
        return self._graphlearning("laplace", is_same=False)

    def _geodesic(self):
        def call():
            _, _, sources = csgraph.dijkstra(self.lengths, indices=self.rows, return_predecessors=True, min_only=True)
            return self.y[sources]

        return [Rival(call, is_same=self.has_distances)]  # counts of hops tie, and then either label is right

    def _spreading(self):
        def scikit_learn():
            model = LabelSpreading(kernel=lambda *_: self.W, alpha=0.99, max_iter=10_000)
            return model.fit(np.zeros((self.size, 1)), self.y).transduction_

        return [Rival(scikit_learn, is_same=True), *self._graphlearning("randomwalk", alpha=0.99)]

    def _linear(self, ground, B):
        """The first columns of the solution are the classes' scores."""

        def call(solve):
            return solve(self.W, ground, B)[:, : self.classes].argmax(axis=1)

        return [Rival(partial(call, solve), is_same=True) for solve in solvers(self.size)]

    def _omniprop(self):
        """A system of the same shape, on two copies of the rows."""
        doubled = sp.bmat([[None, self.W], [self.W, None]], "csr")
        B = np.vstack([np.zeros_like(self.Y), self.W @ self.Y])
        return [Rival(partial(solve, doubled, self.degree / 100, B)) for solve in solvers(2 * self.size)]

    def _grf(self):
        """As in graphssl, the draws for the variance are solved less exactly than the mean."""
        ground = self.degree / 1000 + self.label_precision
        noise = np.random.default_rng(0).normal(size=(self.size, VARIANCE_DRAWS))

        def iterative():
            conjugate_gradients(self.W, ground, noise, tol=1e-3)
            return conjugate_gradients(self.W, ground, self.Y).argmax(axis=1)

        direct = self._linear(ground, np.hstack([self.Y, noise]))[1:]  # one factorisation serves both
        return [Rival(iterative, is_same=True), *direct]

    def _eigenmaps(self):
        most = max(100, 2 * self.classes)
        return self._spectral(max(self.classes, min(len(self.rows) // 2, most)))

    def _spectral(self, count):
        """Eigenvectors to a thousandth of the eigenvalues, like graphssl's: by shift and invert, or by Lanczos."""
        mode = {"sigma": 0} if self.size <= DIRECT_ROWS else {"which": "SA"}

        def call():
            L = csgraph.laplacian(self.W, normed=True).tocsc() + 1e-4 * sp.identity(self.size)
            vectors = linalg.eigsh(L, count, tol=1e-3, **mode)[1]
            return Ridge().fit(vectors[self.rows], self.Y[self.rows]).predict(vectors)

        return [Rival(call)]

    def _gtam(self):
        def call():
            L = csgraph.laplacian(self.W, normed=True).toarray()
            return np.linalg.inv(L + np.eye(self.size) / 99) @ self.Y

        return [Rival(call)]

    def _kernel_features(self):
        """Nyström features, (n, m), and the (m, m) penalty on their coefficients."""
        features = Nystroem(n_components=min(self.size, 1000), random_state=0).fit_transform(self.X)
        energy = features.T @ (csgraph.laplacian(self.W).astype(np.float32) @ features)
        return features, energy + np.eye(len(energy))

    def _laprls(self):
        features, penalty = self._kernel_features()
        known = features[self.rows]
        return features @ np.linalg.solve(known.T @ known + penalty, known.T @ self.Y[self.rows])

    def _lapsvm(self):
        features, penalty = self._kernel_features()
        whitened = features[self.rows] @ np.linalg.inv(np.linalg.cholesky(penalty)).T
        return LinearSVC(fit_intercept=False).fit(whitened, self.y[self.rows]).decision_function(features)

    def _correct_and_smooth(self):
        ground = self.W.sum(axis=1).A1 / 9

        def call(solve):
            LogisticRegression().fit(self.X[self.rows], self.y[self.rows]).predict_proba(self.X)
            solve(self.W, ground, self.Y)
            solve(self.W, ground, self.Y)

        return [Rival(partial(call, solve)) for solve in solvers(self.size)]

    def _audit(self):
        """A column of the inverse for each label."""
        ground = self.degree * len(self.rows) / self.size / 1.5
        B = sp.identity(self.size, format="csc")[:, self.rows].toarray()
        return [Rival(partial(solve, self.W, ground, B, tol=1e-2)) for solve in solvers(self.size)]

    def _suggest(self):
        """A solve for the doubt, and then a column of the inverse for each candidate."""
        candidates = np.eye(self.size, np.clip(7 * 10**6 // self.size, 32, 256))

        def call(solve):
            solve(self.W, self.label_precision, self.Y)
            solve(self.W, self.degree / 1000, candidates, tol=3e-2)

        return [Rival(partial(call, solve)) for solve in solvers(self.size)]
