"""From a method's scores to probabilities and classes."""

import numpy as np
import scipy.sparse as sp

from graphssl.confidence.status import DISTANT, UNREACHED
from graphssl.graphs.paths import nearest_sources
from graphssl.linalg.shares import match_shares
from graphssl.methods.method import Problem, Solution
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import Matrix, collect
from graphssl.runtime.threads import run_split, run_tasks, spans

# Signed scores are scaled before the softmax so that a typical gap between two, twice their mean size, is this many
# units of log-odds. It sets no label, and calibration goes by the ranks of the margins.
SHARPNESS = 2.5
# A distant row keeps this share of its evidence, and may well belong to a class that nobody labelled.
DISTANT_EVIDENCE = 0.1
DISTANT_IS_KNOWN_CLASS = 0.5
TIE = 2e-6  # classes this close, relative to the best, are tied: the gap is the solver's rounding


def to_probabilities(solution: Solution, problem: Problem) -> np.ndarray:
    """Each row's evidence for each class, not yet normalised."""
    evidence = solution.scores if solution.evidence is None else solution.evidence
    probabilities = exponentiate(evidence, softmax_factor(evidence)) if solution.is_signed else np.maximum(evidence, 0)
    if solution.allowed is not None:
        probabilities *= solution.allowed
    underflowed = unlabelled_underflows(solution, problem)
    if len(underflowed):
        probabilities[problem.rows] = problem.targets
        borrow_from_nearest(probabilities, problem, underflowed)
    _make_copies_agree(probabilities, problem)
    return probabilities


def hold_to_shares(probabilities: np.ndarray, problem: Problem) -> np.ndarray:
    """Multiply each class by a factor, in place, so that the unlabelled rows take the classes in `problem.shares`.

    Returns the (c,) logarithms of the factors, which are 0 where no shares were given.
    """
    no_bias = np.zeros(probabilities.shape[1])
    if problem.shares is None:
        return no_bias
    rows = np.flatnonzero(problem.is_reached & ~problem.is_labelled)
    if len(rows) < 2:
        return no_bias
    part = probabilities[rows]
    tiny = np.finfo(part.dtype).tiny
    logits = np.log(np.maximum(part / np.maximum(part.max(axis=1, keepdims=True), tiny), tiny))
    bias, _ = match_shares(logits, problem.shares)
    is_possible = (part > 0) | ~part.any(axis=1, keepdims=True)
    logits = np.where(is_possible, logits + bias.astype(part.dtype), -np.inf)
    probabilities[rows] = np.exp(logits - logits.max(axis=1, keepdims=True))
    return bias


def softmax_factor(scores: np.ndarray) -> float:
    sample = np.abs(scores[:: 1 + len(scores) // 4096])
    return float(SHARPNESS / 2 / (sample[sample > 0].mean() if sample.any() else 1))


def exponentiate(scores: np.ndarray, factor: float) -> np.ndarray:
    """exp(factor·(score - the row's best score))."""
    result = np.empty_like(scores)

    def convert(rows: slice) -> None:
        _below_best(scores[rows], factor, result[rows])
        np.exp(result[rows], out=result[rows])

    run_tasks(convert, spans(len(scores), 8192))
    return result


def unlabelled_underflows(solution: Solution, problem: Problem) -> np.ndarray:
    return solution.underflowed[~problem.is_labelled[solution.underflowed]]


def borrow_from_nearest(values: np.ndarray, problem: Problem, underflowed: np.ndarray) -> None:
    """Give each underflowed row, in place, the values of the nearest row along the graph that has some."""
    is_decided = problem.is_reached.copy()
    is_decided[underflowed] = False
    sources = nearest_sources(problem.graph.path_lengths, np.flatnonzero(is_decided))[0]
    values[underflowed] = values[sources[underflowed]]


def _make_copies_agree(probabilities: np.ndarray, problem: Problem) -> None:
    """Identical rows differ only in which ties gave them edges, so they pool their evidence."""
    groups = problem.graph.copies
    if groups is None:
        return
    is_shared = np.bincount(groups) > 1
    pools = np.where(is_shared, np.cumsum(is_shared), 0)[groups]  # 0 for a row without a copy
    copies = np.flatnonzero(pools)
    pooled = np.zeros((pools.max() + 1, probabilities.shape[1]), probabilities.dtype)
    free = copies[~np.isin(pools[copies], pools[problem.rows])]
    np.add.at(pooled, pools[free], probabilities[free])
    np.add.at(pooled, pools[problem.rows], problem.targets)
    probabilities[copies] = pooled[pools[copies]]


def most_probable(probabilities: Matrix, count: int) -> np.ndarray:
    """Each row's best classes, best first, the lowest of ties."""

    def best(block: Matrix) -> np.ndarray:
        values = block.toarray() if sp.issparse(block) else block
        return np.argsort(-values, kind="stable")[:, :count].astype(np.int32)

    return collect(probabilities, best)


def decide(probabilities: np.ndarray, status: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalise the rows in place; return each one's class (the lowest of ties, -1 if unreached) and confidence."""
    distant = np.flatnonzero(status == DISTANT)
    unreached = np.flatnonzero(status == UNREACHED)
    for part in spans(len(distant), 4096):
        values = probabilities[distant[part]]
        probabilities[distant[part]] = values + values.mean(axis=1, keepdims=True) * (1 / DISTANT_EVIDENCE - 1)
    probabilities[unreached] = 1
    codes = np.empty(len(probabilities), np.int32)
    confidence = np.empty(len(probabilities))
    run_split(_normalise, len(probabilities), probabilities, codes, confidence)
    codes[unreached] = -1
    confidence[unreached] = 0
    confidence[distant] *= DISTANT_IS_KNOWN_CLASS
    return codes, confidence


@kernel
def _below_best(scores: np.ndarray, factor: float, out: np.ndarray) -> None:
    for row in range(len(scores)):
        best = -np.inf
        for column in range(scores.shape[1]):
            best = scores[row, column] if scores[row, column] > best else best
        for column in range(scores.shape[1]):
            out[row, column] = max(factor * (scores[row, column] - best), -600.0)


@kernel
def _normalise(start: int, stop: int, values: np.ndarray, codes: np.ndarray, confidence: np.ndarray) -> None:
    count = values.shape[1]
    for row in range(start, stop):
        best = total = 0.0
        for column in range(count):
            best = values[row, column] if values[row, column] > best else best
        inverse = 1 / best
        code = 0
        for column in range(count - 1, -1, -1):
            share = values[row, column] * inverse
            is_tied = not share < 1 - TIE  # also true throughout a row of zeros
            values[row, column] = 1.0 if is_tied else share
            code = column if is_tied else code
            total += values[row, column]
        codes[row] = code
        confidence[row] = 1 / total
        for column in range(count):
            values[row, column] *= confidence[row]
