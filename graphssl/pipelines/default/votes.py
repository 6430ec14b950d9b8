"""Puts the outputs of different learners on one scale."""

from functools import partial

import numpy as np

from graphssl.features.outliers import ordinary_rows
from graphssl.runtime.rows import Matrix, Step, sample_rows, visit
from graphssl.runtime.tensors import Block, as_float32, namespace

# Log-odds of a greater size are scaled down to it. A model that is that sure would vote 0 or 1 and nothing between.
LARGEST_LOG_ODDS = 8
# Rows whose log-odds set the scale of a model's votes: in the answer, and in each of the several folds.
SCALE_ROWS = 1024
FOLD_SCALE_ROWS = 256


def size_of(scores: np.ndarray) -> float:
    """The mean distance of a score from its row's mean."""
    return float(np.abs(scores - scores.mean(axis=1, keepdims=True)).mean()) or 1.0


def add_votes(scores: np.ndarray, weight: float, model: Step, features: Matrix) -> None:
    """Add to the (n, c) scores, in place, the votes of a model that gives log-odds for rows of the features."""
    vote = _voter(model(sample_rows(features, SCALE_ROWS)))

    def add(rows: slice, votes: np.ndarray) -> None:
        scores[rows] += votes

    visit(features, lambda block: weight * vote(model(block)), add)


def votes_for(rows: Matrix, model: Step, sample: Matrix) -> np.ndarray:
    """The model's votes for a few rows, on the scale that a sample of all rows sets."""
    return np.asarray(_voter(model(sample))(model(rows)))


def _voter(log_odds: np.ndarray) -> Step:
    """From a sample of a model's log-odds, the softmax that turns them into votes of size 1."""
    sharpness = 1 / max(1, size_of(log_odds[ordinary_rows(log_odds)]) / LARGEST_LOG_ODDS)
    return partial(_softmax, sharpness, 1 / size_of(_softmax(sharpness, 1, log_odds)))


def _softmax(sharpness: float, total: float, log_odds: Block) -> Block:
    xp = namespace(log_odds)
    shares = xp.exp(as_float32(sharpness * (log_odds - xp.amax(log_odds, axis=1, keepdims=True))))
    return shares * (total / shares.sum(axis=1, keepdims=True))
