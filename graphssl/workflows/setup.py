"""Turns a workflow's arguments into checked targets, a graph and a method."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphssl.errors import InputError, check_choice, check_count
from graphssl.graphs import KNN, Constructor, Graph, Points
from graphssl.graphs.build import SEARCH_OPTIONS, split_input, take_search
from graphssl.graphs.connect import connect_graph, distant_rows
from graphssl.inputs.labels import AUTO, Labels
from graphssl.inputs.prepare import Preparation, choose_preparation
from graphssl.inputs.targets import CLASSES, Values, check_class_prior, check_label_weights, encode_targets
from graphssl.methods import Auto, Method, Problem
from graphssl.methods.auto import DEFAULT_GRAPH
from graphssl.methods.method import LABEL_WEIGHTS, SOFT_LABELS
from graphssl.neighbors import Neighbors
from graphssl.runtime.memory import require_memory
from graphssl.workflows.status import DISTANT, GIVEN, INFERRED, UNREACHED


@dataclass
class Setup:
    targets: Labels | Values
    graph: Graph
    method: Method
    points: Points | None
    random_state: int
    preparation: Preparation | None = None
    trust: np.ndarray | None = None
    shares: np.ndarray | None = None
    columns: int = 0  # of the features as given
    distant: np.ndarray | None = None  # where the graph itself cannot tell

    def problem(self, targets: np.ndarray) -> Problem:
        trust = np.ones(len(targets)) if self.trust is None else self.trust
        return Problem(self.graph, self.targets.rows, targets, trust, self.points, self.shares, self.random_state)

    def status_codes(self, problem: Problem) -> np.ndarray:
        status = np.where(problem.is_reached, np.uint8(INFERRED), np.uint8(UNREACHED))
        is_distant = distant_rows(self.graph, problem.rows) if self.distant is None else self.distant
        status[is_distant & problem.is_reached] = DISTANT
        status[problem.rows] = GIVEN
        return status


def set_up(
    X: Any, y: Any, *, features: str, graph: Any, method: Any, neighbors: Neighbors | None, unlabeled: Any, task: str,
    class_prior: Any, label_weights: Any, connect: bool, random_state: int, options: dict[str, Any],
) -> Setup:  # fmt: skip
    """Everything is checked before the search starts."""
    options = {name: value for name, value in options.items() if value is not None}
    check_choice("features", features, (AUTO, "raw"))
    check_count("random_state", random_state, 0)
    metric, matrix = options.get("metric"), None
    if isinstance(X, Graph):
        if not _is_auto(graph) or neighbors is not None:
            raise InputError("X is a graph already, so graph= and neighbors= do not apply.")
        graph = X
    else:
        matrix, neighbors = split_input(X, neighbors)
        if isinstance(graph, Graph) and graph.metric and graph.metric != (metric or graph.metric):
            raise InputError(f"metric is {metric!r}, but the given graph was built with {graph.metric!r}.")
        metric = graph.metric or metric if isinstance(graph, Graph) else metric
        search = take_search(options, neighbors, random_state)
    count = len(X) if matrix is None else matrix.shape[0]
    targets = encode_targets(y, count, unlabeled, task)
    if _is_auto(method) and isinstance(targets, Values):
        method = "wnll"
    if _is_auto(graph) and neighbors is not None:
        options.setdefault("k", min(neighbors.k, DEFAULT_GRAPH.k))
    constructor, solver = _create(None if isinstance(graph, Graph) else graph, method, options)
    if isinstance(solver, Auto) and solver.second_graph is None:
        solver = replace(solver, second_graph=_is_auto(graph) and neighbors is None)  # type: ignore[type-var]
    trust = check_label_weights(label_weights, count, targets.rows)
    shares = _check_fit(solver, targets, count, trust, class_prior)
    if isinstance(X, Graph):
        return Setup(targets, X, solver, None, random_state, None, trust, shares)

    preparation = Preparation(neighbors.metric) if neighbors else choose_preparation(matrix, features, metric)
    is_labelled = np.zeros(count, bool)
    is_labelled[targets.rows] = True
    prepared = None if matrix is None else preparation.apply(matrix)
    points = Points(prepared, replace(search, metric=preparation.metric), neighbors, is_labelled, matrix, preparation)
    setup = Setup(targets, graph, solver, points, random_state, preparation, trust, shares)
    setup.columns = 0 if matrix is None else matrix.shape[1]
    if constructor:
        graph = constructor.build(points)
        setup.graph = connect_graph(graph, points, targets.rows) if connect else graph
        return setup
    if len(graph) != count:
        raise InputError(f"The graph has {len(graph):,} rows, but X has {count:,}.")
    if graph.fingerprint and points.fingerprint and graph.fingerprint != points.fingerprint:
        raise InputError("The graph was built from other rows, or from these in another order. Build it again from X.")
    is_stranded = ~np.isin(graph.components, graph.components[targets.rows])
    if connect and is_stranded.any():  # only then does a given graph cost a search
        setup.graph = connect_graph(graph, points, targets.rows)
        nearby = connect_graph(KNN(k=points.nearby().k).build(points), points, targets.rows)
        setup.distant = (
            distant_rows(graph, targets.rows) & ~is_stranded | distant_rows(nearby, targets.rows) & is_stranded
        )
    return setup


def _is_auto(spec: Any) -> bool:
    return isinstance(spec, str) and spec == AUTO


def _check_fit(method: Method, targets: Labels | Values, count: int, trust: Any, class_prior: Any) -> np.ndarray | None:
    """Check that the method is defined for the job and that the job fits; return the class shares."""
    if trust is not None:
        method.require(LABEL_WEIGHTS)
    if isinstance(targets, Values):
        method.require(targets.task)
        if class_prior is not None:
            raise InputError(f"class_prior does not apply to {targets.task}.")
        return None
    method.require(CLASSES if targets.soft is None else SOFT_LABELS)
    classes = len(targets.classes)
    require_memory(32 * count * classes, f"Scoring {count:,} rows for {classes:,} classes", "Is y the right column?")
    return check_class_prior(class_prior, targets)


def _create(graph: Any, method: Any, options: dict[str, Any]) -> tuple[Constructor | None, Method]:
    """Give each option to the component that has it. `graph` is None where a graph is given."""
    if _is_auto(graph):
        graph, options = "knn", DEFAULT_GRAPH.get_params() | options
    of_graph = [] if graph is None else Constructor.lookup(graph).option_names()
    of_method = Method.lookup(method).option_names()
    for name in options:
        if name in of_graph and name in of_method:
            raise InputError(f"Both the graph and the method have an option {name}; set it on an instance of one.")
        if graph is None and name not in of_method and name in (*SEARCH_OPTIONS, *Constructor.option_names()):
            raise InputError(f"{name} does not apply: the graph is given.")
        check_choice("option", name, [*of_graph, *of_method, *(SEARCH_OPTIONS if graph else ())])
    constructor = (
        None if graph is None else Constructor.create(graph, {n: options[n] for n in of_graph if n in options})
    )
    return constructor, Method.create(method, {name: options[name] for name in of_method if name in options})
