"""CSV and its relatives. The first rows settle the layout, and Polars reads the rest."""

import codecs
import csv
import gzip
import io
from collections import Counter, deque
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from graphssl.data.cells import decimal_votes
from graphssl.errors import InputError
from graphssl.readers.header import PLAIN_NUMBER, find_header
from graphssl.runtime.memory import require_memory

HEAD_BYTES = 2**20
HEAD_ROWS = 200
DELIMITERS = "\t;,|"
BLANKS = ["", "NA", "NaN", "nan"]


def open_text(path: Path, encoding: str | None) -> io.TextIOBase:
    """Line ends of every kind become "\\n", and a byte-order mark is dropped."""
    try:
        encoding = codecs.lookup(encoding or "utf-8").name.replace("utf-8", "utf-8-sig").replace("sig-sig", "sig")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Common ones are cp1252, latin-1 and utf-16.") from None
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding)


def read_delimited(path: Path, encoding: str | None, as_text: Collection[str], all_text: bool = False) -> Any:
    """A Polars table. Columns of plain numbers are parsed; the others, and those in `as_text`, stay as typed."""
    import polars as pl

    with open_text(path, encoding) as stream:
        head = stream.read(HEAD_BYTES) + stream.readline()
        if "\0" in head:
            raise UnicodeError
        # Polars reads a plain file itself, which is the fast path.
        is_plain = not encoding and path.suffix.lower() != ".gz" and stream.newlines in ("\n", "\r\n")
        require_memory(
            2 * path.stat().st_size, f"Reading {path}", "Save the features as .npy, which is not read whole."
        )
        source = path if is_plain else _rest_of(head, stream, path)
    delimiter = max(DELIMITERS, key=lambda delimiter: _regularity(head, delimiter))
    rows, ends = zip(*islice(records(head, delimiter), HEAD_ROWS), strict=True)
    skipped, names = find_header(rows, as_text)
    body = [row for row in rows[skipped:] if any(row)]
    if not body:
        raise InputError(f"{path} has a header but no rows.")
    typed = {name.casefold() for name in as_text}
    is_plain_style = not all_text and "," not in decimal_votes(cell for row in body for cell in row if "," in cell)
    numeric = [
        name
        for place, name in enumerate(names)
        if is_plain_style and name.casefold() not in typed
        and all(len(row) <= place or row[place] in BLANKS or PLAIN_NUMBER.fullmatch(row[place]) for row in body)
    ]  # fmt: skip
    # Rows that all end in a delimiter have a column more than the header.
    spare = [
        f"unnamed {number + 1}"
        for number in range(len(names), max(map(len, body)))
        if not any(row[number:] != [""] * len(row[number:]) for row in body)
    ]
    first_line = ends[rows.index(body[0], skipped) - 1] if skipped or not any(rows[0]) else 0

    def read(numeric: list[str]) -> Any:
        schema = {name: pl.Float64 if name in numeric else pl.String for name in names + spare}
        return pl.read_csv(
            source, has_header=False, separator=delimiter, skip_lines=first_line, schema=schema, glob=False,
            null_values=dict.fromkeys(numeric, "NA"), missing_columns="insert",
        )  # fmt: skip

    try:
        with suppress(pl.exceptions.ComputeError):
            return _without_blank_rows(read(numeric), path, encoding, delimiter)
        return _without_blank_rows(read([]), path, encoding, delimiter)  # a later cell is no plain number
    except pl.exceptions.PolarsError:
        return _without_blank_rows(
            _read_slowly(path, encoding, delimiter, first_line, names), path, encoding, delimiter
        )


def _rest_of(head: str, stream: io.TextIOBase, path: Path) -> bytes:
    parts = [head.encode()]
    while part := stream.read(64 * HEAD_BYTES):
        parts.append(part.encode())
        require_memory(
            2 * sum(map(len, parts)), f"Unpacking {path}", "Save the features as .npy, which is not read whole."
        )
    return b"".join(parts)


def records(lines: Any, delimiter: str, strict: bool = False) -> Iterator[tuple[list[str], int]]:
    """Each row with the number of the line that it ends on."""
    csv.field_size_limit(2**30)
    source = io.StringIO(lines) if isinstance(lines, str) else lines
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        yield from ((row, reader.line_num) for row in reader)
    except csv.Error as error:
        raise InputError(
            f"The quotes are unbalanced by line {reader.line_num:,} ({error}); is the file cut short?"
        ) from None


def _regularity(head: str, delimiter: str) -> tuple[bool, float]:
    """How steadily the delimiter splits the rows. Ties go to the earlier one, since commas may be decimal."""
    widths = [len(row) for row, _ in islice(records(head, delimiter), HEAD_ROWS) if any(row)] or [0]
    width, count = Counter(width for width in widths if width > 1).most_common(1)[0] if max(widths) > 1 else (1, 0)
    return width > 1 and count > 0.3 * len(widths), count / len(widths)


def _read_slowly(path: Path, encoding: str | None, delimiter: str, first_line: int, names: list[str]) -> Any:
    """For a file that Polars refuses: hand-typed quoting is read, and a real fault is named by its line."""
    import polars as pl

    rows = []
    with open_text(path, encoding) as stream:
        for row, line in records(stream, delimiter, strict=True):
            if line > first_line:
                if any(row[len(names) :]):
                    raise InputError(
                        f"Line {line:,} of {path} has {len(row)} cells, but the header has {len(names)}. "
                        f"Put a cell that holds {delimiter!r} in quotes."
                    )
                rows.append((row + [""] * len(names))[: len(names)])
    return pl.DataFrame(rows, dict.fromkeys(names, pl.String), orient="row")


def _without_blank_rows(frame: Any, path: Path, encoding: str | None, delimiter: str) -> Any:
    frame = drop_blank_rows(frame)
    if len(frame) and frame.width > 2 and not any(cell is not None and cell != "" for cell in frame.row(-1)[-2:]):
        with open_text(path, encoding) as stream:
            last = deque(stream, 1)[0]
        if not last.endswith("\n") and len(next(records(last, delimiter))[0]) < frame.width - 1:
            raise InputError(f"The last line of {path} stops partway; the file seems to be cut short.")
    return frame


def drop_blank_rows(frame: Any) -> Any:
    import polars as pl

    if any(column.dtype.is_numeric() and not column.has_nulls() for column in frame):
        return frame
    blanks = (
        column.is_null() | (column.str.strip_chars() == "" if column.dtype == pl.String else False) for column in frame
    )
    return frame.filter(~pl.all_horizontal(blanks))
