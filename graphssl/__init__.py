"""Graph-based transductive learning: features and a few labels in, every label out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphssl.errors import GraphSSLWarning, InputError
    from graphssl.estimators import GraphClassifier, GraphRegressor, HideLabels, LabelPropagation, LabelSpreading
    from graphssl.graphs import Graph, build_graph
    from graphssl.inputs.table import Table
    from graphssl.neighbors import Neighbors, find_neighbors
    from graphssl.workflows.audit import Audit, audit_labels
    from graphssl.workflows.comparison import Comparison, compare
    from graphssl.workflows.model import Model
    from graphssl.workflows.propagate import propagate
    from graphssl.workflows.result import Result
    from graphssl.workflows.suggest import suggest_labels

__version__ = "0.1.0"
__all__ = [
    "Audit", "Comparison", "Graph", "GraphClassifier", "GraphRegressor", "GraphSSLWarning", "HideLabels", "InputError",
    "LabelPropagation", "LabelSpreading", "Model", "Neighbors", "Result", "Table", "audit_labels", "build_graph",
    "compare", "find_neighbors", "propagate", "suggest_labels",
]  # fmt: skip

# Imported on first use, so that no job pays for the libraries of another.
_HOMES = {
    "errors": ("GraphSSLWarning", "InputError"),
    "estimators": ("GraphClassifier", "GraphRegressor", "HideLabels", "LabelPropagation", "LabelSpreading"),
    "families": (),
    "graphs": ("Graph", "build_graph"),
    "inputs.table": ("Table",),
    "methods": (),
    "neighbors": ("Neighbors", "find_neighbors"),
    "workflows.audit": ("Audit", "audit_labels"),
    "workflows.suggest": ("suggest_labels",),
    "workflows.comparison": ("Comparison", "compare"),
    "workflows.model": ("Model",),
    "workflows.propagate": ("propagate",),
    "workflows.result": ("Result",),
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return import_module(f"graphssl.{name}")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"graphssl.{home}"), name)
    raise AttributeError(f"module 'graphssl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
