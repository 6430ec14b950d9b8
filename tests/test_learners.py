"""The default's learners, against their formulas and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.optimize import approx_fprime
from scipy.stats import t as student
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern
from sklearn.linear_model import Ridge

from graphssl.learners import gaussian_process as gp
from graphssl.learners import naive_bayes
from graphssl.learners.forest import fit_forest
from graphssl.learners.linear_ridge import fit_linear_ridge
from graphssl.pipelines.default.smoothing import smooth
from graphssl.runtime.threads import use_threads


def test_trees_restore_their_labels_and_do_as_well_as_scikit_learns(rng):
    X = rng.random((1300, 6), np.float32)
    y = np.sin(6 * X[:, :1]) + (X[:, 1:2] > 0.5)
    forest = fit_forest(X[:300], y[:300], np.ones(300), trees=100, tries=6)
    np.testing.assert_allclose(forest(X[:300]), y[:300], atol=1e-3)
    theirs = ExtraTreesRegressor(random_state=0).fit(X[:300], y[:300, 0]).predict(X[300:])
    assert np.square(forest(X[300:]) - y[300:]).mean() < 1.2 * np.square(theirs - y[300:, 0]).mean()


def test_copies_with_different_labels_get_their_weighted_mean():
    forest = fit_forest(np.zeros((2, 3)), np.eye(2), np.array([3.0, 1.0]), trees=2000, tries=1)
    np.testing.assert_allclose(forest(np.zeros((1, 3))), [[0.75, 0.25]], atol=0.04)


def test_trees_depend_on_the_seed_but_not_on_the_threads(rng):
    X = rng.random((200, 4))

    def answer(threads, seed):
        with use_threads(threads):
            return fit_forest(X[:50], X[:50, :1], np.ones(50), trees=20, tries=2, seed=seed)(X)

    np.testing.assert_array_equal(answer(1, 0), answer(2, 0))
    assert (answer(1, 0) != answer(1, 1)).any()


def test_a_forest_that_loops_or_strays_is_not_sound(rng):
    X = rng.random((30, 4))
    forest = fit_forest(X, X[:, 3:], np.ones(30), trees=3, tries=4)
    assert forest.is_sound(4)
    assert not forest.is_sound(3)
    assert not replace(forest, children=np.zeros_like(forest.children)).is_sound(4)
    assert not replace(forest, targets=forest.targets[:5]).is_sound(4)


def test_the_process_matches_scikit_learns_and_leaves_each_label_out(rng):
    X = rng.normal(size=(40, 3))
    y = rng.normal(size=(30, 2))
    weights = rng.uniform(0.5, 2, 30)
    covariance = gp.Covariance(np.zeros(3), np.array([0.5, 1, 2]), np.array([1.5, 0.2, 0.1]))
    process, left_out = gp.fit_process(covariance, X[:30], y, weights)
    kernel = 1.5 * Matern(nu=1.5) + 0.2 * DotProduct(1e-9)
    peer = GaussianProcessRegressor(kernel, alpha=0.1 / weights + gp.LEAST_NOISE, optimizer=None)
    scaled = X * covariance.scales
    np.testing.assert_allclose(process(X), peer.fit(scaled[:30], y).predict(scaled), atol=1e-5)
    without_first, _ = gp.fit_process(covariance, X[1:30], y[1:], weights[1:])
    np.testing.assert_allclose(left_out[:1], without_first(X[:1]), atol=1e-5)


def test_the_likelihoods_gradient_is_its_derivative(rng):
    data = rng.normal(size=(25, 3)), rng.normal(size=(25, 2)), rng.uniform(0.5, 2, 25)
    logarithms = rng.normal(-1, 0.3, 6)
    numerical = approx_fprime(logarithms, lambda point: gp.negative_log_likelihood(point, *data)[0], 1e-6)
    np.testing.assert_allclose(gp.negative_log_likelihood(logarithms, *data)[1], numerical, rtol=1e-3, atol=1e-3)


def test_the_process_learns_which_column_matters(rng):
    X = rng.normal(size=(100, 6)) * np.geomspace(0.01, 100, 6)
    covariance = gp.learn_covariance(X, np.sin(200 * X[:, :1]), np.ones(100), X)
    relevance = covariance.scales * X.std(axis=0)
    assert relevance[0] > 5 * relevance[1:].max()


def test_naive_bayes_gives_students_log_density(rng):
    X = rng.standard_cauchy((50, 400))
    model = naive_bayes.fit_naive_bayes(X[:20], np.eye(2)[np.arange(20) % 2], X)
    np.testing.assert_allclose(model.means[1], X[1:20:2].mean(axis=0))
    densities = student.logpdf(X[:, None], naive_bayes.FREEDOM, model.means, np.sqrt(model.variances)).sum(axis=2)
    np.testing.assert_allclose(np.diff(model(X)), np.diff(densities), atol=1e-6)


def test_ridge_matches_scikit_learns(rng):
    X = rng.normal(3, 5, (30, 8))
    y = rng.normal(size=(30, 2))
    weights = rng.uniform(0.5, 2, 30)
    penalty = np.cov(X.T, aweights=weights, bias=True).trace()
    expected = Ridge(penalty).fit(X, y, weights / weights.mean()).predict(X)
    np.testing.assert_allclose(fit_linear_ridge(X, y, weights)(X), expected, atol=1e-5)


@pytest.mark.parametrize("steps", [1, 4])
def test_smoothing_follows_its_recurrence(rng, steps):
    upper = np.triu(rng.random((20, 20)) * (rng.random((20, 20)) < 0.2), 1)
    weights = sp.csr_matrix(upper + upper.T, dtype=np.float32)
    looped = weights.toarray() + weights.data.mean() * np.eye(20)
    step = looped / np.sqrt(np.outer(looped.sum(axis=1), looped.sum(axis=1)))
    rows = rng.standard_normal((20, 5), np.float32)
    expected = rows
    for _ in range(steps):
        expected = 0.8 * step @ expected + 0.2 * rows
    np.testing.assert_allclose(smooth(weights, rows, steps, 0.8), expected, atol=1e-5)
