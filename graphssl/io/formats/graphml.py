"""GraphML, through NetworkX."""

from pathlib import Path

from graphssl.io.formats import file_format
from graphssl.io.objects import source_of_networkx
from graphssl.io.source import Request, Source
from graphssl.runtime.memory import require_memory

BYTES_PER_CHARACTER = 20  # the XML tree, and then a dict for each node and edge


@file_format("graphml", [".graphml"], ["label"])
def read_graphml(path: Path, request: Request) -> Source:
    import networkx

    require_memory(BYTES_PER_CHARACTER * path.stat().st_size, f"Reading {path}", "Save the graph as an edge list.")
    try:
        graph = networkx.read_graphml(path)
    except (networkx.NetworkXError, KeyError) as error:
        raise ValueError(error) from None
    # NetworkX records a key's <default>, but does not apply it.
    for _, _, attributes in graph.edges(data=True):
        for name, value in graph.graph.get("edge_default", {}).items():
            attributes.setdefault(name, value)
    return source_of_networkx(graph)
