"""Turns a table's columns into a matrix, in a way that new rows can repeat."""

import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.data.cells import BOOLEANS, decimal_votes, distinct_text, look_like_dates, parse_dates, parse_numbers
from graphssl.data.labels import is_missing
from graphssl.data.matrix import MAX_VALUE
from graphssl.data.table import Table, as_table, is_table
from graphssl.errors import InputError, import_extra, name_some
from graphssl.runtime.memory import require_memory
from graphssl.runtime.rows import Matrix, sample_rows
from graphssl.runtime.threads import run_tasks, spans

MOST_LEVELS = 100
MOSTLY = 0.8
ID_NAME = re.compile(r"(^|[\W_])(id|uuid|index|idx|row|key)$|^unnamed|^$|(?-i:[a-z]I[dD]$)", re.I)
NUMBER, DATE, CATEGORY, TEXT = "number", "date", "category", "text"


@dataclass
class Column:
    name: str
    kind: str
    fill: float = 0.0  # for a missing number or date
    marks_missing: bool = False  # whether a 0/1 column says where one was filled
    levels: list[str] = field(default_factory=list)
    style: str | None = None  # the decimal mark, the order of a date, or the text model


@dataclass
class Encoding:
    columns: list[Column]
    left_out: list[str]  # each with its reason
    names: list[str]  # of all the fitted table's columns

    def describe(self) -> str:
        kinds = [column.kind for column in self.columns]
        used = ", ".join(f"{kinds.count(kind):,} {kind}" for kind in dict.fromkeys(kinds))
        return used + (f"; left out: {name_some(self.left_out, 12)}" if self.left_out else "")

    def apply(self, X: Any) -> Matrix:
        """Columns are found by name; those of a plain array, by place."""
        if not is_table(X):
            rows = X.toarray() if sp.issparse(X) else np.asarray(X)
            if rows.ndim != 2 or rows.shape[1] != len(self.names):
                raise InputError(f"The model was fitted to a table with the columns {name_some(self.names, 12)}.")
            X = dict(zip(self.names, rows.T, strict=True))
        table = as_table(X)
        return _assemble(self.columns, [_read(table, column) for column in self.columns])


def encode_input(X: Any, features: str) -> tuple[Any, Encoding | None]:
    """A table as a matrix; anything else as it is. Raw features must all be numbers, and none is left out."""
    if not is_table(X):
        return X, None
    table = as_table(X)
    if len(table) < 2:
        raise InputError(f"The table needs at least two rows; it has {len(table)}.")
    if table.text is not None:
        column = Column(table.text, TEXT, style=table.text_model)
        others = [f"{name} (the text is used instead)" for name in table.data if name != table.text]
        return _read(table, column), Encoding([column], others, list(table.data))
    values = {name: table.values(name) for name in table.data}
    texts = {name: distinct_text(cells) for name, cells in values.items() if cells.dtype.kind not in "biufmM"}
    votes = decimal_votes(text for cells, _ in texts.values() for text in cells[:2000])
    floats = (cells[:50].tolist() for cells in values.values() if cells.dtype.kind == "f" and cells.ndim == 1)
    votes = votes or decimal_votes(str(number) for head in floats for number in head if not number.is_integer())
    decimal = table.decimal or (votes.pop() if len(votes) == 1 else None)
    fitted = [_fit(name, cells, texts.get(name), decimal, table.dates) for name, cells in values.items()]
    reasons = ["" if features == "raw" else _why_useless(column, cells) for column, cells in fitted]
    if features == "raw":
        for column, cells in fitted:
            if column.kind != NUMBER or np.isnan(cells).any():
                raise InputError(
                    f"Column {column.name!r} holds text, dates or missing cells, which need features='auto'."
                )
    kept = [pair for pair, reason in zip(fitted, reasons, strict=True) if not reason]
    left_out = [f"{column.name} ({reason})" for (column, _), reason in zip(fitted, reasons, strict=True) if reason]
    if not kept:
        raise InputError(
            f"No column is left to learn from: {name_some(left_out)}. "
            "Name a column of text with text=, or use numbers as they are with features='raw'."
        )
    columns = [column for column, _ in kept]
    return _assemble(columns, [cells for _, cells in kept]), Encoding(columns, left_out, list(table.data))


