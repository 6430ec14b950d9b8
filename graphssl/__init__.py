"""Graph-based transductive learning: features and a few labels in, every label out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphssl.audit import Audit
    from graphssl.data.table import Table
    from graphssl.errors import GraphSSLWarning, InputError
    from graphssl.estimators import GraphClassifier, GraphRegressor, HideLabels, LabelPropagation, LabelSpreading
    from graphssl.graphs import Graph
    from graphssl.neighbors import Neighbors, find_neighbors
    from graphssl.pipelines.build import build_graph
    from graphssl.pipelines.labelling import audit_labels, suggest_labels
    from graphssl.pipelines.model import Model
    from graphssl.pipelines.propagate import propagate
    from graphssl.pipelines.result import Result
    from graphssl.study import Comparison, compare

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
    "graphs": ("Graph",),
    "pipelines.build": ("build_graph",),
    "data.table": ("Table",),
    "methods": (),
    "neighbors": ("Neighbors", "find_neighbors"),
    "audit": ("Audit",),
    "pipelines.labelling": ("audit_labels", "suggest_labels"),
    "study": ("Comparison", "compare"),
    "pipelines.model": ("Model",),
    "pipelines.propagate": ("propagate",),
    "pipelines.result": ("Result",),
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
