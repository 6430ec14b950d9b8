"""`graphssl propagate`."""

import argparse
import json
from pathlib import Path
from typing import Any

from graphssl.cli.options import add_command, add_graph_options, library_options, read_input
from graphssl.cli.tables import add_output, labels_path, write_labels
from graphssl.errors import InputError
from graphssl.graphs import Constructor, Graph
from graphssl.inputs.targets import CLASSES, MULTILABEL, REGRESSION
from graphssl.methods import Method
from graphssl.runtime.progress import stage, timed_stages
from graphssl.storage.output import check_output
from graphssl.workflows.propagate import propagate

DESCRIPTION = """Label every row from a few labelled ones.

Writes one line per input row, with the columns id, label, confidence and status.
--graph also takes the .npz of a graph saved earlier, which skips the neighbour search."""


def register(commands: Any) -> None:
    parser = add_command(commands, "propagate", DESCRIPTION, "data.npz --graph mutual-knn -o labels.csv")
    add_output(parser)
    add = parser.add_argument
    add("--save-model", type=Path, metavar="FILE", help="save a model (.npz) for `graphssl predict`")
    add("--save-graph", type=Path, metavar="FILE", help="save the graph (.npz) for --graph")
    add = parser.add_argument_group("labelling").add_argument
    add(
        "--method",
        default="auto",
        metavar="NAME",
        help=f"{', '.join(Method.registry)}, or module:Class (default: auto)",
    )
    add("--features", default="auto", choices=("auto", "raw"), help="raw uses them as they are (default: auto)")
    add(
        "--task",
        default="auto",
        choices=("auto", CLASSES, MULTILABEL, REGRESSION),
        help="default: by the labels' shape",
    )
    add("--class-prior", metavar="SHARES", help='uniform, labels, or JSON such as {"cat": 0.9, "dog": 0.1}')
    add("--weights-key", metavar="KEY", help="an array in the file with a weight per label")
    add("--no-connect", action="store_false", dest="connect", help="leave components without a label unreached")
    add_graph_options(parser, "auto")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> str:
    saved_graph = Path(args.graph) if args.graph.lower().endswith(".npz") or Path(args.graph).is_file() else None
    saved_graph = None if args.graph in (*Constructor.registry, "auto") else saved_graph
    output = labels_path(args)
    taken = [path for path in (args.input, saved_graph) if path]
    for path in filter(None, (output, args.save_model, args.save_graph)):
        check_output(path, taken)
        taken.append(path)
    with timed_stages() as seconds:
        data = read_input(args)
        options = library_options(
            args, features=args.features, graph=Graph.load(saved_graph) if saved_graph else args.graph,
            method=args.method, task=args.task, connect=args.connect, class_prior=_parse_prior(args.class_prior),
            label_weights=data.column(args.weights_key, "--weights-key") if args.weights_key else None,
        )  # fmt: skip
        result = propagate(data.X, data.y, **options)
        seconds |= result.seconds
        with stage("write"):
            wrote = write_labels(output, result)
            if args.save_graph:
                result.graph.save(args.save_graph)
            if args.save_model:
                result.to_model().save(args.save_model)
    result.seconds = seconds
    return result.summary() + wrote


def _parse_prior(text: str | None) -> Any:
    try:
        return text if text is None or text.isalpha() else json.loads(text)
    except ValueError as error:
        raise InputError(
            f'--class-prior takes uniform, labels, or JSON such as {{"cat": 0.9, "dog": 0.1}}: {error}.'
        ) from None
