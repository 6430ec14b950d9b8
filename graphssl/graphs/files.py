"""A graph's file forms."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError
from graphssl.graphs.edges import Edges, with_values
from graphssl.graphs.given import check_weights
from graphssl.graphs.graph import Graph
from graphssl.io.archive import open_archive, save_archive
from graphssl.io.output import check_output, write_whole
from graphssl.io.write import write_table

FACTS = ("description", "remarks", "fingerprint", "metric")
EXPORTS = (".csv", ".graphml")


def save_graph(graph: Graph, path: str | PathLike) -> None:
    path, weights = Path(path), graph.weights
    check_output(path)
    if path.suffix.lower() == ".graphml":
        import networkx

        with write_whole(path) as stream:
            networkx.write_graphml(graph.to_networkx(), stream)
    elif path.suffix.lower() == ".csv":
        edges = Edges.from_matrix(weights)
        names = np.arange(len(graph)) if graph.nodes is None else np.array(list(map(str, graph.nodes)))
        columns = {"source": names[edges.heads], "target": names[edges.tails], "weight": edges.lengths}
        write_table(
            path, columns | ({} if graph.lengths is None else {"length": Edges.from_matrix(graph.lengths).lengths})
        )
    else:
        header = {name: getattr(graph, name) for name in ("nodes", *FACTS)}
        # Under SciPy's names, so that scipy.sparse.load_npz opens the file too.
        arrays = {"format": b"csr", "shape": weights.shape, "data": weights.data, "indices": weights.indices}
        lengths = None if graph.lengths is None else graph.lengths.data
        save_archive(
            path, "graph", header, arrays | {"indptr": weights.indptr, "lengths": lengths, "radii": graph.radii}
        )


def load_graph(path: str | PathLike) -> Graph:
    if Path(path).suffix.lower() in EXPORTS:
        raise InputError(f"{path} is an export for other programs. Save the graph as .npz to load it again.")
    with open_archive(path, "graph") as (header, arrays):
        if not header:
            return Graph.from_scipy(sp.load_npz(path))
        stored = sp.csr_matrix((arrays["data"], arrays["indices"], arrays["indptr"]), shape=tuple(arrays["shape"]))
        weights, _ = check_weights(stored)
        lengths = with_values(weights, arrays["lengths"]) if "lengths" in arrays else None
        nodes = header["nodes"] and list(map(_hashable, header["nodes"]))
        facts = {name: header[name] for name in FACTS}
        return Graph(weights, lengths, nodes, radii=arrays.get("radii"), **facts)


def _hashable(name: Any) -> Any:
    return tuple(map(_hashable, name)) if isinstance(name, list) else name
