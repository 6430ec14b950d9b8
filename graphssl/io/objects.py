"""Python's inputs: data frames, AnnData, graphs and matrices."""

import sys
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse as sp

from graphssl.data.labels import as_array
from graphssl.data.matrix import adopt_matrix
from graphssl.data.network import Network
from graphssl.data.table import as_table, is_table
from graphssl.data.text import object_array
from graphssl.errors import check_choice
from graphssl.io.source import Request, Source

if TYPE_CHECKING:
    import anndata
    import networkx
    import pandas


def source_of(X: object, request: Request) -> Source:
    if isinstance(X, Network):
        return Source(network=X)
    # An object of a library's type can only exist once that library has been imported.
    if (library := sys.modules.get("networkx")) and isinstance(X, library.Graph):
        return source_of_networkx(X)
    if (library := sys.modules.get("anndata")) and isinstance(X, library.AnnData):
        return _source_of_anndata(X, request)
    if isinstance(X, np.ndarray) and X.dtype.names:
        X = {name: X[name] for name in X.dtype.names}
    if not sp.issparse(X) and is_table(X):
        table = as_table(X)
        return Source(table=table, index=table.index)
    return Source(matrix=X if isinstance(X, np.ndarray) else adopt_matrix(X))


def source_of_networkx(graph: "networkx.Graph") -> Source:
    """The graph with its nodes' attributes, and any defaults that a GraphML file gave them."""
    defaults = graph.graph.get("node_default", {})
    names = {name for _, attributes in graph.nodes(data=True) for name in attributes} | set(defaults)

    def attribute(name: str) -> np.ndarray:
        return object_array([value for _, value in graph.nodes(data=name, default=defaults.get(name))])

    extras = {str(name): partial(attribute, name) for name in sorted(names, key=str)}
    return Source(network=Network.from_networkx(graph), extras=extras)


def layer_name(request: Request) -> str:
    """Where in AnnData the features are: where the user says, or where the model's were."""
    return request.layer or (request.schema and request.schema.layer) or "X"


def source_of_cells(matrix: object, layer: str, obs: "pandas.DataFrame", genes: "pandas.Index | None") -> Source:
    """One matrix of AnnData. `genes` is None for an `obsm` entry, whose columns are not genes."""
    return Source(
        matrix=matrix if sp.issparse(matrix) else np.asarray(matrix),
        matrix_columns=None if genes is None else [str(gene) for gene in genes],
        layer=layer,
        ids=np.asarray(obs.index, object),
        index=obs.index,
        extras={str(name): partial(as_array, obs[name]) for name in obs},
    )


def _source_of_anndata(cells: "anndata.AnnData", request: Request) -> Source:
    name = layer_name(request)
    layers = {"X": cells.X, **cells.layers, **cells.obsm}
    check_choice("layer", name, [name for name, matrix in layers.items() if name and matrix is not None])
    matrix = layers[name]
    if cells.isbacked and name == "X":
        matrix = matrix[:]
    return source_of_cells(matrix, name, cells.obs, None if name in cells.obsm else cells.var_names)
