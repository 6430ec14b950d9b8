"""Runs a method on numbers or on 0/1 tags."""

from dataclasses import replace
from functools import partial

import numpy as np

from graphssl.confidence.decide import borrow_from_nearest, to_probabilities
from graphssl.confidence.status import UNREACHED
from graphssl.data.targets import MULTILABEL, Values
from graphssl.methods import Solution
from graphssl.pipelines.model import Model
from graphssl.pipelines.prediction import Prediction
from graphssl.pipelines.result import Result
from graphssl.pipelines.setup import Setup


def interpolate(setup: Setup) -> Result:
    targets = setup.targets
    assert isinstance(targets, Values)
    solution, values, status, native = (_tags if targets.task == MULTILABEL else _numbers)(setup, targets.values)
    values[targets.rows] = targets.values
    values[status == UNREACHED] = 0.5 if targets.task == MULTILABEL else np.nan
    values = values[:, 0] if targets.is_flat else values
    return Result(
        **vars(Prediction.of_values(targets.task, values, status)), **Result.common(setup, solution),
        make_model=partial(Model.fit, setup, targets.task, status, native),
    )  # fmt: skip


def _tags(setup: Setup, tags: np.ndarray) -> tuple[Solution, np.ndarray, np.ndarray, None]:
    """Each tag is a contest between the rows that have it and those that lack it."""
    problem = setup.problem(np.c_[tags, 1 - tags])
    solution = setup.method.solve(problem)
    present, absent = np.split(to_probabilities(solution, problem), 2, axis=1)
    shares = np.divide(present, present + absent, out=np.full(present.shape, 0.5), where=present + absent > 0)
    solution.scores = solution.scores[:, : tags.shape[1]]
    return solution, shares, setup.status_codes(problem), None


def _numbers(setup: Setup, numbers: np.ndarray) -> tuple[Solution, np.ndarray, np.ndarray, tuple | None]:
    """The method runs on standardised numbers and a column of ones, which tells how much label reached each row."""
    mean, spread = numbers.mean(axis=0), numbers.std(axis=0)
    spread[spread == 0] = 1
    problem = setup.problem(np.c_[(numbers - mean) / spread, np.ones(len(numbers))])
    solution = setup.method.solve(problem)
    standard, reach = solution.scores[:, :-1], solution.scores[:, -1:]
    values = mean + spread * (standard if solution.is_signed else standard / np.where(reach > 0, reach, np.inf))
    values[problem.rows] = numbers
    if len(faint := solution.underflowed[~problem.is_labelled[solution.underflowed]]):
        borrow_from_nearest(values, problem, faint)
    solution.scores = spread * standard + mean * reach
    native = None
    if expansion := solution.expansion:
        native = replace(expansion, coefficients=expansion.coefficients[:, :-1] * spread), 1.0, mean
    return solution, values, setup.status_codes(problem), native
