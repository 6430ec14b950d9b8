"""Writes a table as CSV, Parquet or .npz. In CSV, text that a spreadsheet would run as a formula stays text."""

import csv
import io
import zipfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.errors import InputError
from graphssl.io.formulas import guard
from graphssl.io.output import write_whole
from graphssl.runtime.threads import spans


def check_table_name(path: Path) -> None:
    if path.suffix.lower() not in ("", ".csv", ".tsv", ".txt", ".parquet", ".npz"):
        raise InputError(f"Cannot write a table as {path.suffix}. End its name in .csv, .tsv, .parquet or .npz.")


def write_table(path: Path, columns: Mapping[str, Any]) -> None:
    """Columns are NumPy arrays or Polars series."""
    form = path.suffix.lower()
    with write_whole(path) as stream:
        if form == ".parquet":
            import polars

            packed = io.BytesIO()  # so that a full disk is an ordinary OSError
            polars.DataFrame({name: _for_polars(column) for name, column in columns.items()}).write_parquet(packed)
            stream.write(packed.getbuffer())
        elif form == ".npz":
            with zipfile.ZipFile(stream, "w") as archive:
                for name, column in columns.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                        np.save(entry, _without_objects(np.asarray(column)))
        else:
            delimiter = "\t" if form == ".tsv" else ","
            stream.write(_csv_bytes([map(_as_cell, columns)], delimiter))
            for rows in spans(len(next(iter(columns.values()))), 2**16):
                stream.write(
                    _csv_bytes(zip(*(_cells(column[rows]) for column in columns.values()), strict=True), delimiter)
                )


def _for_polars(column: Any) -> Any:
    if isinstance(column, np.ndarray) and column.dtype.kind in "OU":
        return [None if cell != cell else cell for cell in column.tolist()]
    return column


def _without_objects(column: np.ndarray) -> np.ndarray:
    """An array of objects could only be read back by unpickling."""
    if column.dtype != object:
        return column
    is_text = any(isinstance(cell, str) for cell in column)
    cells = np.array(
        [
            ("" if is_text else np.nan) if cell is None or (isinstance(cell, float) and cell != cell) else cell
            for cell in column
        ]
    )
    return cells.astype(str) if cells.dtype == object else cells


def _csv_bytes(rows: Iterable[Iterable[Any]], delimiter: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def _cells(column: Any) -> list[Any]:
    if not isinstance(column, np.ndarray):
        return list(map(_as_cell, column.to_list()))
    values = column.tolist()
    if column.dtype.kind in "biu" or (column.dtype.kind == "f" and not np.isnan(column).any()):
        return values
    cells = {value: _as_cell(value) for value in set(values)}
    return [cells[value] for value in values]


def _as_cell(value: Any) -> Any:
    value = value.decode(errors="replace") if isinstance(value, bytes) else value
    if isinstance(value, str):
        value = value.replace("\r\n", "\n").replace("\r", "\n")  # a bare return would start a new row
        return guard(value)
    return None if value != value else value
