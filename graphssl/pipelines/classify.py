"""Runs a method on class labels, and turns its scores into a result."""

from functools import partial

import numpy as np

from graphssl.confidence.calibration import calibrate
from graphssl.confidence.decide import decide, softmax_factor, to_probabilities
from graphssl.confidence.folds import folds
from graphssl.confidence.status import INFERRED
from graphssl.data.labels import Labels
from graphssl.data.targets import CLASSES
from graphssl.learners.shares import match_shares
from graphssl.methods import Problem, Solution
from graphssl.pipelines.model import Model
from graphssl.pipelines.prediction import Sureness
from graphssl.pipelines.result import Result
from graphssl.pipelines.setup import Setup
from graphssl.runtime.placement import Placement, placed, placement
from graphssl.runtime.progress import quiet, stage
from graphssl.runtime.threads import thread_count, use_threads


def classify(setup: Setup) -> Result:
    labels = setup.targets
    assert isinstance(labels, Labels)
    problem = setup.problem(labels.one_hot())
    solution = setup.method.solve(problem)
    status = setup.status_codes(problem)
    probabilities, bias = _evidence(solution, problem)
    codes, confidence = decide(probabilities, status)
    native = (solution.expansion, softmax_factor(solution.scores), bias) if solution.expansion else None
    rough = Sureness(probabilities, confidence)
    return Result(
        labels=labels.decode(codes), classes=labels.classes, codes=codes, status_codes=status, so_far=rough,
        refine=partial(_calibrated, rough, setup, problem, solution, codes, status, thread_count(), placement()),
        make_model=partial(Model.fit, setup, CLASSES, status, native), **Result.common(setup, solution),
    )  # fmt: skip


def _evidence(solution: Solution, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """Unnormalised probabilities held to any class prior, and the logarithms of the factors that this took."""
    probabilities, bias = to_probabilities(solution, problem), np.zeros(problem.targets.shape[1])
    if problem.shares is not None and len(rows := np.flatnonzero(problem.is_reached & ~problem.is_labelled)) > 1:
        part, tiny = probabilities[rows], np.finfo(probabilities.dtype).tiny
        logits = np.log(np.maximum(part / np.maximum(part.max(axis=1, keepdims=True), tiny), tiny))
        bias, _ = match_shares(logits, problem.shares)
        logits = np.where((part > 0) | ~part.any(axis=1, keepdims=True), logits + bias.astype(part.dtype), -np.inf)
        probabilities[rows] = np.exp(logits - logits.max(axis=1, keepdims=True))
    probabilities[problem.rows] = problem.targets
    return probabilities, bias


def _calibrated(
    rough: Sureness, setup: Setup, problem: Problem, solution: Solution, codes: np.ndarray,
    status: np.ndarray, threads: int, where: Placement,
) -> Sureness:  # fmt: skip
    rows = np.flatnonzero(status == INFERRED)
    if not len(rows):
        return rough
    probabilities, confidence = rough.probabilities, rough.confidence
    with use_threads(threads), placed(where), stage("calibrate"), quiet():
        accuracy = calibrate(
            probabilities,
            codes,
            rows,
            problem,
            solution.checks or _hold_out(setup, problem),
            solution.second_opinion() if solution.second_opinion else None,
        )
    confidence[rows] = probabilities[rows, codes[rows]]
    return Sureness(probabilities, confidence, accuracy)


def _hold_out(setup: Setup, problem: Problem) -> tuple[np.ndarray, np.ndarray]:
    """The held-out labels' places, and whether the method gets each without it."""
    method, places, verdicts = setup.method.lean(), [np.empty(0, int)], [np.empty(0, bool)]
    for part, hidden in folds(problem, method.cost):
        rows = problem.rows[hidden]
        guesses = _evidence(method.solve(part), part)[0][rows].argmax(axis=1)
        places.append(hidden)
        verdicts.append((guesses == problem.targets[hidden].argmax(axis=1)) & part.is_reached[rows])
    return np.concatenate(places), np.concatenate(verdicts)
