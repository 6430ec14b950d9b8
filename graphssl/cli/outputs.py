"""The tables and summaries that commands write."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.confidence.decide import most_probable
from graphssl.errors import InputError, check_count
from graphssl.io.output import STANDARD_OUTPUT, check_output
from graphssl.io.write import check_table_name, write_table
from graphssl.pipelines.prediction import Prediction
from graphssl.readers import Dataset


def add_output(parser: argparse.ArgumentParser, default: str) -> None:
    group = parser.add_argument_group("output")
    add = group.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FILE",
        help=f".csv, .tsv, .parquet, .npz, or - (default: INPUT.{default}.csv)",
    )
    add("--keep-columns", action="store_true", help="add the input's own columns")
    add("--json", action="store_true", help="print the summary as JSON, on standard output unless the table goes there")
    if default == "labels":
        add = group.add_mutually_exclusive_group().add_argument
        add("--probabilities", action="store_true", help="add a column per class")
        add("--top", type=int, metavar="N", help="add each row's N most probable classes, with their probabilities")
    parser.set_defaults(default_name=default)


def check_outputs(args: argparse.Namespace, *others: Path | None) -> Path:
    """The table's path. No output may be an input or another output."""
    stem = Path(args.input.name.removesuffix(".gz")).stem
    table: Path = args.output or args.input.parent / f"{stem}.{args.default_name}.csv"
    check_table_name(table)
    if getattr(args, "top", None) is not None:
        check_count("--top", args.top)
    taken = input_paths(args)
    for path in filter(None, (table, *others)):
        check_output(path, taken)
        taken.append(path)
    return table


def input_paths(args: argparse.Namespace) -> list[Path]:
    if not args.input.exists():
        raise InputError(f"Cannot read {args.input}: No such file or directory.")
    graph = getattr(args, "graph", None)
    return [path for path in (args.input, args.labels, getattr(args, "model", None), graph and Path(graph)) if path]


def ids_of(data: Dataset) -> np.ndarray:
    return np.arange(len(data)) if data.ids is None else data.ids


def label_columns(args: argparse.Namespace, prediction: Prediction, data: Dataset) -> dict[str, Any]:
    columns = prediction.columns() | {"id": ids_of(data), "confidence": prediction.confidence.round(4)}
    if args.probabilities:
        table = prediction.probabilities.reshape(len(data), -1).astype(float, copy=False).round(6)
        names = prediction.classes if len(prediction.classes) else range(table.shape[1])
        columns |= {f"p_{name}": column for name, column in zip(names, table.T, strict=True)}
    if args.top:
        if prediction.codes is None:
            raise InputError("--top is for classes, not for tags or numbers.")
        for rank, codes in enumerate(most_probable(prediction.probabilities, args.top).T, 1):
            shares = prediction.probabilities[np.arange(len(codes)), codes]
            columns |= {f"top_{rank}": prediction.classes[codes], f"top_{rank}_p": shares.astype(float).round(6)}
    return columns


def write_rows(
    args: argparse.Namespace, path: Path, columns: dict[str, Any], data: Dataset, rows: Any = slice(None)
) -> None:
    """An input column whose name is taken gets the prefix `input_`."""
    if args.keep_columns and not (own := data.own_columns()):
        raise InputError("--keep-columns does not apply: the input has no columns.")
    for name, column in own.items() if args.keep_columns else ():
        while name in columns:
            name = f"input_{name}"
        columns[name] = column[rows]
    write_table(path, columns)


def finish(args: argparse.Namespace, path: Path, text: str, facts: dict[str, Any]) -> str:
    """The summary for standard error; with --json, none, as it is printed here."""
    if not args.json:
        return text + ("" if path == STANDARD_OUTPUT else f"\nwrote    {path}")
    stream = sys.stderr if path == STANDARD_OUTPUT else sys.stdout
    print(json.dumps(facts | {"output": str(path)}, default=lambda value: np.asarray(value).tolist()), file=stream)
    return ""
