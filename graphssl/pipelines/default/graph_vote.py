"""The graph's vote G, and the discriminant that is fitted to an answer."""

import numpy as np

from graphssl.learners.discriminant import Linear, fit_guesses
from graphssl.methods import WNLL, Problem, Solution
from graphssl.pipelines.default.votes import size_of
from graphssl.runtime.rows import Matrix, row_blocks, sample_rows
from graphssl.runtime.threads import run_tasks

BACKGROUND_PERCENTILE = 3  # low enough to fall outside a class's own rows, unless it has nearly all of them
RELATIVE_WEIGHT = 0.4  # the least value of r
GUESS_WEIGHT = 0.2  # of the vote D, which is small because it was fitted to the answer that it joins
# Samples that bound the time: for a percentile and a mean per class, and for a covariance of up to 128 columns.
LEVEL_ROWS = 2048
GUESS_ROWS = 8192
SMALL_ROWS = 2000  # up to here, a hundred times the solver's precision costs next to nothing


def graph_vote(problem: Problem) -> Solution:
    """WNLL's scores, each class measured from its own background level and against its own mean.

    With few labels, much of a class's score is a constant that only reflects how well linked its labels are.
    Removing the level that it has outside its own rows leaves the classes free to differ in size; dividing by
    its mean keeps small ones alive.
    """
    solution = WNLL(tol=1e-3 if len(problem.graph) > SMALL_ROWS else 1e-5).solve(problem)
    scores = solution.scores
    inferred = np.flatnonzero(problem.is_reached & ~problem.is_labelled)
    sample = scores[sample_rows(inferred, LEVEL_ROWS) if len(inferred) > 1 else problem.rows]
    background = np.percentile(sample, BACKGROUND_PERCENTILE, axis=0)
    mean = np.maximum(sample.mean(axis=0), 0.3 / len(scores))  # a class may have no score outside its labels

    # The more of the scores is background, the less they say about the classes' sizes.
    relative_weight = RELATIVE_WEIGHT + (1 - RELATIVE_WEIGHT) * min(1, background.sum())
    absolute_factor = (1 - relative_weight) / size_of(sample - background)
    relative_factor = relative_weight / size_of(sample / mean)
    gain = (absolute_factor + relative_factor / mean).astype(scores.dtype)
    shift = (absolute_factor * background).astype(scores.dtype)
    run_tasks(lambda rows: np.subtract(scores[rows] * gain, shift, out=scores[rows]), row_blocks(scores))
    return Solution(scores, solution.convergence, is_signed=True)


def fit_to_answer(problem: Problem, scores: np.ndarray, compact: Matrix) -> tuple[Linear, np.ndarray]:
    """A discriminant of the classes that the scores give, and the (d, d) map into its metric."""
    one_label_per_class = problem.rows[problem.targets.argmax(axis=0)]
    rows = np.union1d(sample_rows(np.flatnonzero(problem.is_reached), GUESS_ROWS), one_label_per_class)
    guesses = scores[rows].argmax(axis=1)
    is_given = problem.is_labelled[rows]
    guesses[is_given] = problem.targets[np.searchsorted(problem.rows, rows[is_given])].argmax(axis=1)
    return fit_guesses(compact[rows], guesses, scores.shape[1])
