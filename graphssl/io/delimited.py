"""Splits delimited text into cells. Python's csv module defines the result, and Polars reads large files faster."""

import csv
import io
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from graphssl.data.numbers import is_number
from graphssl.errors import InputError
from graphssl.io.grid.header import HEAD_ROWS
from graphssl.runtime.threads import run_tasks

DELIMITERS = "\t;,|"  # ties go to the earlier one, since commas may be decimal


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    has_quotes: bool = True

    def records(self, lines: str | Iterable[str], strict: bool = False) -> Iterator[tuple[list[str], int]]:
        """Each row, with the number of the line that it starts on."""
        csv.field_size_limit(2**30)
        reader = csv.reader(
            io.StringIO(lines) if isinstance(lines, str) else lines,
            delimiter=self.delimiter,
            quoting=csv.QUOTE_MINIMAL if self.has_quotes else csv.QUOTE_NONE,
            skipinitialspace=True,
            strict=strict,
        )
        line = 1
        try:
            for row in reader:
                yield row, line
                line = reader.line_num + 1
        except csv.Error as error:
            raise InputError(
                f"The quotes that open on line {line:,} do not close as they should ({error}). "
                "Is the file cut short? If quotes are plain text in it, say --quotes text."
            ) from None


def choose_delimiter(head: str) -> str:
    """The one that splits the first rows most steadily; spaces only between numbers, as numpy.savetxt writes them."""

    def regularity(delimiter: str) -> float:
        widths = [len(row) for row, _ in islice(Dialect(delimiter).records(head), HEAD_ROWS) if any(row)]
        counts = Counter(width for width in widths if width > 1)
        return max(counts.values(), default=0) / max(1, len(widths))

    best = max(DELIMITERS, key=regularity)
    if regularity(best) < 0.5 and regularity(" ") > 0.5:
        words = [word for line in head.splitlines()[:HEAD_ROWS] for word in line.split()[:20]]
        if sum(map(is_number, words)) > len(words) / 2:
            return " "
    return best


def split_exactly(text: str, dialect: Dialect, first_line: int, width: int, path: Path) -> list[np.ndarray]:
    """The columns from `first_line` on, as text. A row with too many cells is refused by its line."""
    cells: list[str] = []
    for row, line in dialect.records(text, strict=True):
        if line < first_line:
            continue
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"Line {line:,} of {path} has {len(row)} cells, but the header has {width}. "
                f"Put a cell that holds {dialect.delimiter!r} in quotes."
            )
        if width == 1 and row == [""]:  # in quotes, so a missing value and not an empty line
            row = ["NaN"]
        cells += row[:width] + [""] * (width - len(row))
    return list(np.array(cells, object).reshape(-1, width).T)


class _Process:
    """Polars hangs in a child that was forked after its threads had started."""

    may_use_polars = True

    @classmethod
    def after_fork(cls) -> None:
        cls.may_use_polars = "polars" not in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_Process.after_fork)


def split_quickly(
    source: Path | bytes, dialect: Dialect, first_line: int, is_numeric: Sequence[bool]
) -> list[np.ndarray] | None:
    """The same columns by Polars, with the numeric ones as floats. None where it cannot read the file."""
    if not _Process.may_use_polars:
        return None
    import polars as pl

    names = [str(place) for place in range(len(is_numeric))]
    numeric = [name for name, flag in zip(names, is_numeric, strict=True) if flag]

    def read(floats: list[str]) -> pl.DataFrame:
        return pl.read_csv(
            source,
            has_header=False,
            separator=dialect.delimiter,
            quote_char='"' if dialect.has_quotes else None,
            skip_lines=first_line - 1,
            schema={name: pl.Float64 if name in floats else pl.String for name in names},
            null_values=dict.fromkeys(floats, "NA"),
            missing_columns="insert",
            glob=False,
        )

    def as_array(column: pl.Series) -> np.ndarray:
        if column.dtype == pl.String and column.name in numeric:
            floats = column.cast(pl.Float64, strict=False)
            column = floats if floats.null_count() == column.null_count() else column
        return column.fill_null("").to_numpy() if column.dtype == pl.String else column.to_numpy()

    try:
        try:
            frame = read(numeric)
        except pl.exceptions.ComputeError:  # a later cell is no plain number
            frame = read([])
    except (pl.exceptions.PolarsError, OSError):
        return None
    columns = dict(zip(names, frame, strict=True))
    del frame  # so that each column is freed once it has been copied
    return run_tasks(lambda name: as_array(columns.pop(name)), names)


def swallowed_rows(columns: list[np.ndarray], delimiter: str) -> int | None:
    """The first row in which a pair of stray quotes seems to have joined several rows into one cell, if any.

    Each line in such a cell has a whole row's delimiters. One cell with line breaks that has not shows that
    the file uses quotes properly.
    """
    width = len(columns)
    found = []
    for column in (column for column in columns if column.dtype == object and "\n" in "".join(column)):
        for row, cell in enumerate(column):
            first, *others = (line.count(delimiter) for line in cell.split("\n"))
            if not others:
                continue
            if first + others[-1] != width - 1 or any(count != width - 1 for count in others[:-1]):
                return None
            if cell.count(delimiter) >= (1 if delimiter == "\t" else 3):  # prose has commas of its own
                found.append(row)
    return min(found, default=None)
