"""Writes files whole or not at all, and tables that are safe to open in a spreadsheet."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from graphssl.errors import InputError
from graphssl.runtime.threads import spans

STANDARD_OUTPUT = Path("-")
_FORMULA = re.compile(r"(?![+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\Z)\s*[=+\-@\t\r]")


def check_output(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Fail now, before the work, if `path` cannot or must not be written."""
    if path == STANDARD_OUTPUT or _is_stream(path):
        return
    if any(_is_same_file(path, other) for other in inputs):
        raise InputError(f"{path} is an input or another output, and will not be overwritten. Choose another name.")
    folder = path.resolve().parent
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        cause = "it is a folder" if path.is_dir() else f"{folder} is not a writable folder"
        raise InputError(f"Cannot write {path}: {cause}.")


def _is_same_file(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


@contextmanager
def write_whole(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` only once all of it is on disk."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    if _is_stream(path):
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("xb") as stream:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_csv(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    with write_whole(path) as stream:
        stream.write(_csv_bytes([map(_as_cell, columns)]))
        for rows in spans(len(next(iter(columns.values()))), 2**16):
            stream.write(_csv_bytes(zip(*(_cells(column[rows]) for column in columns.values()), strict=True)))


def _csv_bytes(rows: Any) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _cells(column: np.ndarray) -> list[Any]:
    column = np.asarray(column)
    values = column.tolist()
    if column.dtype.kind in "biu" or (column.dtype.kind == "f" and not np.isnan(column).any()):
        return values
    cells = {value: _as_cell(value) for value in set(values)}
    return [cells[value] for value in values]


def _as_cell(value: Any) -> Any:
    """A leading apostrophe keeps a spreadsheet from running text as a formula."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return None if value != value else value
