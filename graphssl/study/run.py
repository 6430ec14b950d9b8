"""`compare`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
import numpy.typing as npt
import pandas as pd

from graphssl.data.labels import AUTO
from graphssl.errors import InputError
from graphssl.families import BASELINES, FAMILIES
from graphssl.graphs import Points
from graphssl.methods import Method
from graphssl.pipelines.config import Config, Data, GraphChoice, MethodChoice, Option
from graphssl.pipelines.inputs import Inputs, read_classes, read_inputs
from graphssl.pipelines.plan import SEARCH_OPTIONS
from graphssl.pipelines.stages import make_points
from graphssl.runtime.progress import stage
from graphssl.runtime.resources import DeviceName, use_resources
from graphssl.runtime.seeds import RandomState, as_seed
from graphssl.study.checkpoint import Checkpoint
from graphssl.study.grid import plan_graphs
from graphssl.study.runner import Runner
from graphssl.study.table import Comparison
from graphssl.study.trials import check_splits, draw_splits, make_trials

if TYPE_CHECKING:
    from distributed import Client

Value = TypeVar("Value")
OneOrMore: TypeAlias = Value | Sequence[Value]

DEFAULT_GRAPHS = ("knn", "mutual-knn")
DEFAULT_BUDGETS = (1, 5)  # labels per class: the fewest possible, and a handful
DEFAULT_REPEATS = 10  # a 95% interval is then about 0.7 standard deviations to either side


def compare(
    X: Data,
    y_true: Data = None,
    *,
    graphs: "OneOrMore[GraphChoice] | None" = None,
    methods: OneOrMore[MethodChoice] = ("poisson", "spreading"),
    k: OneOrMore[int] | None = None,
    weights: OneOrMore[str] | None = None,
    labels_per_class: OneOrMore[int] | None = None,
    repeats: int | None = None,
    splits: Iterable[npt.ArrayLike] | None = None,
    noise: OneOrMore[float] = 0.0,
    noise_kind: str = "uniform",
    match_edges: bool = False,
    features: str = "raw",
    connect: bool = False,
    checkpoint: str | PathLike[str] | None = None,
    unlabeled: object = AUTO,
    random_state: RandomState = 0,
    n_jobs: int | None = None,
    device: DeviceName = None,
    client: "Client | None" = None,
    **search_options: Option,
) -> Comparison:
    """Score every combination of graph, k, weights, method, label budget and noise on the same splits.

    Features are raw and graphs pure unless asked otherwise, one neighbour search serves all, and an unreached
    row counts as wrong. Logistic regression and the nearest label are included wherever there are features.

    Args:
        X: Anything that `propagate` takes.
        y_true: The true classes, in any form that `propagate` takes y. Rows without one are never shown or scored.
            By default, the input's column or array `y_true`, or else its labels.
        graphs: Names or constructors; by default "knn" and "mutual-knn", or the graph of an X that has one. "auto" is
            the graph that `propagate` would use. The first is the reference for paired differences and edge counts.
        methods: Names or methods; also the names in `graphssl.families.FAMILIES`, which use no graph.
        k: One value or several; by default each constructor's own.
        weights: Likewise.
        labels_per_class: Budgets to draw splits for; by default 1 and 5.
        repeats: Splits per budget; by default 10.
        splits: Lists of labelled rows to use instead. Those of equal length are repeats of one budget.
        noise: Shares of the labels to move to another class.
        noise_kind: "uniform" moves a label to any other class, "pair" always to the next one.
        match_edges: Resize the other graphs towards the first one's edge count.
        features: "auto" prepares them as `propagate` does.
        connect: Join stranded components, as `propagate` does.
        checkpoint: A file that records each run, so that calling again resumes.
        unlabeled: The value in y_true that means "unknown"; see `propagate`.
        random_state: Seeds the splits, the noise and the search.
        n_jobs: Threads; by default, every core.
        device: A GPU to search and solve on.
        client: A Dask cluster to spread the runs over. Each worker gets a copy of the features.
        **search_options: `metric`, `backend` and `recall`.

    Returns:
        A data frame with a row per setting.

    Examples:
        >>> import graphssl, numpy as np
        >>> X = np.r_[0:20, 100:120].reshape(-1, 1)
        >>> y_true = np.repeat(["low", "high"], 20)
        >>> table = graphssl.compare(X, y_true, graphs=["knn", "mst"], methods="harmonic", labels_per_class=2)
        >>> table[["method", "graph", "accuracy"]]
                  method graph  accuracy
        0       harmonic   knn       1.0
        1       harmonic   mst       1.0
        2       logistic  none       1.0
        3  nearest-label  none       1.0
    """
    for name in search_options:
        if name not in SEARCH_OPTIONS:
            raise InputError(f"compare has no option {name}; set it on a graph or method instance.")
    seed = as_seed(random_state)
    config = Config(features=features, unlabeled=unlabeled, connect=connect, random_state=seed, options=search_options)
    choices = _listed("methods", methods)
    named_families = [choice for choice in choices if isinstance(choice, str) and choice in FAMILIES]
    graph_methods = [Method.create(choice, {}) for choice in choices if choice not in named_families]

    with use_resources(n_jobs, device, client) as resources, stage("compare"):
        with resources.without_cluster().active():  # a cluster gets whole runs, not pieces of the rows
            inputs = _read_with_truth(X, y_true, config)
            truth = read_classes(inputs.dataset, config, min_classes=2)
            chosen_splits = _choose_splits(truth.codes, splits, labels_per_class, repeats, seed)
            trials = list(make_trials(truth.codes, chosen_splits, _listed("noise", noise), noise_kind, seed))
            if graphs is None:
                graphs = DEFAULT_GRAPHS if inputs.graph is None else AUTO
            settings, widest_plan = plan_graphs(
                inputs,
                truth,
                config,
                graphs=_listed("graphs", graphs),
                ks=_listed("k", k),
                weightings=_listed("weights", weights),
                methods=graph_methods,
            )
            points = None if inputs.is_graph_only else make_points(inputs, widest_plan, config, len(truth.classes))
        families = _choose_families(named_families, points)

        saved = None
        if checkpoint is not None:
            rows = points and (points.fingerprint or inputs.neighbors, points.search)
            given_weights = inputs.graph and inputs.graph.weights
            saved = Checkpoint(checkpoint, (rows, given_weights, truth.codes, features, connect, seed))
        runner = Runner(points, inputs.graph, truth.codes, config, resources.workers)
        runs = [*runner.graph_runs(settings, graph_methods, trials, match_edges), *runner.family_runs(families, trials)]
        records = runner.finish(runs, saved)
    return Comparison.from_runs(pd.DataFrame(records))


def _read_with_truth(X: Data, y_true: Data, config: Config) -> Inputs:
    inputs = read_inputs(X, y_true, config)
    dataset = inputs.dataset
    if y_true is not None or "y_true" not in dataset.extras:
        return inputs
    if dataset.table is not None:  # read again, or the column would stay among the features
        return read_inputs(X, "y_true", config)
    return replace(inputs, dataset=replace(dataset, labels=dataset.extra("y_true")))


def _choose_splits(
    truth: np.ndarray,
    splits: Iterable[npt.ArrayLike] | None,
    labels_per_class: OneOrMore[int] | None,
    repeats: int | None,
    seed: int,
) -> list[np.ndarray]:
    if splits is None:
        budgets = _listed("labels_per_class", DEFAULT_BUDGETS if labels_per_class is None else labels_per_class)
        repeats = DEFAULT_REPEATS if repeats is None else repeats
        splits = [rows for budget in budgets for rows in draw_splits(truth, budget, repeats, seed)]
    elif labels_per_class is not None or repeats is not None:
        raise InputError("labels_per_class and repeats do not apply: the splits are given.")
    return check_splits(splits, truth)


def _choose_families(named: list[str], points: Points | None) -> list[str]:
    """The baselines that the input allows, and then the families that were named."""
    possible = list(FAMILIES)
    if points is None or points.features is None:
        possible = []
    elif points.search.metric == "precomputed":
        possible = ["nearest-label"]
    for name in named:
        if name not in possible:
            raise InputError(f"The method {name} needs features, and X is a graph, neighbour lists or distances.")
    return [name for name in dict.fromkeys([*BASELINES, *named]) if name in possible]


def _listed(name: str, values: Option) -> list[Option]:
    """One value or several, as a list."""
    listed = list(values) if isinstance(values, list | tuple | range | np.ndarray) else [values]
    if not listed or any(value in listed[:place] for place, value in enumerate(listed)):
        raise InputError(f"{name} must list at least one value, and none twice.")
    return listed
