"""The input options that every command shares."""

import argparse
import warnings
from dataclasses import fields
from pathlib import Path

import numpy as np

from graphssl.data.cells import distinct_text, parse_numbers
from graphssl.data.labels import is_missing
from graphssl.data.targets import REGRESSION
from graphssl.errors import GraphSSLWarning, InputError, name_some
from graphssl.readers import FORMATS, Dataset, Request, read_dataset


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="INPUT", help="arrays, a table or a graph; see --format")
    add = parser.add_argument_group("input").add_argument
    add("--label", metavar="COLUMN", help="the labels' column (default: one called label, class or target)")
    add("--id", metavar="COLUMN", help="the column that names the rows (default: one called id, else row numbers)")
    add("--ignore", nargs="+", action="extend", default=[], metavar="COLUMN", help="columns that are not features")
    add("--text", metavar="COLUMN", help="use this column of text as the features")
    add("--text-model", metavar="NAME", help="embed it with this sentence-transformers model (default: TF-IDF)")
    add("--labels", type=Path, metavar="FILE", help="labels in a second file, joined by id or else by position")
    add("--unlabeled", metavar="VALUE", help="the label that means none (default: blank or NaN, else -1 or NA)")
    add("--label-case", choices=("merge", "keep"), help="for labels that differ only in letter case")
    add("--x-key", metavar="KEY", help="the features' name in an .npz (default: X)")
    add("--y-key", metavar="KEY", help="the labels' name in an .npz (default: y)")
    add("--layer", metavar="NAME", help="the layer or obsm entry of an .h5ad (default: X)")
    add("--sheet", metavar="NAME", help="the sheet of an .xlsx")
    add("--encoding", metavar="NAME", help="of a text file (default: utf-8)")
    add("--decimal", choices=(".", ","), metavar="MARK", help=". or , where the numbers do not show which")
    add("--dates", choices=("dmy", "mdy"), help="where the dates do not show which")
    add("--format", choices=FORMATS, help="default: by the extension")


def read_input(args: argparse.Namespace, needs_labels: bool = True) -> Dataset:
    data = read_dataset(args.input, Request(**{option.name: getattr(args, option.name) for option in fields(Request)}))
    for remark in data.remarks:
        warnings.warn(remark, GraphSSLWarning, stacklevel=1)
    if data.y is None:
        if needs_labels:
            holds = f" It holds: {name_some(data.names, 20)}." if data.names else ""
            raise InputError(
                f"No labels were found in {args.input}. Name them with --label, --y-key or --labels.{holds}"
            )
        return data
    if data.y.dtype == object and data.y.ndim == 1:
        if getattr(args, "task", None) == REGRESSION:
            data.y = as_numbers(data.y, "label", args.decimal)
    is_signed = args.unlabeled is None and data.y.dtype.kind == "i" and np.unique(data.y).tolist() == [-1, 0, 1]
    if is_signed and (data.y == 0).sum() > (data.y != 0).sum():
        raise InputError(
            "The labels are -1, 0 and 1, and mostly 0. Say which means unlabelled: unlabeled=0 or unlabeled=-1."
        )
    return data


def as_numbers(cells: np.ndarray, name: str, decimal: str | None) -> np.ndarray:
    if cells.dtype != object:
        return cells
    texts, codes = distinct_text(cells)
    numbers = parse_numbers(texts, decimal, name)
    if np.isnan(numbers).any():
        place = np.isnan(numbers).argmax()
        raise InputError(f"The {name} in data row {(codes == place).argmax() + 1:,} is {texts[place]!r}, not a number.")
    return np.append(numbers, np.nan)[codes]


def as_flags(cells: np.ndarray, name: str) -> np.ndarray:
    """Yes, true, x or 1; a blank is no."""
    words = np.array(
        ["" if is_missing(cell) else str(cell).strip().lower().removesuffix(".0") for cell in cells.tolist()]
    )
    is_yes = np.isin(words, ("1", "true", "yes", "y", "x"))
    if len(unclear := words[~is_yes & ~np.isin(words, ("", "0", "false", "no", "n"))]):
        raise InputError(f"{name} must hold yes or no (or 1, 0, x, blank), not {unclear[0]!s}.")
    return is_yes
