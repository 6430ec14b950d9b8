"""An edge list: two names and an optional weight on each line."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from graphssl.data.inference import ID_NAME
from graphssl.data.network import Network
from graphssl.data.numbers import is_number, parse_numbers
from graphssl.data.table import find_name
from graphssl.data.text import Categories, object_array
from graphssl.errors import InputError
from graphssl.io.edge_columns import WEIGHT_NAMES, are_numbered_ends, find_ends, names_ends
from graphssl.io.edge_lines import Line, split_edge_lines
from graphssl.io.formats import file_format
from graphssl.io.source import Request, Source
from graphssl.io.text_files import read_text


@file_format("edges", [".edges", ".edgelist"], ["encoding", "decimal", "header", "nodes"])
def read_edges(path: Path, request: Request) -> Source:
    lines, comments = split_edge_lines(read_text(path, request.encoding, bytes_per_character=40))
    header, lines = _take_header(_with_ends_first(lines), request, path)
    if not lines:
        raise InputError(f"{path} has no edges.")
    width = len(header or lines[0][0])
    for cells, number in lines:
        if len(cells) < 2 or not all(cells[:2]) or len(cells) > width or (len(cells) < width and not header):
            raise InputError(
                f"Line {number:,} of {path} has the cells {cells[:5]}, but each line must hold two names and "
                "as many cells as the first."
            )
    heads = [cells[0] for cells, _ in lines]
    tails = [cells[1] for cells, _ in lines]
    remarks = [f"Lines of {path} that were left out as comments: {len(comments):,}."] if comments else []
    if _has_two_sides(heads, tails, header, comments, request.nodes):
        side = header[1] if header else "second"
        tails = [f"{side}:{name}" for name in tails]
        remarks.append(f"The second column's nodes are kept apart from the first's, with ids such as {tails[0]}.")
    network = _network(heads, tails, _weights(lines, header, request.decimal, path))
    return Source(network=network, lists_only_edges=True, remarks=remarks)


def _with_ends_first(lines: list[Line]) -> list[Line]:
    """If the first line names the ends in other columns, the lines with those columns moved to the front."""
    ends = find_ends(lines[0][0]) if lines else None
    if ends is None or ends == (0, 1):
        return lines
    order = [*ends, *(place for place in range(len(lines[0][0])) if place not in ends)]
    return [(["".join(cells[place : place + 1]) for place in order], number) for cells, number in lines]


def _take_header(lines: list[Line], request: Request, path: Path) -> tuple[list[str] | None, list[Line]]:
    """The header's cells, if there is one, and the edges. A line with a node that occurs again is an edge."""
    if request.header is not None:
        header = next((cells for cells, number in lines if number == request.header), None)
        return header, [(cells, number) for cells, number in lines if number > request.header]
    while len(lines) > 1 and len(lines[0][0]) == 1 and not _is_known(lines[0][0][0], lines[1:]):
        lines = lines[1:]  # a title cannot be an edge
    if len(lines) < 2 or len(lines[0][0]) < 2:
        return None, lines
    (first, number), rest = lines[0], lines[1:]
    has_named_weight = len(first) > 2 and not is_number(first[2]) and all(map(is_number, rest[0][0][2:3]))
    nodes = {name for cells, _ in rest for name in cells[:2]}.union(request.known_ids)
    if not has_named_weight and (first[0] in nodes or first[1] in nodes):
        return None, lines
    if has_named_weight or request.known_ids or names_ends(*first[:2]) or all(map(ID_NAME.search, first[:2])):
        return first, rest
    if all(map(is_number, nodes)):
        return (None, lines) if all(map(is_number, first[:2])) else (first, rest)
    if {_shape(name) for name in first[:2]} <= {_shape(name) for name in nodes}:
        return None, lines
    if all(re.search(r"\d", name) for name in nodes) and not re.search(r"\d", first[0] + first[1]):
        return first, rest
    if are_numbered_ends(*first[:2]):
        return first, rest
    raise InputError(
        f"Line {number:,} of {path} ({', '.join(first)[:50]}) may be the header, or an edge between nodes that "
        f"have no other. Say --header {number} or --header 0."
    )


def _is_known(name: str, lines: list[Line]) -> bool:
    return is_number(name) or any(name in cells[:2] for cells, _ in lines)


def _shape(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _has_two_sides(
    heads: list[str], tails: list[str], header: list[str] | None, comments: list[str], nodes: str | None
) -> bool:
    """Whether a name in both columns stands for two nodes, as user 3 and item 3 do."""
    if nodes is not None:
        return nodes == "separate"
    shared = set(heads) & set(tails)
    if not shared:
        return False
    if any(re.match(r"% *bip\b", comment) for comment in comments):  # KONECT's mark for a bipartite graph
        return True
    is_counted = all(name.isdecimal() for name in shared)
    if not header or not is_counted or max(map(len, header[:2])) == 1:
        return False
    if names_ends(*header[:2]) or are_numbered_ends(*header[:2]):
        return False
    raise InputError(
        f"The id {min(shared)} is in both {header[0]} and {header[1]}. Say --nodes shared if it is one node, "
        "or --nodes separate if the columns are two kinds of node."
    )


def _weights(lines: list[Line], header: list[str] | None, decimal: str | None, path: Path) -> np.ndarray | None:
    place = 2
    if header and len(header) > 2:
        name = next(filter(None, (find_name(name, header) for name in WEIGHT_NAMES)), None)
        if name is None:
            raise InputError(
                f"{path} has a column {header[2]!r}. Call it weight if it holds similarities, or remove it."
            )
        place = header.index(name)
    elif len(lines[0][0]) == 2:
        return None
    texts = Categories.of(object_array(["".join(cells[place : place + 1]) for cells, _ in lines]))
    weights = texts.spread(parse_numbers(texts.levels, decimal, "weight"))
    is_bad = ~(np.isfinite(weights) & (weights >= 0))
    if is_bad.any():
        cells, number = lines[is_bad.argmax()]
        raise InputError(f"Line {number:,} of {path} needs a weight that is a finite number, 0 or more: {cells}.")
    return weights


def _network(heads: list[str], tails: list[str], weights: np.ndarray | None) -> Network:
    """Nodes come in the order in which they first appear, or if they are numbered, in that of their numbers."""
    names = list(dict.fromkeys(name for ends in zip(heads, tails, strict=True) for name in ends))
    if len(names) < 2:
        raise InputError("A graph needs at least two nodes.")
    if all(name.isdecimal() for name in names):
        names.sort(key=int)
    rows = {name: row for row, name in enumerate(names)}
    pairs = np.column_stack([[rows[name] for name in ends] for ends in (heads, tails)])
    return replace(Network.from_edges(pairs, weights, len(names)), nodes=names)
