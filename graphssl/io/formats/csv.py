"""CSV and its relatives."""

from collections import deque
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from graphssl.errors import InputError
from graphssl.io.delimited import Dialect, choose_delimiter, split_exactly, split_quickly, swallowed_rows
from graphssl.io.edge_columns import is_edge_table
from graphssl.io.formats import LAYOUT_OPTIONS, TABLE_OPTIONS, file_format
from graphssl.io.formats.edges import read_edges
from graphssl.io.grid.body import numeric_columns, source_of_grid
from graphssl.io.grid.header import HEAD_ROWS, find_header
from graphssl.io.source import Request, Source
from graphssl.io.text_files import open_text, read_text
from graphssl.runtime.memory import require_memory

HEAD_CHARACTERS = 2**20  # the layout is told from these
SMALL_CHARACTERS = 2**19  # Python splits this many in about the time that Polars takes to import


@file_format("csv", [".csv", ".tsv", ".tab", ".txt"], [*TABLE_OPTIONS, *LAYOUT_OPTIONS, "encoding", "quotes", "nodes"])
def read_csv(path: Path, request: Request) -> Source:
    source = _read_table(path, request)
    assert source.table is not None
    if is_edge_table(source.table, request, path):
        edges = read_edges(path, request)
        edges.remarks.append(f"{path} was read as an edge list. If it is a table, say --format csv.")
        return edges
    if request.nodes:
        raise InputError("--nodes does not apply to a table. For an edge list, say --format edges.")
    return source


def _read_table(path: Path, request: Request) -> Source:
    with open_text(path, request.encoding) as stream:
        head = stream.read(HEAD_CHARACTERS) + stream.readline()
        is_whole = not stream.read(1)
        is_plain = not request.encoding and path.suffix.lower() != ".gz" and stream.newlines in ("\n", "\r\n")
    if head.count("\0") > len(head) / 10:  # as UTF-16 without a byte-order mark has
        raise UnicodeError
    dialect = _dialect(head, request)
    rows, lines = zip(*islice(dialect.records(head), HEAD_ROWS), strict=True)
    header = find_header(rows, lines, request)
    if header.data_start >= len(rows):
        raise InputError(f"{path} has a header but no rows.")
    first_line = lines[header.data_start]
    width = len(header.names)
    numeric = numeric_columns(header, rows, request)
    columns = None
    # Polars does not skip spaces, so it would split at each, and keep the quotes of a cell that starts after one.
    if len(head) > SMALL_CHARACTERS and width > 1 and dialect.delimiter != " " and f'{dialect.delimiter} "' not in head:
        require_memory(
            2 * path.stat().st_size, f"Reading {path}", "Save the features as .npy, which is not read whole."
        )
        is_numeric = [name in numeric and not request.as_typed for name in header.names]
        has_spare = any(len(row) > width for row in rows[header.data_start :])  # rows that end in a delimiter
        content = path if is_plain else read_text(path, request.encoding, 4).encode()
        columns = split_quickly(content, dialect, first_line, is_numeric + [False] * has_spare)
        if columns and has_spare and any(columns.pop()):
            columns = None
    if columns is None:
        text = head if is_whole else read_text(path, request.encoding)
        columns = split_exactly(text, dialect, first_line, width, path)
    if request.quotes is None:
        _refuse_stray_quotes(columns, dialect, first_line)
    source = source_of_grid(header, columns, first_line, numeric, request)
    assert source.table is not None
    is_full = all(len(row) >= width for row in rows[header.data_start : -1] if row)
    if is_full and width > 2 and all(cell != cell or cell == "" for cell in _last_cells(source)):
        _refuse_cut_short(path, request, dialect, width)
    return source


def _dialect(head: str, request: Request) -> Dialect:
    dialect = Dialect(choose_delimiter(head), has_quotes=request.quotes != "text")
    if request.quotes is not None or dialect.delimiter != "\t" or '"' not in head:
        return dialect
    # Many programs write tabs with no quoting. If every line is then a whole row, quotes that misfire are text.
    lines = [line for line in head.split("\n") if line]
    if len({line.count("\t") for line in lines}) > 1:
        return dialect
    try:
        is_sound = sum(bool(row) for row, _ in dialect.records(head, strict=True)) == len(lines)
    except InputError:
        is_sound = False
    return replace(dialect, has_quotes=is_sound)


def _refuse_stray_quotes(columns: list[np.ndarray], dialect: Dialect, first_line: int) -> None:
    row = swallowed_rows(columns, dialect.delimiter)
    if row is not None:
        raise InputError(
            f"A quote on line {first_line + row:,} makes one cell of several lines that look like rows. "
            "Say --quotes text if quotes are plain text in this file, or --quotes csv if they enclose cells."
        )


def _last_cells(source: Source) -> list[object]:
    assert source.table is not None
    return [source.table.cells(name)[-1] for name in source.table.names[-2:]]


def _refuse_cut_short(path: Path, request: Request, dialect: Dialect, width: int) -> None:
    with open_text(path, request.encoding) as stream:
        last = deque(stream, maxlen=1)[0]
    if not last.endswith("\n") and len(next(dialect.records(last))[0]) < width - 1 and request.footer is None:
        raise InputError(
            f"The last line of {path} stops partway, so the file seems to be cut short. If not, say --footer 0."
        )
