"""`graphssl compare`."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from graphssl.cli.inputs import read_input
from graphssl.cli.options import add_command, add_search_options, library_options
from graphssl.cli.outputs import describe_input, input_paths, warn_of_remarks
from graphssl.cli.parser import Commands
from graphssl.errors import check_choice, import_extra
from graphssl.io.output import STANDARD_OUTPUT, check_output, is_stream, write_whole
from graphssl.io.write import write_table

if TYPE_CHECKING:
    from graphssl.study import Comparison

DESCRIPTION = """Score graphs and methods against known classes, on the same splits.

Lists are separated by spaces. With -o, finished runs go to OUTPUT.runs, and the same command resumes from it."""
GRID = ("graphs", "methods", "labels_per_class", "noise", "repeats", "noise_kind", "match_edges", "connect")
USUAL_TRUTH = "y_true"


def register(commands: Commands) -> None:
    example = "data.npz --graphs knn b-matching --methods poisson -k 5 10 -o table.md"
    parser = add_command(commands, "compare", DESCRIPTION, example)
    add = parser.add_argument
    add("-o", "--output", type=Path, metavar="FILE", help=".csv, .md or .tex (default: Markdown on standard output)")
    add("--plot", type=Path, metavar="FILE", help="a figure: .png, .pdf or .svg")
    add("--truth", metavar="COLUMN", help="the true classes (default: y_true if the file has it, else the labels)")

    add = parser.add_argument_group("grid").add_argument
    add("--graphs", nargs="+", metavar="NAME", help="the first is the reference (default: knn mutual-knn)")
    add("--methods", nargs="+", metavar="NAME", help="default: poisson spreading")
    add("-k", nargs="+", type=int, help="default: each graph's own")
    add("--weights", nargs="+", metavar="NAME", help="default: local-gaussian")
    add("--labels-per-class", nargs="+", type=int, metavar="N", help="default: 1 5")
    add("--repeats", type=int, metavar="N", help="splits per budget (default: 10)")
    add("--splits", nargs="+", metavar="KEY", help="arrays in the file whose lines list labelled rows, to use instead")
    add("--noise", nargs="+", type=float, metavar="SHARE", help="shares of wrong labels (default: 0)")
    add("--noise-kind", choices=("uniform", "pair"), help="wrong labels go to any class, or to the next")
    add("--match-edges", action="store_true", help="resize the other graphs to the first one's edge count")
    add("--features", choices=("raw", "auto"), help="default: auto for a table, else raw")
    add("--connect", action="store_true", help="join stranded components")
    add_search_options(parser)
    parser.set_defaults(run=run, settings=[])


def run(args: argparse.Namespace) -> str:
    from graphssl.study import compare  # imports scikit-learn and pandas, which --help should not wait for

    output = args.output or STANDARD_OUTPUT
    form = output.suffix.lower() or ".md"
    check_choice("table format", form, (".csv", ".md", ".tex"))
    check_output(output, input_paths(args))
    if args.plot:
        check_choice("figure format", args.plot.suffix.lower(), (".png", ".pdf", ".svg"))
        check_output(args.plot, input_paths(args))
        import_extra("matplotlib", "plot")
    dataset = read_input(args, [args.truth or USUAL_TRUTH], raw=args.features == "raw")
    warn_of_remarks(dataset)
    truth = args.truth or (USUAL_TRUTH if USUAL_TRUTH in dataset.extras else None)
    options = library_options(args, **{name: getattr(args, name) for name in GRID if getattr(args, name) is not None})
    options["features"] = args.features or ("auto" if dataset.schema.columns else "raw")
    if args.splits:
        options["splits"] = [rows for name in args.splits for rows in dataset.extra(name)]
    checkpoint = None if is_stream(output) else output.with_name(f"{output.name}.runs")
    table = compare(dataset, dataset.extra(truth) if truth else dataset.labels, checkpoint=checkpoint, **options)
    _write(table, output, form, args.plot)
    summary = f"{describe_input(dataset)}{len(table.runs):,} runs"
    return f"{summary}; wrote {output}" if checkpoint else summary


def _write(table: "Comparison", output: Path, form: str, plot: Path | None) -> None:
    if form == ".csv":
        write_table(output, {name: column.to_numpy() for name, column in table.items()})
    else:
        text = table.to_markdown() if form == ".md" else table.to_latex()
        with write_whole(output) as stream:
            stream.write(f"{text}\n".encode())
    if plot:
        with write_whole(plot) as stream:
            table.plot().savefig(stream, format=plot.suffix[1:].lower(), dpi=150)
