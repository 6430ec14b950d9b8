"""Holds labels out, to see how a method does on rows whose class is known."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from graphssl.methods.method import Problem

FOLDS = 5
ENOUGH = 150  # held-out labels; more would barely narrow the estimate
WORK = 4e6  # scores that all folds together may compute, unless a single fold is more


def folds(problem: Problem, cost: float = 1) -> Iterator[tuple[Problem, np.ndarray]]:
    """Each fold's problem, and the places in `problem.rows` that it hides. No class loses its last label."""
    classes, count = problem.targets.argmax(axis=1), problem.targets.shape[1]
    shuffled = np.random.default_rng(problem.random_state).permutation(len(classes))
    order = shuffled[np.argsort(classes[shuffled], kind="stable")]
    order = order[np.bincount(classes)[classes[order]] > 1]
    most = min(FOLDS, len(order), max(1, int(WORK / (cost * len(problem.graph) * count))), max(1, 100 // count))
    for fold in range(most):
        hidden = np.sort(order[fold::FOLDS])
        kept = np.delete(np.arange(len(classes)), hidden)
        yield (
            replace(problem, rows=problem.rows[kept], targets=problem.targets[kept], trust=problem.trust[kept]),
            hidden,
        )
        if (fold + 1) * len(hidden) >= ENOUGH:
            break
