"""Files that hold a graph."""

import re
from pathlib import Path

import numpy as np

from graphssl.data.cells import distinct_text, parse_numbers
from graphssl.errors import InputError, check_choice
from graphssl.graphs import Graph
from graphssl.readers.dataset import Dataset, Request, no_extras
from graphssl.readers.delimited import DELIMITERS, open_text, records

HEADS = ("source", "src", "from", "head", "node1", "node_1", "u")


def read_edge_list(path: Path, form: str, request: Request) -> Dataset:
    """Two names and an optional weight per line, split by a delimiter or spaces. # starts a comment line."""
    request.allow("an edge list", "encoding", "decimal")
    with open_text(path, request.encoding) as stream:
        lines = [line.strip() for line in stream if line.strip(f" \n{DELIMITERS}") and not line.startswith(("#", "%"))]
    delimiter = next((mark for mark in DELIMITERS if all(mark in line for line in lines[:20])), " ")
    rows = [row for row, _ in records(lines, delimiter, strict=True)]
    weight = 2
    if rows and rows[0][0].strip().lower() in HEADS:
        header = [name.strip().lower() for name in rows.pop(0)]
        weight = header.index("weight") if "weight" in header else len(header)
        if weight == len(header) > 2:
            raise InputError(
                f"{path} has a column {header[2]!r}. Call it weight if it holds similarities, or remove it."
            )
    if bad := next((row for row in rows if len(row) != len(rows[0]) or len(row) < 2 or not all(row[:2])), not rows):
        raise InputError(f"Each line of {path} must hold two names and the same number of cells, unlike {bad}.")
    names: dict[str, int] = {}
    pairs = np.array([[names.setdefault(end.strip(), len(names)) for end in row[:2]] for row in rows])
    weights = None
    if len(rows[0]) > weight:
        texts, codes = distinct_text(np.array([row[weight] for row in rows], object))
        weights = np.append(parse_numbers(texts, request.decimal, "weight"), np.nan)[codes]
        if (is_bad := ~(np.isfinite(weights) & (weights >= 0))).any():
            raise InputError(f"The edge {rows[is_bad.argmax()]} needs a weight that is a finite number, 0 or more.")
    ids = np.array(list(names), object)
    if all(re.fullmatch(r"\d{1,18}", name) for name in ids):  # numbered nodes come in their own order
        order = np.argsort(ids.astype(int), kind="stable")
        ids, pairs = ids[order], np.argsort(order)[pairs]
    return Dataset(Graph.from_edges(pairs, weights, max(2, len(ids))), None, ids, no_extras)


def read_graphml(path: Path, form: str, request: Request) -> Dataset:
    import networkx

    request.allow("a GraphML file", "label")
    try:
        graph = networkx.read_graphml(path)
    except (networkx.NetworkXError, KeyError) as error:
        raise ValueError(error) from None
    names = sorted({name for _, attributes in graph.nodes(data=True) for name in attributes})

    def extra(name: str) -> np.ndarray:
        check_choice("node attribute", name, names)
        return np.array([value for _, value in graph.nodes(data=name)], object)

    y = extra(request.label) if request.label and (request.label in names or not request.labels) else None
    return Dataset(Graph.from_networkx(graph), y, np.array(list(graph), object), extra, names)
