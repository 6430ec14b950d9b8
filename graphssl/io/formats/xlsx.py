"""An Excel sheet."""

import re
import zipfile
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from graphssl.errors import InputError, check_choice, import_extra
from graphssl.io.formats import LAYOUT_OPTIONS, TABLE_OPTIONS, file_format
from graphssl.io.grid.body import numeric_columns, source_of_grid
from graphssl.io.grid.header import HEAD_ROWS, find_header
from graphssl.io.source import Request, Source
from graphssl.runtime.memory import require_memory

if TYPE_CHECKING:
    import openpyxl
    from openpyxl.cell.read_only import ReadOnlyCell
    from openpyxl.worksheet._read_only import ReadOnlyWorksheet

NOTE_ROWS = 10  # beside a longer sheet, one with no more rows than this holds notes

# openpyxl's streaming reader tells neither of these, and its full one takes several times the memory.
_MERGED = re.compile(r'<(?:\w+:)?mergeCell ref="(\w+:\w+)"')
_UNCOMPUTED = re.compile(r'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


@file_format("xlsx", [".xlsx", ".xlsm"], [*TABLE_OPTIONS, *LAYOUT_OPTIONS, "sheet"])
def read_xlsx(path: Path, request: Request) -> Source:
    openpyxl = import_extra("openpyxl", "excel")
    try:
        with path.open("rb") as stream:
            archive = zipfile.ZipFile(stream)
            size = sum(entry.file_size for entry in archive.infolist())
            require_memory(4 * size, f"Reading {path}", "Save the sheet as CSV.")
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            sheet = book[_sheet_name(book, request.sheet, path)]
            sheet.reset_dimensions()
            rows = [[_as_typed(cell) for cell in row] for row in sheet.iter_rows()]
            markup = archive.read(sheet._worksheet_path).decode(errors="replace")
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path} is not a whole .xlsx file: {error}.") from None
    if formula := _UNCOMPUTED.search(markup):
        raise InputError(
            f"Cell {formula[1]} of {path} holds a formula with no stored value. "
            "Open the file in a spreadsheet program and save it, so that the formulas are worked out."
        )
    cells = np.full((len(rows), max(map(len, rows), default=0)), "", object)
    for place, row in enumerate(rows):
        cells[place, : len(row)] = row
    merged = [openpyxl.utils.range_boundaries(span) for span in _MERGED.findall(markup)]
    source = _source_of_cells(cells, merged, request)
    if len(book.sheetnames) > 1 and request.sheet is None:
        source.remarks.append(f"Only the sheet {sheet.title!r} was read.")
    return source


def _source_of_cells(cells: np.ndarray, merged: list[tuple[int, int, int, int]], request: Request) -> Source:
    """A merged cell's value is stored in its first cell alone. Above the data, one across columns is a title."""
    merged = [box for box in merged if box[1] <= cells.shape[0] and box[0] <= cells.shape[1]]
    for left, top, _, bottom in merged:
        cells[top - 1 : bottom, left - 1] = cells[top - 1, left - 1]
    head = cells[:HEAD_ROWS].tolist()
    header = find_header(head, range(1, len(head) + 1), request)
    for left, top, right, bottom in merged:
        if top > header.data_start and sum(map(bool, cells[top - 1])) > 1:
            cells[top - 1 : bottom, left - 1 : right] = cells[top - 1, left - 1]
    numeric = numeric_columns(header, head, request)
    return source_of_grid(header, list(cells[header.data_start :].T), header.data_start + 1, numeric, request)


def _sheet_name(book: "openpyxl.Workbook", name: str | None, path: Path) -> str:
    if name is not None:
        check_choice("sheet", name, book.sheetnames)
        return name
    heads = {sheet.title: _first_rows(sheet) for sheet in book if sheet.sheet_state == "visible"}
    used = [name for name, rows in heads.items() if rows]
    tables = [name for name in used if len(heads[name]) > NOTE_ROWS]
    if len(tables or used) > 1:
        raise InputError(f"{path} has {len(used)} sheets with data. Name one with --sheet: {', '.join(used)}.")
    return str((tables or used or book.sheetnames)[0])


def _first_rows(sheet: "ReadOnlyWorksheet") -> list[tuple]:
    return list(islice(filter(any, sheet.values), NOTE_ROWS + 1))


def _as_typed(cell: "ReadOnlyCell") -> str:
    """A number that is shown with leading zeros keeps them."""
    if type(cell.value) is int and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)
