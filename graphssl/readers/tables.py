"""Files that hold a table: CSV, Parquet and Excel."""

import re
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.data.table import Table
from graphssl.errors import InputError, check_choice, import_extra
from graphssl.readers.dataset import Dataset, Request, cells_of
from graphssl.readers.delimited import HEAD_ROWS, drop_blank_rows, read_delimited
from graphssl.readers.header import find_header
from graphssl.runtime.memory import require_memory
from graphssl.runtime.placement import placement

LABEL_NAMES = ("label", "y", "class", "target")
ID_NAMES = ("id",)


def read_table(path: Path, form: str, request: Request) -> Dataset:
    own = {"csv": ("encoding",), "xlsx": ("sheet",)}.get(form, ())
    request.allow(f"a {form} table", "label", "id", "ignore", "text", "text_model", "decimal", "dates", *own)
    # A column called y may well be a coordinate, so only --label makes it the label.
    label_names = [request.label] if request.label else [name for name in LABEL_NAMES if name != "y"]
    wanted = [*label_names, *([request.id] if request.id else ID_NAMES), *filter(None, [request.text])]
    is_left_to_workers = form == "parquet" and placement().client is not None and path.is_dir() and not request.text
    frame, remarks = _folder(path, request) if is_left_to_workers else read_frame(path, form, request, wanted), []
    while form != "parquet" and len(frame) > 2 and _is_footer(frame.row(-1)):
        remarks.append(f"A last row that is no data was left out: {frame[-1, 0][:60]!r}.")
        frame = frame[:-1]
    label = find_column(frame, label_names, is_required=bool(request.label and not request.labels))
    id_ = find_column(frame, [request.id] if request.id else ID_NAMES, is_required=bool(request.id))
    text, *ignored = (name and find_column(frame, [name], True) for name in (request.text, *request.ignore))
    table = frame if is_left_to_workers else Table(frame, text, request.text_model, request.decimal, request.dates)

    def extra(name: str) -> np.ndarray:
        features.drop(found := str(find_column(frame, [name], True)))  # it is no feature, then
        return cells_of(frame[found])

    def own_columns() -> dict[str, Any]:
        typed = read_delimited(path, request.encoding, wanted, all_text=True)[: len(frame)] if form == "csv" else frame
        return {name: typed[name] for name in typed.columns}

    features = table.without(name for name in (label, id_, *ignored) if name and name != text)
    y, ids = cells_of(frame[label]) if label else None, frame[id_] if id_ else None
    return Dataset(features, y, ids, extra, frame.columns, own_columns, remarks)


def _is_footer(cells: tuple) -> bool:
    """A total, or a note that stands alone in the first of several columns."""
    first = cells[0].strip() if isinstance(cells[0], str) else ""
    is_alone = len(cells) > 3 and all(cell in (None, "") for cell in cells[1:])
    return bool(
        re.fullmatch(r"(grand )?(totals?|sum):?", first, re.I) or (is_alone and re.search(r"^\W|:| \w+ ", first))
    )


def find_column(frame: Any, names: Collection[str], is_required: bool) -> str | None:
    """The first of the names that the table has, in any letter case."""
    for name in names:
        matches = (
            [name] if name in frame.columns else [c for c in frame.columns if c.casefold() == name.strip().casefold()]
        )
        if len(matches) == 1:
            return str(matches[0])
        if is_required:
            check_choice("column", name, frame.columns)
    return None


def read_frame(path: Path, form: str, request: Request, as_text: Collection[str]) -> Any:
    import polars as pl

    if form == "csv":
        return read_delimited(path, request.encoding, as_text)
    if form == "xlsx":
        return _read_sheet(path, request.sheet, as_text)
    if path.is_dir():
        return _folder(path, request).read()
    require_memory(1.5 * path.stat().st_size, f"Reading {path}", "Save the features as .npy, which is not read whole.")
    try:
        return pl.read_parquet(path, glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise ValueError(error) from None


def _folder(path: Path, request: Request) -> Any:
    from graphssl.io.parquet_folder import ParquetFolder

    return ParquetFolder(path, decimal=request.decimal, dates=request.dates)


def _read_sheet(path: Path, name: str | None, wanted: Collection[str]) -> Any:
    import polars as pl

    openpyxl = import_extra("openpyxl", "excel")
    try:
        with path.open("rb") as stream:
            size = sum(entry.file_size for entry in zipfile.ZipFile(stream).infolist())
            require_memory(3 * size, f"Reading {path}", "Save the sheet as CSV.")
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
            if name is None:
                used = [sheet.title for sheet in book if sheet.sheet_state == "visible" and any(map(any, sheet.values))]
                if len(used) != 1:
                    raise InputError(
                        f"{path} has {len(used)} sheets with data. Name one with --sheet: {', '.join(book.sheetnames)}."
                    )
                name = used[0]
            check_choice("sheet", name, book.sheetnames)
            book[name].reset_dimensions()
            rows = [list(map(_as_typed, row)) for row in book[name].iter_rows()]
    except (zipfile.BadZipFile, KeyError) as error:
        raise InputError(f"{path} is not a whole .xlsx file: {error}.") from None
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    skipped, names = find_header(rows[:HEAD_ROWS], wanted)
    return drop_blank_rows(pl.DataFrame(rows[skipped:], dict.fromkeys(names, pl.String), orient="row"))


def _as_typed(cell: Any) -> str:
    """A number that is shown with leading zeros keeps them."""
    if isinstance(cell.value, int) and set(cell.number_format) == {"0"}:
        return str(cell.value).zfill(len(cell.number_format))
    return "" if cell.value is None else str(cell.value)