def _fit(
    name: str, cells: np.ndarray, text: tuple | None, decimal: str | None, dates: str | None
) -> tuple[Column, np.ndarray]:
    """The column's kind, and its cells as numbers or as places among its levels."""
    column = Column(name, DATE if cells.dtype.kind == "M" else NUMBER)
    if text is None:
        numbers = _as_numbers(cells)
    else:
        texts, codes = text
        if texts and look_like_dates(texts):
            column.kind, (parsed, column.style) = DATE, parse_dates(texts, dates, name)
        else:
            sample = sample_rows(np.array(texts, object), 500).tolist()
            is_code = ID_NAME.search(name) and any(re.match(r"0\d", cell) for cell in sample)
            is_numeric = sum(bool(re.search(r"\d", cell)) for cell in sample) >= len(sample) / 2 and not is_code
            parsed, column.style = (
                (parse_numbers(texts, decimal, name) if is_numeric else np.full(len(texts), np.nan)),
                decimal,
            )
        is_parsed = ~np.isnan(parsed)
        if is_parsed[codes[codes >= 0]].sum() < MOSTLY * (codes >= 0).sum() or (
            not is_parsed.all() and is_parsed.sum() < 6
        ):
            folded, places = np.unique([_level(cell) for cell in texts], return_inverse=True)
            codes = np.append(places, -1)[codes]
            counts = np.bincount(codes[codes >= 0])
            common = np.sort(np.argsort(-counts, kind="stable")[:MOST_LEVELS])
            is_unique = len(folded) > max(20, (codes >= 0).sum() / 2) or len(folded) == len(cells)
            column = Column(name, TEXT if is_unique else CATEGORY, levels=folded[common].tolist())
            return column, _places(column, texts, text[1])
        numbers = _checked(parsed, texts, codes, column)
    is_known = ~np.isnan(_finite(numbers, name))
    if is_known.any() and numbers.ndim == 1:
        column.fill = float(np.median(sample_rows(numbers if is_known.all() else numbers[is_known], 4096)))
        column.marks_missing = bool(is_known.mean() < 0.95)
    return column, numbers


def _read(table: Table, column: Column) -> Any:
    cells = table.values(column.name)
    if column.kind == TEXT:
        return _embed(["" if is_missing(cell) else str(cell) for cell in cells.tolist()], column.style)
    if column.kind == CATEGORY:
        return _places(column, *distinct_text(cells))
    if cells.dtype.kind in "biufmM":
        return _finite(_as_numbers(cells), column.name)
    texts, codes = distinct_text(cells)
    if column.kind == DATE:
        parsed = parse_dates(texts, table.dates or column.style, column.name)[0]
    else:
        parsed = parse_numbers(texts, table.decimal or column.style, column.name)
    return _finite(_checked(parsed, texts, codes, column), column.name)


def _as_numbers(cells: np.ndarray) -> np.ndarray:
    if cells.dtype.kind in "mM":
        return np.asarray(
            (cells - np.datetime64(0, "s") if cells.dtype.kind == "M" else cells) / np.timedelta64(1, "D")
        )
    return cells if cells.dtype.kind == "f" else cells.astype(float)


def _checked(parsed: np.ndarray, texts: list[str], codes: np.ndarray, column: Column) -> np.ndarray:
    if np.isnan(parsed).any():
        place = int(np.isnan(parsed).argmax())
        row, advice = (codes == place).argmax() + 1, "Correct or blank that cell, or leave the column out."
        raise InputError(
            f"Column {column.name!r} holds {column.kind}s, but data row {row:,} has {texts[place][:40]!r}. {advice}"
        )
    return np.append(parsed, np.nan)[codes]


