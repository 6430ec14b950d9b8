"""`propagate`: features and a few labels in, every label out."""

import warnings
from typing import Any

from graphssl.data.labels import AUTO, Labels
from graphssl.data.targets import check_trusted
from graphssl.errors import GraphSSLWarning, InputError, check_choice, check_count
from graphssl.graphs import Constructor, Graph
from graphssl.methods import Method
from graphssl.neighbors import Neighbors
from graphssl.pipelines.classify import classify
from graphssl.pipelines.interpolate import interpolate
from graphssl.pipelines.repair import classify_with_repair
from graphssl.pipelines.result import Result
from graphssl.pipelines.setup import Job, set_up
from graphssl.runtime.placement import placement, use_resources
from graphssl.runtime.progress import stage, timed_stages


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
    noise: str = "keep",
    trusted: Any = None,
    connect: bool = True,
    random_state: int = 0,
    top: int | None = None,
    n_jobs: int | None = None,
    device: Any = None,
    client: Any = None,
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
        noise: "repair" distrusts the labels that `audit_labels` doubts, and marks the rows whose class then changes.
        trusted: Row numbers, or a mask, of labels that repair must keep.
        connect: Join components that no label reaches by their shortest edges, so that every row gets one.
        random_state: Seeds everything that draws at random.
        top: Keep only each row's most probable classes, this many: `probabilities` and `scores` are then sparse.
        n_jobs: Threads; by default, every core.
        device: "cuda" searches and solves on a GPU, through PyTorch. By default, only if X is there already.
        client: A `dask.distributed.Client` to search and solve on. X may then be a Dask or Zarr array.
        **options: The search's (`metric`, `backend`, `recall`), the graph's (`k`, `weights`, ...) and the
            method's (`alpha`, ...). One that applies to none of them is an error.
    """
    check_choice("noise", noise, ("keep", "repair"))
    if trusted is not None and noise != "repair":
        raise InputError("trusted applies only with noise='repair'; otherwise every label is kept.")
    if top is not None:
        check_count("top", top)
    job = Job(method, task, class_prior, label_weights)
    with use_resources(n_jobs, device, client, X), timed_stages() as seconds:
        with stage("prepare"):
            setup = set_up(
                X, y, features=features, graph=graph, neighbors=neighbors, unlabeled=unlabeled, connect=connect,
                random_state=random_state, job=job, **options,
            )  # fmt: skip
        if top is not None and not isinstance(setup.targets, Labels):
            raise InputError(f"top is for classes, not for {setup.targets.task}.")
        with stage("solve"):
            if noise == "keep":
                result = classify(setup) if isinstance(setup.targets, Labels) else interpolate(setup)
            elif isinstance(setup.targets, Labels):
                result = classify_with_repair(setup, check_trusted(trusted, len(setup.graph)))
            else:
                raise InputError(f"noise='repair' is for classes, not for {setup.targets.task}.")
        if placement().client is not None:
            result.leave_cluster()
        if top is not None:
            result.keep_top(top)
    result.seconds = seconds
    if not result.convergence.converged:
        residual = result.convergence.residual
        message = f"The solver stopped at residual {residual:.0e}; the graph's weights may span too wide a range."
        warnings.warn(message, GraphSSLWarning, stacklevel=2)
    return result
