"""`propagate`: features and a few labels in, every label out."""

import warnings
from typing import Any

from graphssl.errors import GraphSSLWarning
from graphssl.graphs import Constructor, Graph
from graphssl.inputs.labels import AUTO, Labels
from graphssl.methods import Method
from graphssl.neighbors import Neighbors
from graphssl.runtime.progress import stage, timed_stages
from graphssl.runtime.threads import use_threads
from graphssl.workflows.classify import classify
from graphssl.workflows.interpolate import interpolate
from graphssl.workflows.result import Result
from graphssl.workflows.setup import set_up


def propagate(
    X: Any,
    y: Any,
    *,
    features: str = AUTO,
    graph: str | Constructor | Graph = AUTO,
    method: str | Method = AUTO,
    neighbors: Neighbors | None = None,
    unlabeled: Any = AUTO,
    task: str = AUTO,
    class_prior: Any = None,
    label_weights: Any = None,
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
        task: "classification", "multilabel" or "regression". By default a 1-D y holds classes, and a 2-D y
            soft labels if its rows sum to 1, or else 0/1 tags. A row of NaN is unlabelled.
        class_prior: The classes' shares of the unlabelled rows, to which the answer is then held: a mapping,
            a list in sorted order, "uniform", or "labels" for their shares of the given labels.
        label_weights: A positive weight per row (or per labelled row), for labels of unequal reliability.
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
                task=task, class_prior=class_prior, label_weights=label_weights, connect=connect,
                random_state=random_state, options=options,
            )  # fmt: skip
        with stage("solve"):
            result = classify(setup) if isinstance(setup.targets, Labels) else interpolate(setup)
    result.seconds = seconds
    if not result.convergence.converged:
        residual = result.convergence.residual
        message = f"The solver stopped at residual {residual:.0e}; the graph's weights may span too wide a range."
        warnings.warn(message, GraphSSLWarning, stacklevel=2)
    return result
