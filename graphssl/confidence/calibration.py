"""Turns a method's margins into the probability of being right.

With x(i) the calibration features of row i, the chance that its class is right is

    p(i) = 1/c + (1 - 1/c)·sigmoid(β·x(i) + t).

β is fixed. The shift t has the prior N(0, SHIFT_SPREAD²), and each held-out label is right with chance mean p. The t
that is used gives mean p its posterior expectation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from graphssl.confidence.accuracy import Accuracy, HitRate, hit_rate, wilson_interval
from graphssl.confidence.features import CalibrationFeatures
from graphssl.confidence.fitted import FITTED
from graphssl.confidence.folds import Checks
from graphssl.methods.method import Problem
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import in_spans, run_split

# β without a second opinion, in the order of `CalibrationFeatures.columns`. docs/defaults.md names its data.
COEFFICIENTS = np.array([0.89, -0.18, -0.52, -2.0, -0.7, 0.53, 0.17])
SHIFT_SPREAD = 1.0  # how far that model's intercept is off from one data set to the next
SHIFTS = np.linspace(-10, 10, 101)  # the grid for the posterior, which reaches ten times the prior's spread


@dataclass(frozen=True)
class Calibration:
    chances: np.ndarray  # for each calibrated row, the probability that its class is right
    accuracy: Accuracy | None


def calibrate(
    probabilities: np.ndarray,
    codes: np.ndarray,
    rows: np.ndarray,
    problem: Problem,
    checks: Checks,
    second_opinion: np.ndarray | None = None,
) -> Calibration:
    """The chance that each of `rows` is right. No argument is changed.

    Args:
        probabilities: (n, c) the method's own, with rows that sum to 1.
        codes: (n,) each row's class.
        rows: Those to calibrate; at least one.
        problem: The graph and the labels.
        checks: Labels that played no part in their own check.
        second_opinion: (n,) each row's class by means that owe nothing to the graph.
    """
    classes = probabilities.shape[1]
    features = CalibrationFeatures(probabilities, codes, rows, problem, second_opinion)
    coefficients = COEFFICIENTS if second_opinion is None else FITTED["with opinion"]
    log_odds = in_spans(lambda span: sum(map(np.multiply, coefficients, features.columns(span))), len(rows), float)
    hits = hit_rate(checks, problem, codes[rows])
    shift = posterior_shift(sample_rows(log_odds, 1024), hits, classes)
    chances = in_spans(lambda span: chance_of(log_odds[span] + shift, classes), len(rows), float)
    return Calibration(chances, wilson_interval(hits))


def posterior_shift(log_odds: np.ndarray, hits: HitRate, classes: int) -> float:
    mean_chances = chance_of(log_odds[:, None] + SHIFTS, classes).mean(axis=0).clip(1e-6, 1 - 1e-6)
    log_likelihood = hits.rate * np.log(mean_chances) + (1 - hits.rate) * np.log1p(-mean_chances)
    log_posterior = hits.effective_count * log_likelihood - (SHIFTS / SHIFT_SPREAD) ** 2 / 2
    expected = np.average(mean_chances, weights=np.exp(log_posterior - log_posterior.max()))
    return float(np.interp(expected, mean_chances, SHIFTS))


def chance_of(log_odds: np.ndarray, classes: int) -> np.ndarray:
    """Never below a blind guess, which the best class must beat."""
    return np.asarray(1 / classes + (1 - 1 / classes) * expit(log_odds).clip(1e-4, 1 - 1e-6))


def rescale_in_place(probabilities: np.ndarray, codes: np.ndarray, rows: np.ndarray, chances: np.ndarray) -> None:
    """Give the best class of each of `rows` its chance, and keep the order of the other classes."""
    run_split(_set_best, len(rows), probabilities, rows, codes, chances)


@kernel
def _set_best(
    start: int, stop: int, probabilities: np.ndarray, rows: np.ndarray, codes: np.ndarray, chances: np.ndarray
) -> None:
    """Mix each row with certainty or with ignorance until its best class has the given chance."""
    blind = 1 / probabilities.shape[1]
    for position in range(start, stop):
        row = rows[position]
        chance = chances[position]
        best = probabilities[row, codes[row]]
        kept = (1 - chance) / (1 - best) if chance > best else (chance - blind) / (best - blind)
        for column in range(probabilities.shape[1]):
            mixed = kept * probabilities[row, column] + (1 - kept) * blind * (chance <= best)
            probabilities[row, column] = min(mixed, chance)  # rounding must not break a tie
        probabilities[row, codes[row]] = chance
