"""`graphssl suggest`."""

import argparse
from typing import Any

import numpy as np

from graphssl.active import STRATEGIES
from graphssl.cli.inputs import read_input
from graphssl.cli.options import add_command, add_graph_options, workflow_options
from graphssl.cli.outputs import add_output, check_outputs, finish, ids_of, write_rows
from graphssl.errors import InputError, check_count
from graphssl.pipelines.labelling import suggest_with_reasons
from graphssl.readers import Request, read_dataset

DESCRIPTION = """Say which rows to label next. There need be no labels yet.

Writes the columns id, label and reason. Fill in the labels and pass the file to any command as --labels."""


def register(commands: Any) -> None:
    parser = add_command(commands, "suggest", DESCRIPTION, "table.csv --label species -n 20 --keep-columns")
    add_output(parser, "next")
    parser.add_argument("-n", type=int, default=10, help="how many (default: 10)")
    parser.add_argument("--strategy", default="auto", choices=STRATEGIES)
    parser.add_argument("--random", type=int, default=0, metavar="N", help="add N random rows, to check the accuracy")
    add_graph_options(parser, "auto")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> str:
    output = check_outputs(args)
    check_count("-n", args.n, 0)
    check_count("--random", args.random, 0)
    if output.is_file() and _holds_labels(output):
        raise InputError(
            f"{output} holds labels that were filled in, and will not be overwritten. Choose another name with -o."
        )
    data = read_input(args, needs_labels=False)
    options = workflow_options(args, strategy=args.strategy, random=args.random)
    rows, reasons = suggest_with_reasons(data.X, data.y, args.n, **options)
    columns = {"id": ids_of(data)[rows], "label": np.full(len(rows), ""), "reason": np.array(reasons, str)}
    write_rows(args, output, columns, data, rows)
    return finish(args, output, f"{len(rows):,} rows to label", {"ids": columns["id"], "reasons": reasons})


def _holds_labels(path: Any) -> bool:
    """Whether an earlier batch has been worked on. One that cannot be read may have been."""
    if path.suffix.lower() == ".npz" or not path.stat().st_size:
        return False
    try:
        labels = read_dataset(path, Request(label="label", label_case="keep")).y
    except InputError:
        return True
    return any(labels.tolist())
