"""Turns a workflow's arguments into checked targets, a graph and a method."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from graphssl.confidence.status import DISTANT, GIVEN, INFERRED, UNREACHED
from graphssl.data.labels import AUTO, Labels, encode_labels
from graphssl.data.targets import CLASSES, Values, check_class_prior, check_label_weights, encode_targets
from graphssl.errors import InputError, check_choice, check_count, name_some
from graphssl.features.encoding import Encoding
from graphssl.features.sources import encode_source, take_labels
from graphssl.graphs import KNN, Constructor, Graph, Points
from graphssl.graphs.connect import connect_graph, distant_rows
from graphssl.linalg.blocks import NARROW_ROWS
from graphssl.linalg.system import score_type
from graphssl.methods import Auto, Method, Problem
from graphssl.methods.auto import DEFAULT_GRAPH, SECOND_GRAPH_ROWS
from graphssl.methods.method import LABEL_WEIGHTS, SOFT_LABELS
from graphssl.neighbors import Neighbors, Search
from graphssl.pipelines.build import SEARCH_OPTIONS, prepared_points, split_input, take_search
from graphssl.runtime.memory import require_memory
from graphssl.runtime.rows import Matrix

# Peak memory, rounded up from measurements.
ROW_BYTES, NEIGHBOUR_BYTES, SCORE_COPIES, COLUMN_BYTES = 450, 45, 3.5, 6


class Job(NamedTuple):
    """The arguments that only `propagate` has."""

    method: Any
    task: str
    class_prior: Any
    label_weights: Any


@dataclass
class Setup:
    targets: Labels | Values
    graph: Graph
    method: Method
    points: Points | None
    random_state: int
    trust: np.ndarray | None = None
    shares: np.ndarray | None = None
    encoding: Encoding | None = None
    columns: int = 0  # of the features as given
    distant: np.ndarray | None = None  # where the graph itself cannot tell

    def problem(self, targets: np.ndarray) -> Problem:
        trust = np.ones(len(targets)) if self.trust is None else self.trust
        return Problem(self.graph, self.targets.rows, targets, trust, self.points, self.shares, self.random_state)

    def status_codes(self, problem: Problem) -> np.ndarray:
        status = np.where(problem.is_reached, np.uint8(INFERRED), np.uint8(UNREACHED))
        is_distant = distant_rows(self.graph, problem.rows) if self.distant is None else self.distant
        if self.points is not None:
            is_distant[self.points.blank_rows] = True
        status[is_distant & problem.is_reached] = DISTANT
        status[problem.rows] = GIVEN
        return status


def set_up(
    X: Any, y: Any, *, features: str = AUTO, graph: Any = AUTO, neighbors: Neighbors | None = None,
    unlabeled: Any = AUTO, connect: bool = True, random_state: int = 0, job: Job | None = None, min_classes: int = 2,
    **options: Any,
) -> Setup:  # fmt: skip
    """Everything is checked before the search starts. Without a `job`, y holds classes and no method is chosen."""
    options = {name: value for name, value in options.items() if value is not None}
    method, task, class_prior, label_weights = job or Job(AUTO, CLASSES, None, None)
    check_choice("features", features, (AUTO, "raw"))
    check_count("random_state", random_state, 0)
    X, y = _unwrap(X, y)
    X, encoding = encode_source(X, features)
    metric, matrix = options.get("metric"), None
    if isinstance(X, Graph):
        if not _is_auto(graph) or neighbors is not None:
            raise InputError("X is a graph already, so graph= and neighbors= do not apply.")
        graph = X
    else:
        if isinstance(graph, Graph) and graph.metric and graph.metric != (metric or graph.metric):
            raise InputError(f"metric is {metric!r}, but the given graph was built with {graph.metric!r}.")
        if isinstance(graph, Graph) and graph.metric not in (None, Search.metric):
            metric = graph.metric
        matrix, neighbors = split_input(X, neighbors, metric)
        search = take_search(options, neighbors, random_state)
    count = len(X) if matrix is None else matrix.shape[0]
    y = np.full(count, -1) if y is None and not min_classes else y
    targets = encode_targets(y, count, unlabeled, task) if job else encode_labels(y, count, unlabeled, min_classes)
    if _is_auto(method) and isinstance(targets, Values):
        method = "wnll"
    if _is_auto(graph) and neighbors is not None:
        options.setdefault("k", min(neighbors.k, DEFAULT_GRAPH.k))
    constructor, solver = _create(None if isinstance(graph, Graph) else graph, method, options)
    if isinstance(solver, Auto) and solver.second_graph is None:
        is_free = _is_auto(graph) and neighbors is None and count <= SECOND_GRAPH_ROWS
        solver = replace(solver, second_graph=is_free)  # type: ignore[type-var]
    trust = check_label_weights(label_weights, count, targets.rows)
    shares = _check_fit(solver, targets, count, trust, class_prior)
    if isinstance(X, Graph):
        _check_memory(None, count, targets, None)
        return Setup(targets, X, solver, None, random_state, trust, shares)

    _check_memory(matrix, count, targets, constructor)
    points = prepared_points(matrix, neighbors, search, features, metric)
    points.labelled = np.isin(np.arange(count), targets.rows, kind="table")
    setup = Setup(targets, graph, solver, points, random_state, trust, shares, encoding)
    setup.columns = 0 if matrix is None else matrix.shape[1]
    if constructor:
        graph = constructor.build(points)
        setup.graph = connect_graph(graph, points, targets.rows if len(targets.rows) else None) if connect else graph
        points.found = None  # the lists are half the graph's size, and nothing needs them again
        return setup
    if len(graph) != count:
        raise InputError(f"The graph has {len(graph):,} rows, but X has {count:,}.")
    if graph.fingerprint and points.fingerprint and graph.fingerprint != points.fingerprint:
        raise InputError("The graph was built from other rows, or from these in another order. Build it again from X.")
    is_stranded = ~np.isin(graph.components, graph.components[targets.rows])
    if connect and is_stranded.any() and len(targets.rows):  # only then does a given graph cost a search
        setup.graph = connect_graph(graph, points, targets.rows)
        nearby = connect_graph(KNN(k=points.nearby().k).build(points), points, targets.rows)
        setup.distant = (
            distant_rows(graph, targets.rows) & ~is_stranded | distant_rows(nearby, targets.rows) & is_stranded
        )
    return setup


def _unwrap(X: Any, y: Any) -> tuple[Any, Any]:
    """y may name a table's column or a NetworkX graph's node attribute, or map that graph's nodes to labels."""
    if not type(X).__module__.startswith("networkx"):
        return take_labels(X, y)
    if isinstance(y, Mapping) and (strangers := [node for node in y if node not in X]):
        raise InputError(f"y names nodes that the graph lacks: {name_some(strangers)}.")
    if isinstance(y, str | Mapping):
        y = [attributes.get(y) if isinstance(y, str) else y.get(node) for node, attributes in X.nodes(data=True)]
    return Graph.from_networkx(X), y


