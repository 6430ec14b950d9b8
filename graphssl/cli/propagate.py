"""`graphssl propagate`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.cli.options import add_command, add_graph_options, library_options
from graphssl.io.npz import open_npz, read_array
from graphssl.io.output import STANDARD_OUTPUT, check_output, write_csv
from graphssl.methods import Method
from graphssl.runtime.progress import stage, timed_stages
from graphssl.workflows.propagate import propagate

DESCRIPTION = """Label every row from a few labelled ones.

Writes one line per input row, with the columns id, label, confidence and status."""


def register(commands: Any) -> None:
    parser = add_command(commands, "propagate", DESCRIPTION, "data.npz --graph mutual-knn -o labels.csv")
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="default: INPUT.labels.csv; - is standard output"
    )
    parser.add_argument(
        "--method", default="auto", metavar="NAME", help=f"auto, {', '.join(Method.registry)}, or module:Class"
    )
    parser.add_argument("--features", default="auto", choices=("auto", "raw"), help="raw uses them as they are")
    parser.add_argument(
        "--no-connect", action="store_false", dest="connect", help="leave components without a label unreached"
    )
    add_graph_options(parser, "auto")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> str:
    output = args.output or args.input.with_name(f"{args.input.stem}.labels.csv")
    options = library_options(args, features=args.features, graph=args.graph, method=args.method, connect=args.connect)
    with timed_stages() as seconds:
        with stage("read"), open_npz(args.input) as archive:
            check_output(output, [args.input])
            X, y = read_array(archive, args.x_key, "--x-key"), read_array(archive, args.y_key, "--y-key")
        result = propagate(X, y, **options)
        seconds |= result.seconds
        with stage("write"):
            columns = {"label": result.labels, "confidence": result.confidence.round(4), "status": result.status}
            write_csv(output, {"id": np.arange(len(result.labels)), **columns})
    result.seconds = seconds
    return result.summary() + ("" if output == STANDARD_OUTPUT else f"\nwrote    {output}")
