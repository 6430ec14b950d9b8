"""From standardised scores u to the chances of tags: p(k) = sigmoid(a·u(k) + b(k)).

Given the slope a, each b(k) makes the chances add up to what the labels show: over the held-out labels to the tags
that they have, and over a sample of the unlabelled rows, counted as a few labels, to the tag's share of all labels.
The slope is the one that is most probable given the held-out labels.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_expit

from graphssl.methods import Problem
from graphssl.runtime.rows import sample_rows

SLOPES = np.geomspace(0.25, 16, 13)
USUAL_SLOPE = 3.0  # the mode of a log-normal prior: a row one deviation above the threshold is then 95% sure
SAMPLE_WEIGHT = 4  # in labels
SAMPLE_ROWS = 256
HALVINGS = 16  # of the range of b, which leaves it known to within a hundredth


class TagOdds(NamedTuple):
    slope: float
    offsets: np.ndarray  # (m,); infinite for a tag that every label has, or none

    def chances(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray(expit(self.slope * scores + self.offsets.astype(scores.dtype)))


def fit_tag_odds(
    problem: Problem, sample: np.ndarray, held_out: np.ndarray, truth: np.ndarray, weights: np.ndarray
) -> TagOdds:
    """From the scores of some unlabelled rows, and the (h, m) scores and tags and (h,) weights of held-out labels."""
    shares = np.average(problem.targets, axis=0, weights=problem.trust)
    weights = weights / problem.trust.mean()
    sample = sample_rows(sample, SAMPLE_ROWS)
    scores = np.vstack([held_out, sample])
    all_weights = np.r_[weights, np.full(len(sample), SAMPLE_WEIGHT / len(sample))]
    totals = weights @ truth + SAMPLE_WEIGHT * shares
    is_varied = np.ptp(problem.targets, axis=0) > 0

    fits = [TagOdds(slope, _offsets(slope * scores, all_weights, totals)) for slope in SLOPES]
    log_posteriors = []
    for slope, offsets in fits:
        signed = (2 * truth - 1) * (slope * held_out + offsets)
        log_likelihood = weights @ log_expit(signed[:, is_varied]).sum(axis=1)
        log_posteriors.append(log_likelihood - np.log(slope / USUAL_SLOPE) ** 2 / 2)
    best = fits[np.argmax(log_posteriors)]
    return TagOdds(float(best.slope), np.where(is_varied, best.offsets, np.where(shares > 0.5, np.inf, -np.inf)))


def _offsets(log_odds: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """For each column, the b for which Σ w·sigmoid(log-odds + b) is its total, by bisection."""
    offsets = np.zeros(len(totals))
    step = 128.0  # twice this is beyond the steepest slope times any usual score
    for _ in range(HALVINGS):
        offsets += np.where(weights @ expit(log_odds + offsets) < totals, step, -step)
        step /= 2
    return offsets
