"""Turns a workflow's arguments into checked labels, a graph and a method."""

from dataclasses import dataclass, replace
from typing import Any

from graphssl.errors import InputError, check_choice
from graphssl.graphs import Constructor, Graph, Points
from graphssl.graphs.build import SEARCH_OPTIONS, split_input, take_search
from graphssl.graphs.connect import connect_graph
from graphssl.inputs.labels import AUTO, Labels, encode_labels
from graphssl.inputs.prepare import prepare_features
from graphssl.methods import Method
from graphssl.neighbors import Neighbors


@dataclass
class Setup:
    labels: Labels
    graph: Graph
    method: Method
    points: Points | None
    choices: dict[str, str]


def set_up(
    X: Any, y: Any, *, features: str, graph: Any, method: Any, neighbors: Neighbors | None, unlabeled: Any,
    connect: bool, random_state: int, options: dict[str, Any],
) -> Setup:  # fmt: skip
    """Everything is checked before the search starts."""
    options = {name: value for name, value in options.items() if value is not None}
    check_choice("features", features, ("auto", "raw"))
    if isinstance(X, Graph):
        if not _is_auto(graph) or neighbors is not None:
            raise InputError("X is a graph already, so graph= and neighbors= do not apply.")
        labels = encode_labels(y, len(X), unlabeled)
        return Setup(labels, X, _create(None, method, options)[1], None, {})

    matrix, neighbors = split_input(X, neighbors)
    metric, choices = options.get("metric"), {}
    search = take_search(options, neighbors, random_state)
    constructor, solver = _create(None if isinstance(graph, Graph) else graph, method, options)
    labels = encode_labels(y, len(X) if matrix is None else matrix.shape[0], unlabeled)
    if neighbors is None:
        prepared = prepare_features(matrix, features, metric)
        matrix, search, choices = (
            prepared.features,
            replace(search, metric=prepared.metric),
            {"features": prepared.description},
        )
    points = Points(matrix, search, neighbors, labels.codes >= 0)
    if constructor:
        graph = constructor.build(points)
    elif len(graph) != len(points):
        raise InputError(f"The graph has {len(graph):,} rows, but X has {len(points):,}.")
    return Setup(labels, connect_graph(graph, points, labels.rows) if connect else graph, solver, points, choices)


def _is_auto(spec: Any) -> bool:
    return isinstance(spec, str) and spec == AUTO


def _create(graph: Any, method: Any, options: dict[str, Any]) -> tuple[Constructor | None, Method]:
    """Give each option to the component that has it. `graph` is None where a graph is given."""
    graph, method = "knn" if _is_auto(graph) else graph, "poisson" if _is_auto(method) else method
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
