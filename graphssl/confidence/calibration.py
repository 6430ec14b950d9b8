"""Turns a method's margins into the probability of being right."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit, ndtri

from graphssl.methods import Problem
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import in_spans, run_split

# A logistic model of being right, on the columns of `signs`; docs/defaults.md says what it was fitted to.
PRIOR = np.array([0.89, -0.18, -0.52, -2.0, -0.7, 0.53, 0.17])
PRIOR_WITH_OPINION = np.array([0.87, -0.21, -0.36, -7.34, -0.84, 0.22, 0.34, 0.44, 1.39, 4.8])
PRIOR_SPREAD = 1.0  # how far that model's intercept is off from one data set to the next
FEWEST_CHECKS = 10
Z_95 = 1.96


@dataclass
class Accuracy:
    """The accuracy on held-out labels, with Wilson's 95% interval."""

    estimate: float
    low: float
    high: float
    checks: int


def calibrate(
    probabilities: np.ndarray,
    codes: np.ndarray,
    rows: np.ndarray,
    problem: Problem,
    checks: tuple[np.ndarray, np.ndarray],
    second_opinion: np.ndarray | None,
) -> Accuracy | None:
    """Rescale the probabilities of `rows` in place, keeping each row's order of classes.

    Signs in the answer itself give each row's chance; the held-out labels then shift all chances together.
    """
    if not len(rows):
        return None
    prior, classes = PRIOR if second_opinion is None else PRIOR_WITH_OPINION, probabilities.shape[1]
    signs_of = signs(probabilities, codes, rows, problem, second_opinion)
    log_odds = in_spans(lambda part: sum(map(np.multiply, prior, signs_of(part))), len(rows), float)
    places, is_right = checks
    # Labels need not be as frequent as their classes, so each counts for its class's share of the rows.
    truth = problem.targets[places].argmax(axis=1)
    shares = np.bincount(codes[rows], minlength=classes) / len(rows) + 0.25 / classes
    trust = problem.trust[places]
    weights = trust * shares[truth] / np.bincount(truth, trust, classes)[truth]
    count = weights.sum() ** 2 / (weights @ weights) if len(places) else 0.0
    rate = np.average(is_right, weights=weights) if len(places) else 0.0

    shifts = np.linspace(-10, 10, 101)
    means = _chance(sample_rows(log_odds, 1024)[:, None] + shifts, classes).mean(axis=0).clip(1e-6, 1 - 1e-6)
    belief = count * (rate * np.log(means) + (1 - rate) * np.log1p(-means)) - (shifts / PRIOR_SPREAD) ** 2 / 2
    expected = np.average(means, weights=np.exp(belief - belief.max()))
    shift = np.interp(expected, means, shifts)
    chances = in_spans(lambda part: _chance(log_odds[part] + shift, classes), len(rows), float)
    run_split(_set_best, len(rows), probabilities, rows, codes, chances)
    if len(places) < FEWEST_CHECKS:
        return None
    middle, width = rate + Z_95**2 / (2 * count), Z_95 * np.sqrt(rate * (1 - rate) / count + (Z_95 / count) ** 2 / 4)
    low, high = np.array([middle - width, middle + width]) / (1 + Z_95**2 / count)
    return Accuracy(float(rate), float(max(0, low)), float(min(1, high)), len(places))


def _chance(log_odds: np.ndarray, classes: int) -> np.ndarray:
    """Never below a blind guess, which the best class must beat."""
    return np.asarray(1 / classes + (1 - 1 / classes) * expit(log_odds).clip(1e-4, 1 - 1e-6))


def signs(
    probabilities: np.ndarray, codes: np.ndarray, rows: np.ndarray, problem: Problem, second_opinion: np.ndarray | None
) -> Callable[[slice], list[Any]]:
    """What tells a right label from a wrong one, in terms that mean the same for every method and data set.

    Returns a function that gives these signs for a span of `rows`.
    """
    weights, (count, classes), found = problem.graph.weights, probabilities.shape, codes[rows]
    margins, agreement, around = np.empty((3, count))
    run_split(_measure, count, probabilities, codes, weights.indptr, weights.indices, weights.data, margins, agreement)
    run_split(_smooth, count, weights.indptr, weights.indices, weights.data, agreement, around)
    around = around[rows]
    margins = margins[rows] + 1e-3 * around
    ordered, shares = np.sort(sample_rows(margins, 1024)), np.bincount(found, minlength=classes) / len(rows)
    normal_scores = ndtri((np.arange(2 * len(ordered) + 1) + 1) / (2 * len(ordered) + 2))
    # Edges that cross classes, against what chance would give: near 1 if the answer ignores the graph or is one class.
    cut = (1.01 - around.mean()) / (1.01 - shares @ shares)
    overall = 1, np.log(cut), np.log(min(len(problem.rows) / classes, 50)), np.log(classes)
    sizes = np.log((shares * classes).clip(np.exp(-2), np.exp(2)))
    if second_opinion is not None:
        agrees = second_opinion[rows] == found
        by_class, agreeing = (np.bincount(found, agrees, classes) + 1) / (shares * len(rows) + 2), agrees.mean()

    def signs_of(part: slice) -> list[Any]:
        ranks = ordered.searchsorted(margins[part], "left") + ordered.searchsorted(margins[part], "right")
        columns = [normal_scores[ranks], np.log(1.02 - around[part]), sizes[found[part]], *overall]
        return columns if second_opinion is None else [*columns, agrees[part], by_class[found[part]], agreeing]

    return signs_of


@kernel
def _smooth(
    start: int, stop: int, starts: np.ndarray, columns: np.ndarray, weights: np.ndarray, values: np.ndarray,
    out: np.ndarray,
) -> None:  # fmt: skip
    """Half of each row's own value, and half of its neighbours' mean."""
    for row in range(start, stop):
        mass, total = 1e-300, 0.0
        for edge in range(starts[row], starts[row + 1]):
            mass, total = mass + weights[edge], total + weights[edge] * values[np.uint32(columns[edge])]
        out[row] = min((values[row] + total / mass) / 2, 1.0)


@kernel
def _measure(
    start: int, stop: int, probabilities: np.ndarray, codes: np.ndarray, starts: np.ndarray, columns: np.ndarray,
    weights: np.ndarray, margins: np.ndarray, agreement: np.ndarray,
) -> None:  # fmt: skip
    """Each row's lead over its second class, and the share of its edge weight that stays within its class."""
    for row in range(start, stop):
        second = inside = total = 0.0
        for column in range(probabilities.shape[1]):
            value = probabilities[row, column] * (column != codes[row])
            second = value if value > second else second
        for edge in range(starts[row], starts[row + 1]):
            total += weights[edge]
            inside += weights[edge] * (codes[columns[edge]] == codes[row])
        margins[row], agreement[row] = 1 - second / probabilities[row, codes[row]], inside / total if total else 0.0


@kernel
def _set_best(
    start: int, stop: int, probabilities: np.ndarray, rows: np.ndarray, codes: np.ndarray, chances: np.ndarray
) -> None:
    """Mix each row with certainty or with ignorance until its best class has the given chance."""
    blind = 1 / probabilities.shape[1]
    for position in range(start, stop):
        row, chance = rows[position], chances[position]
        best = probabilities[row, codes[row]]
        kept = (1 - chance) / (1 - best) if chance > best else (chance - blind) / (best - blind)
        for column in range(probabilities.shape[1]):
            mixed = kept * probabilities[row, column] + (1 - kept) * blind * (chance <= best)
            probabilities[row, column] = min(mixed, chance)  # rounding must not break a tie
        probabilities[row, codes[row]] = chance
