"""`graphssl graph`."""

import argparse
import json
from pathlib import Path
from typing import Any

from graphssl.cli.inputs import read_input
from graphssl.cli.options import add_command, add_graph_options, library_options
from graphssl.cli.outputs import input_paths
from graphssl.errors import InputError
from graphssl.graphs import Graph
from graphssl.io.output import STANDARD_OUTPUT, check_output
from graphssl.pipelines.build import build_graph

DESCRIPTION = """Build a graph, print its statistics, and optionally save it.

The input may be a graph already. Labels are optional; with them, the share of edges that cross classes is shown."""


def register(commands: Any) -> None:
    parser = add_command(commands, "graph", DESCRIPTION, "data.npz --graph b-matching -k 10 -o graph.npz")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help=".npz, .csv (an edge list) or .graphml")
    parser.add_argument("--connect", action="store_true", help="join the components by their shortest edges")
    parser.add_argument(
        "--truth", metavar="COLUMN", help="true classes to count crossing edges by (default: the labels)"
    )
    parser.add_argument("--features", choices=("auto", "raw"), help="default: auto for a table, else raw")
    parser.add_argument("--json", action="store_true", help="print the statistics as JSON")
    add_graph_options(parser, "knn")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> str:
    if args.output:
        if args.output == STANDARD_OUTPUT or args.output.suffix.lower() not in (".npz", ".csv", ".graphml"):
            raise InputError(f"Cannot tell the format of {args.output}: end it in .npz, .csv or .graphml.")
        check_output(args.output, input_paths(args))
    data = read_input(args, needs_labels=False)
    truth = data.extra(args.truth) if args.truth else data.y
    features = args.features or ("auto" if data.is_table else "raw")
    options = library_options(args, graph=args.graph, y=data.y, connect=args.connect, features=features)
    if isinstance(data.X, Graph) and (
        args.graph != "knn" or args.connect or set(library_options(args)) - {"unlabeled"}
    ):
        raise InputError("The input is a graph already, so the options for building one do not apply.")
    graph = data.X if isinstance(data.X, Graph) else build_graph(data.X, **options)
    if data.ids is not None:
        graph.nodes = data.ids.tolist()
    stats = graph.stats(truth, **({} if args.unlabeled is None else {"unlabeled": args.unlabeled}))
    if args.output:
        graph.save(args.output)
    if args.json:
        print(json.dumps({name: value if value == value else None for name, value in stats.items()}))
    else:
        print(
            "\n".join(f"{name:<19}{value:{',' if isinstance(value, int) else '.4g'}}" for name, value in stats.items())
        )
    return graph.description + (f"\nwrote {args.output}" if args.output else "")
