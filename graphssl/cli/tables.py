"""The table of labels that `propagate` and `predict` write."""

import argparse
from pathlib import Path

from graphssl.errors import InputError
from graphssl.storage.output import STANDARD_OUTPUT, write_csv
from graphssl.workflows.prediction import Prediction


def add_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FILE", help="a CSV file, or - (default: INPUT.labels.csv)"
    )


def labels_path(args: argparse.Namespace) -> Path:
    path: Path = args.output or args.input.parent / f"{args.input.stem}.labels.csv"
    if path.suffix.lower() in (".npz", ".npy", ".parquet", ".xlsx", ".gz"):
        raise InputError(f"The labels are written as CSV, so {path} would be misnamed. End it in .csv.")
    return path


def write_labels(path: Path, prediction: Prediction) -> str:
    """Returns a line for the summary."""
    write_csv(path, prediction.columns() | {"confidence": prediction.confidence.round(4)})
    return "" if path == STANDARD_OUTPUT else f"\nwrote    {path}"
