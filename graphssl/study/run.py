"""`compare`: the grid of runs."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from graphssl.data.labels import AUTO, encode_labels
from graphssl.errors import InputError
from graphssl.families import BASELINES, FAMILIES
from graphssl.methods import Method
from graphssl.pipelines.config import Config
from graphssl.pipelines.inputs import read_inputs
from graphssl.pipelines.plan import SEARCH_OPTIONS, make_plan
from graphssl.pipelines.stages import make_points
from graphssl.runtime.progress import stage
from graphssl.runtime.resources import use_resources
from graphssl.study.bench import Bench
from graphssl.study.checkpoint import Checkpoint
from graphssl.study.graphs import expand_graphs
from graphssl.study.table import Comparison
from graphssl.study.trials import check_splits, draw_splits, make_trials

DEFAULT_BUDGETS = (1, 5)
DEFAULT_REPEATS = 10


def compare(
    X: Any,
    y_true: Any,
    *,
    graphs: Any = ("knn", "mutual-knn"),
    methods: Any = ("poisson", "spreading"),
    k: Any = None,
    weights: Any = None,
    labels_per_class: Any = None,
    repeats: int | None = None,
    splits: Sequence[Any] | None = None,
    noise: Any = 0.0,
    noise_kind: str = "uniform",
    match_edges: bool = False,
    features: str = "raw",
    connect: bool = False,
    checkpoint: str | PathLike | None = None,
    unlabeled: Any = AUTO,
    random_state: int = 0,
    n_jobs: int | None = None,
    device: Any = None,
    client: Any = None,
    **search_options: Any,
) -> Comparison:
    """Score every combination of graph, k, weights, method, label budget and noise on the same splits.

    Features are raw and graphs pure unless asked otherwise, one neighbour search serves all, and an unreached
    row counts as wrong. Logistic regression and the nearest label are always included.

    Args:
        X: Dense or sparse features.
        y_true: The true classes. Rows without one are never shown or scored.
        graphs: Names or constructors. The first is the reference for paired differences and edge counts.
        methods: Names or methods; also the names in `graphssl.families.FAMILIES`, which use no graph.
        k: One value or several; by default each constructor's own. Likewise `weights`.
        labels_per_class: Budgets to draw splits for; by default 1 and 5.
        repeats: Splits per budget; by default 10.
        splits: Lists of labelled rows to use instead. Those of equal length are repeats of one budget.
        noise: Shares of the labels to move to another class.
        noise_kind: "uniform" moves a label to any other class, "pair" always to the next one.
        match_edges: Resize the other graphs towards the first one's edge count.
        features: "auto" prepares them as `propagate` does.
        connect: Join stranded components, as `propagate` does.
        checkpoint: A file that records each run, so that calling again resumes.
        device: A GPU to search and solve on.
        client: A Dask cluster to spread the runs over. Each worker gets a copy of the features.
        **search_options: `metric`, `backend` and `recall`.
    """
    config = Config(features=features, unlabeled=unlabeled, random_state=random_state, options=search_options)
    with use_resources(n_jobs, device, client) as resources, stage("compare"):
        on_this_machine = replace(resources, client=None)
        with on_this_machine.active():
            inputs = read_inputs(X, y_true, config)
        truth = encode_labels(inputs.dataset.labels, len(inputs.dataset), unlabeled).codes
        if splits is None:
            budgets = _listed("labels_per_class", DEFAULT_BUDGETS if labels_per_class is None else labels_per_class)
            repeats = DEFAULT_REPEATS if repeats is None else repeats
            splits = [rows for budget in budgets for rows in draw_splits(truth, budget, repeats, random_state)]
        elif labels_per_class is not None or repeats is not None:
            raise InputError("labels_per_class and repeats do not apply: the splits are given.")
        trials = list(
            make_trials(truth, check_splits(splits, truth), _listed("noise", noise), noise_kind, random_state)
        )
        groups = expand_graphs(_listed("graphs", graphs), _listed("k", k), _listed("weights", weights))
        specs = _listed("methods", methods)
        families = [*BASELINES, *(spec for spec in specs if isinstance(spec, str) and spec in FAMILIES)]
        solvers = [Method.create(spec, {}) for spec in specs if spec not in families]

        for name in search_options.keys() - SEARCH_OPTIONS:
            raise InputError(f"compare has no option {name}; set it on a graph or method instance.")
        if inputs.dataset.features is None:
            raise InputError("compare builds its own graphs, so it needs features.")
        with on_this_machine.active():
            points = make_points(inputs, make_plan(config, inputs), config)
        saved = Checkpoint(checkpoint, (points.fingerprint, truth, points.search, features, connect))
        bench = Bench(points, truth, connect, groups, match_edges)
        grid = [*bench.graph_runs(solvers, trials), *bench.family_runs(list(dict.fromkeys(families)), trials)]
        runs = bench.run(grid, saved)
    return Comparison.from_runs(pd.DataFrame(runs))


def _listed(name: str, values: Any) -> list[Any]:
    listed = list(values) if isinstance(values, list | tuple | range | np.ndarray) else [values]
    if not listed or any(value in listed[:place] for place, value in enumerate(listed)):
        raise InputError(f"{name} must list at least one value, and none twice.")
    return listed
