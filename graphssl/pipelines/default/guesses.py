"""Models that are fitted to an answer for all rows, and so learn from the unlabelled ones."""

import numpy as np
from scipy.special import softmax

from graphssl.learners.discriminant import Linear, fit_guesses
from graphssl.methods import Problem
from graphssl.pipelines.default.votes import lead_of
from graphssl.runtime.rows import Matrix, sample_rows

GUESS_ROWS = 8192  # enough for a covariance of up to 128 columns
ROUNDS = 3  # of EM; with many, the centroids would forget the labels and settle on the largest clusters
SHARPNESS = 6  # a row with the usual lead then has nearly all its weight in one class
LABELS_SHARE = 0.2  # the labels together weigh at least this much against the guesses


def fit_to_answer(problem: Problem, scores: np.ndarray, compact: Matrix) -> tuple[Linear, np.ndarray]:
    """A discriminant of the classes that the scores give, and the (d, d) map into its metric."""
    one_label_per_class = problem.rows[problem.targets.argmax(axis=0)]
    rows = np.union1d(sample_rows(np.flatnonzero(problem.is_reached), GUESS_ROWS), one_label_per_class)
    guesses = scores[rows].argmax(axis=1)
    is_given = problem.is_labelled[rows]
    guesses[is_given] = problem.targets[np.searchsorted(problem.rows, rows[is_given])].argmax(axis=1)
    return fit_guesses(compact[rows], guesses, scores.shape[1])


def fit_centroids(problem: Problem, scores: np.ndarray, centred: np.ndarray) -> Linear:
    """Each class's mean direction among (n, d) centred rows, by a few rounds of EM that start from the scores."""
    free = sample_rows(np.flatnonzero(problem.is_reached & ~problem.is_labelled), GUESS_ROWS)
    places = sample_rows(np.arange(len(problem.rows)), GUESS_ROWS)
    weight = max(1, LABELS_SHARE * len(free) / len(places)) / problem.trust.mean()
    of_labels = weight * centred[problem.rows[places]].T @ problem.weighted_targets[places]
    rows = centred[free]
    guesses = scores[free]
    for _ in range(ROUNDS):
        memberships = softmax(SHARPNESS / lead_of(guesses) * guesses, axis=1) if len(free) else guesses
        sums = of_labels + rows.T @ memberships.astype(np.float32)
        directions = sums / np.maximum(np.linalg.norm(sums, axis=0), 1e-30)
        guesses = rows @ directions.astype(np.float32)
    return Linear(directions, np.zeros(scores.shape[1], np.float32))
