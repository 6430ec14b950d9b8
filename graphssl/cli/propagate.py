"""`graphssl propagate`."""

import argparse
import json
from pathlib import Path
from typing import Any

from graphssl.cli.inputs import as_flags, as_numbers, read_input
from graphssl.cli.options import add_command, add_graph_options, workflow_options
from graphssl.cli.outputs import add_output, check_outputs, finish, ids_of, label_columns, write_rows
from graphssl.data.targets import CLASSES, MULTILABEL, REGRESSION
from graphssl.errors import InputError
from graphssl.io.output import write_whole
from graphssl.methods import Method
from graphssl.pipelines.propagate import propagate
from graphssl.runtime.progress import stage, timed_stages

DESCRIPTION = """Label every row from a few labelled ones.

Writes one line per input row, with the columns id, label, confidence and status."""


def register(commands: Any) -> None:
    parser = add_command(commands, "propagate", DESCRIPTION, "table.csv --label species --report report.html")
    add_output(parser, "labels")
    add = parser.add_argument_group("other files").add_argument
    add("--report", type=Path, metavar="FILE", help="a self-contained HTML page")
    add("--save-model", type=Path, metavar="FILE", help="a model (.npz) for `graphssl predict`")
    add("--save-graph", type=Path, metavar="FILE", help="the graph (.npz), for --graph")
    add = parser.add_argument_group("labelling").add_argument
    add(
        "--method",
        default="auto",
        metavar="NAME",
        help=f"{', '.join(Method.registry)}, or module:Class (default: auto)",
    )
    add("--noise", default="keep", choices=("keep", "repair"), help="repair overrules labels that look wrong")
    add("--trusted", metavar="COLUMN", help="marks the labels that repair must keep")
    add(
        "--task",
        default="auto",
        choices=("auto", CLASSES, MULTILABEL, REGRESSION),
        help="default: by the labels' shape",
    )
    add("--class-prior", metavar="SHARES", help='uniform, labels, or JSON such as {"cat": 0.9, "dog": 0.1}')
    add("--label-weights", metavar="COLUMN", help="a weight per label")
    add_graph_options(parser, "auto")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> str:
    output = check_outputs(args, args.report, args.save_model, args.save_graph)
    if args.save_model and (args.scheduler or args.workers):
        raise InputError("A model holds all the features, which stay on the cluster. Use --save-graph instead.")
    with timed_stages() as seconds:
        data, weights = read_input(args), args.label_weights
        options = workflow_options(
            args, method=args.method, task=args.task, noise=args.noise, top=args.top,
            class_prior=_parse_prior(args.class_prior),
            trusted=as_flags(data.extra(args.trusted), "--trusted") if args.trusted else None,
            label_weights=weights and as_numbers(data.extra(weights), "weight", args.decimal),
        )  # fmt: skip
        result = propagate(data.X, data.y, **options)
        seconds |= result.seconds
        with stage("write"):
            write_rows(args, output, label_columns(args, result, data), data)
            if args.save_graph:
                result.graph.save(args.save_graph)
            if args.save_model:
                result.to_model().save(args.save_model)
            if args.report:
                with stage("report"), write_whole(args.report) as stream:
                    stream.write(result.to_html(ids_of(data), args.input.name).encode(errors="replace"))
    result = result.with_seconds(seconds)
    if args.quiet and not args.json:
        return ""
    return finish(args, output, result.summary(), result.facts())


def _parse_prior(text: str | None) -> Any:
    try:
        return text if text is None or text.isalpha() else json.loads(text)
    except ValueError as error:
        raise InputError(
            f'--class-prior takes uniform, labels, or JSON such as {{"cat": 0.9, "dog": 0.1}}: {error}.'
        ) from None
