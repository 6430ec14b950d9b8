"""`propagate`: features and a few labels in, every label out."""

import warnings
from typing import Any

import numpy as np

from graphssl.errors import GraphSSLWarning
from graphssl.graphs import Constructor, Graph
from graphssl.graphs.connect import distant_rows
from graphssl.inputs.labels import AUTO
from graphssl.methods import Method, Problem
from graphssl.neighbors import Neighbors
from graphssl.runtime.progress import stage, timed_stages
from graphssl.runtime.threads import use_threads
from graphssl.workflows.decide import pick_classes, to_probabilities
from graphssl.workflows.result import DISTANT, GIVEN, INFERRED, UNREACHED, Result
from graphssl.workflows.setup import Setup, set_up

# A distant row keeps this share of its evidence, and may well belong to a class that nobody labelled.
DISTANT_EVIDENCE = 0.1
DISTANT_IS_KNOWN_CLASS = 0.5


def propagate(
    X: Any,
    y: Any,
    *,
    features: str = AUTO,
    graph: str | Constructor | Graph = AUTO,
    method: str | Method = AUTO,
    neighbors: Neighbors | None = None,
    unlabeled: Any = AUTO,
    connect: bool = True,
    random_state: int = 0,
    n_jobs: int | None = None,
    **options: Any,
) -> Result:
    """Label every row from the few labels in y.

    Args:
        X: Dense or sparse features, distances (`metric="precomputed"`), `Neighbors`, or a `Graph`.
        y: One label per row. None, NaN, NA and blanks are unlabelled; so is -1 where none of those appears.
        features: "auto" prepares the features as they need; "raw" uses them as given.
        graph: A name, "module:Class", a constructor, or a `Graph` over the rows of X.
        method: A name, "module:Class", or a method that holds its own options.
        neighbors: An earlier search of X to reuse.
        unlabeled: The value in y that means "no label", if the rule above does not suit.
        connect: Join components that no label reaches by their shortest edges, so that every row gets one.
        random_state: Seeds everything that draws at random.
        n_jobs: Threads; by default, every core.
        **options: The search's (`metric`, `backend`, `recall`), the graph's (`k`, `weights`, ...) and the
            method's (`alpha`, ...). One that applies to none of them is an error.
    """
    with use_threads(n_jobs), timed_stages() as seconds:
        with stage("prepare"):
            setup = set_up(
                X, y, features=features, graph=graph, method=method, neighbors=neighbors, unlabeled=unlabeled,
                connect=connect, random_state=random_state, options=options,
            )  # fmt: skip
        with stage("solve"):
            result = _label_rows(setup, random_state)
    result.seconds = seconds
    if not result.convergence.converged:
        residual = result.convergence.residual
        message = f"The solver stopped at residual {residual:.0e}; the graph's weights may span too wide a range."
        warnings.warn(message, GraphSSLWarning, stacklevel=2)
    return result


def _label_rows(setup: Setup, random_state: int) -> Result:
    labels, graph, method = setup.labels, setup.graph, setup.method
    problem = Problem(graph, labels.rows, labels.one_hot(), random_state)
    solution = method.solve(problem)
    status = np.where(problem.is_reached, np.uint8(INFERRED), np.uint8(UNREACHED))
    if setup.points is not None and graph.lengths is not None:
        status[distant_rows(graph, setup.points, problem.rows) & problem.is_reached] = DISTANT
    status[problem.rows] = GIVEN

    probabilities = to_probabilities(solution, problem, method.is_signed)
    distant, unreached = np.flatnonzero(status == DISTANT), np.flatnonzero(status == UNREACHED)
    probabilities[distant] += probabilities[distant].mean(axis=1, keepdims=True) * (1 / DISTANT_EVIDENCE - 1)
    probabilities[unreached], probabilities[problem.rows] = 1, problem.targets
    codes, confidence = pick_classes(probabilities)
    codes[unreached], confidence[unreached] = -1, 0
    confidence[distant] *= DISTANT_IS_KNOWN_CLASS

    return Result(
        labels.decode(codes), labels.classes, probabilities, confidence, solution.scores, solution.variance,
        graph, solution.convergence, codes, status, setup.choices | {"method": method.describe()}, list(graph.remarks),
    )  # fmt: skip
