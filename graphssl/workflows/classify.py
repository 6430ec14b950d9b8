"""Runs a method on class labels, and turns its scores into a result."""

from functools import partial

import numpy as np

from graphssl.inputs.labels import Labels
from graphssl.inputs.targets import CLASSES
from graphssl.methods.shares import match_shares
from graphssl.workflows.decide import decide, softmax_factor, to_probabilities
from graphssl.workflows.model import Model
from graphssl.workflows.result import Result
from graphssl.workflows.setup import Setup
from graphssl.workflows.status import DISTANT, INFERRED


def classify(setup: Setup) -> Result:
    labels = setup.targets
    assert isinstance(labels, Labels)
    problem = setup.problem(labels.one_hot())
    solution = setup.method.solve(problem)
    status = setup.status_codes(problem)
    probabilities = to_probabilities(solution, problem)
    bias = np.zeros(len(labels.classes))
    if setup.shares is not None:
        bias = _hold_to_shares(probabilities, np.flatnonzero((status == INFERRED) | (status == DISTANT)), setup.shares)
    probabilities[problem.rows] = problem.targets
    codes, confidence = decide(probabilities, status)
    native = solution.expansion and (solution.expansion, softmax_factor(solution.scores), bias)
    return Result(
        labels=labels.decode(codes), classes=labels.classes, probabilities=probabilities, confidence=confidence,
        codes=codes, status_codes=status, **Result.common(setup, solution),
        make_model=partial(Model.fit, setup, CLASSES, probabilities, status, native),
    )  # fmt: skip


def _hold_to_shares(probabilities: np.ndarray, rows: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Rescale the classes on those rows until they win in the given shares; return the factors' logarithms."""
    if len(rows) < 2:
        return np.zeros(len(shares))
    part = probabilities[rows]
    logits = np.log(np.maximum(part / np.maximum(part.max(axis=1, keepdims=True), 1e-300), 1e-300))
    bias, _ = match_shares(logits, shares)
    logits = np.where((part > 0) | ~part.any(axis=1, keepdims=True), logits + bias, -np.inf)
    probabilities[rows] = np.exp(logits - logits.max(axis=1, keepdims=True))
    return bias
