"""From the cells below the header to a table."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from graphssl.data.ids import id_keys
from graphssl.data.missing import BLANKS
from graphssl.data.numbers import decimal_mark, is_number
from graphssl.data.table import Table
from graphssl.data.text import object_array, tidy
from graphssl.errors import InputError, name_some
from graphssl.io.formulas import unguard
from graphssl.io.grid.footer import count_footer
from graphssl.io.grid.header import Header
from graphssl.io.source import Request, Source

# With leading zeros or over 15 digits, a cell is more likely a code, which a float would alter.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?")
_NO_NUMBER = BLANKS | {"NA"}


def numeric_columns(header: Header, rows: Sequence[Sequence[str]], request: Request) -> list[str]:
    """The columns that can be parsed in bulk, because their first cells are plain numbers and they are features."""
    body = rows[header.data_start :][:-1] or rows[header.data_start :]
    if request.decimal == "," or decimal_mark(cell for row in body for cell in row if "," in cell) == ",":
        return []
    kept = [*request.label_names, *request.id_names, *request.text, *request.reserved]
    if request.schema is not None:
        kept += [column.name for column in request.schema.columns if column.kind != "number"]
    as_typed = {tidy(name).casefold() for name in kept}

    def is_plain(place: int) -> bool:
        cells = {row[place] for row in body if place < len(row)} - _NO_NUMBER
        return all(map(_PLAIN_NUMBER.fullmatch, cells))

    return [
        name for place, name in enumerate(header.names) if tidy(name).casefold() not in as_typed and is_plain(place)
    ]


def source_of_grid(
    header: Header, columns: list[np.ndarray], first_line: int, numeric: Sequence[str], request: Request
) -> Source:
    """The data among the rows below the header.

    Args:
        columns: Floats, or text as objects with "" for an empty cell. Blank rows are still there.
        first_line: The line on which the first of those rows starts.
        numeric: The columns to turn into floats, if all their cells allow.
    """
    is_blank = _all_cells(columns, [""] * len(columns))
    is_header = _all_cells(columns, header.names)
    if len(columns) == 1 or all(map(is_number, header.names)):  # such a row could well be data
        is_header[:] = False
    kept = np.flatnonzero(~is_blank & ~is_header)

    def show(row: int) -> str:
        above = (column[:row] for column in columns if column.dtype == object)
        line = first_line + row + sum(cell.count("\n") for cells in above for cell in cells)
        cells = filter(None, id_keys([column[row] for column in columns]))
        return f"line {line:,} ({', '.join(cells)[:50]})"

    data = columns if len(kept) == len(is_blank) else [column[kept] for column in columns]
    footer = request.footer
    if footer is None:
        footer = count_footer(data, np.diff(kept, prepend=-1) > 1, lambda row: show(kept[row]))
    count = len(kept) - footer
    if count < 1:
        raise InputError("The table has a header but no rows.")
    remarks = list(header.remarks)
    if is_header.any():
        remarks.append(f"The header is repeated {is_header.sum():,} times, first on {show(int(is_header.argmax()))}.")
    if empty := is_blank[kept[0] : kept[count - 1]].sum():
        remarks.append(f"Empty rows within the data were left out: {empty:,}.")
    if footer:
        remarks.append(f"Left out below the data: {name_some([show(row) for row in kept[count:]], 3)}.")
    typed = {unguard(name): _unguarded(column[:count]) for name, column in zip(header.names, data, strict=True)}
    parsed = {name: _parsed(column) if name in numeric else column for name, column in typed.items()}
    return Source(table=Table(parsed), as_typed=Table(typed) if request.as_typed else None, remarks=remarks)


def _all_cells(columns: list[np.ndarray], texts: Sequence[str]) -> np.ndarray:
    """(n,) whether a row's cells are these texts. Each column is read only on the rows that are still in question."""
    rows = np.arange(len(columns[0]))
    for column, text in sorted(zip(columns, texts, strict=True), key=lambda pair: pair[0].dtype == object):
        if column.dtype == object:
            text = "" if text.startswith("unnamed ") else text
            rows = rows[np.array([cell.strip() == text for cell in column[rows]], bool)]
        else:
            rows = rows[:0] if text else rows[np.isnan(column[rows])]
    is_match = np.zeros(len(columns[0]), bool)
    is_match[rows] = True
    return is_match


def _unguarded(column: np.ndarray) -> np.ndarray:
    if column.dtype != object or "'" not in "".join(column):
        return column
    return object_array([unguard(cell) for cell in column])


def _parsed(column: np.ndarray) -> np.ndarray:
    if column.dtype == object:
        with suppress(ValueError):  # a later cell is no plain number, so the schema reads the column
            return np.array(["nan" if cell in _NO_NUMBER else cell for cell in column], float)
    return column