def _check_memory(matrix: Matrix | None, count: int, targets: Labels | Values, constructor: Constructor | None) -> None:
    outputs = len(targets.classes) if isinstance(targets, Labels) else targets.values.shape[1]
    neighbours = min(constructor.list_length, count) if constructor else 0
    columns = matrix.shape[1] if isinstance(matrix, np.ndarray) else 0  # streamed ones are not copied
    score_bytes = SCORE_COPIES * np.dtype(score_type(count, outputs)).itemsize
    row_bytes = ROW_BYTES if count < NARROW_ROWS else ROW_BYTES / 2
    per_row = row_bytes + NEIGHBOUR_BYTES * neighbours + score_bytes * outputs + COLUMN_BYTES * columns
    job = f"Labelling {count:,} rows with {outputs:,} classes" + f" and k={neighbours:,}" * bool(neighbours)
    require_memory(count * per_row, job, lambda free: f"About {int(free / per_row):,} such rows would fit.")


def _is_auto(spec: Any) -> bool:
    return isinstance(spec, str) and spec == AUTO


def _check_fit(method: Method, targets: Labels | Values, count: int, trust: Any, class_prior: Any) -> np.ndarray | None:
    """Check that the method is defined for the job and that the job fits; return the class shares."""
    method.check_size(count)
    if trust is not None:
        method.require(LABEL_WEIGHTS)
    if isinstance(targets, Values):
        method.require(targets.task)
        if class_prior is not None:
            raise InputError(f"class_prior does not apply to {targets.task}.")
        return None
    method.require(CLASSES if targets.soft is None else SOFT_LABELS)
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