def _finite(numbers: np.ndarray, name: str) -> np.ndarray:
    is_bad = (
        ~(np.abs(numbers) <= np.float64(MAX_VALUE)) if numbers.ndim > 1 else np.abs(numbers) > np.float64(MAX_VALUE)
    )
    if is_bad.any():
        cell = tuple(np.argwhere(is_bad)[0])
        raise InputError(f"Column {name!r} holds {numbers[cell]} in data row {cell[0] + 1:,}. Numbers must be finite.")
    return numbers


def _level(text: str) -> str:
    text = text.casefold().removesuffix(".0").rstrip(".")
    return BOOLEANS.get(text, text)


def _places(column: Column, texts: list[str], codes: np.ndarray) -> np.ndarray:
    known = {level: place for place, level in enumerate(column.levels)}
    return np.array([*(known.get(_level(text), -1) for text in texts), -1])[codes]


def _why_useless(column: Column, cells: np.ndarray) -> str:
    if column.kind == TEXT:
        return "ids or free text"
    if column.kind == CATEGORY:
        return "constant" if (cells == cells[0]).all() else ""
    if np.isnan(cells).all():
        return "empty"
    head = cells[:10_000]
    if column.kind == DATE or cells.ndim > 1 or (head % 1 > 0).any():
        return ""
    ordered = np.unique(head)
    if ID_NAME.search(column.name) and len(ordered) > MOSTLY * len(head):
        return "an id"
    is_numbering = len(ordered) == len(head) and np.nanmax(cells) - np.nanmin(cells) < 1.2 * len(cells)
    if len(cells) >= 20 and (is_numbering or ((np.abs(np.diff(head)) == 1).mean() > MOSTLY and len(ordered) > 10)):
        return "a row counter"
    return ""


def _assemble(columns: list[Column], parts: list[Any]) -> Matrix:
    if columns[0].kind == TEXT:
        return parts[0]
    widths = [
        len(c.levels) if c.kind == CATEGORY else c.marks_missing + p[:1].size
        for c, p in zip(columns, parts, strict=True)
    ]
    if len(parts) == 1 and parts[0].ndim == 2:
        return parts[0]
    count, dtype = len(parts[0]), np.dtype(np.float32 if sum(widths) > 64 else float)
    require_memory(
        count * sum(widths) * dtype.itemsize, f"A matrix of {count:,} × {sum(widths):,}", "Leave some columns out."
    )
    matrix, starts = np.empty((count, sum(widths)), dtype), np.cumsum([0, *widths])

    def fill(rows: slice) -> None:
        for column, part, start, stop in zip(columns, parts, starts, starts[1:], strict=False):
            cells, out = part[rows], matrix[rows, start:stop]
            if column.kind == CATEGORY:
                out[:] = cells[:, None] == np.arange(stop - start)
            elif cells.ndim > 1:
                out[:] = cells
            else:
                is_absent = np.isnan(cells)
                out[:, -1] = is_absent
                # Far from zero, such as a time stamp, a number would lose its detail in float32.
                out[:, 0] = np.where(is_absent, column.fill, cells) - (column.fill if abs(column.fill) > 1e6 else 0)

    run_tasks(fill, spans(count, 8192))
    return matrix


def _embed(texts: list[str], model: str | None) -> Matrix:
    """A model's embeddings, or else counts of words and of their pieces; hashing leaves no vocabulary to save."""
    if model:
        library = import_extra("sentence_transformers", "text")
        try:
            return library.SentenceTransformer(model).encode(texts, normalize_embeddings=True)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot load the text model {model!r}: {str(error).splitlines()[0]}") from None
    from sklearn.feature_extraction.text import HashingVectorizer

    options = {"alternate_sign": False, "norm": None, "dtype": np.float32, "n_features": 2**20}
    words = HashingVectorizer(token_pattern=r"\w+", **options).transform(texts)
    return sp.hstack(
        [words, HashingVectorizer(analyzer="char_wb", ngram_range=(4, 4), **options).transform(texts)], "csr"
    )
