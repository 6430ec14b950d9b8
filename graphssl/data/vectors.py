"""Columns in which each cell is a list of numbers, such as an embedding."""

import re
from collections import Counter
from numbers import Real

import numpy as np

from graphssl.data.missing import is_missing_feature, is_null
from graphssl.errors import InputError

# As JSON, Python, NumPy and PostgreSQL print one. NumPy shortens a long one with three points.
_WRITTEN_VECTOR = re.compile(r"\s*[\[{(]\s*[-+]?[\d.][-+\d.eE]*([\s,;]+([-+\d.eE]+|nan))+\s*[\]})]\s*")
_SEPARATORS = str.maketrans("[]{}(),;", " " * 8)


def is_vector(cell: object) -> bool:
    if isinstance(cell, str):
        return bool(_WRITTEN_VECTOR.fullmatch(cell))
    return isinstance(cell, list | tuple | np.ndarray) and len(cell) > 0 and isinstance(cell[0], Real)


def parse_vectors(cells: np.ndarray, name: str) -> np.ndarray:
    """(n, d) floats, with a row of NaN where the cell is missing or an empty list."""
    if cells.ndim == 2:
        return cells if cells.dtype.kind == "f" else cells.astype(np.float32)
    vectors = [_parse_vector(cell, row, name) for row, cell in enumerate(cells.tolist())]
    lengths = Counter(len(vector) for vector in vectors if len(vector))
    width = max(lengths, key=lengths.__getitem__, default=0)
    matrix = np.full((len(vectors), width), np.nan)
    for row, vector in enumerate(vectors):
        if len(vector) == width:
            matrix[row] = vector
        elif len(vector):
            raise InputError(
                f"Column {name!r} holds lists of {width:,} numbers, but that of data row {row + 1:,} has "
                f"{len(vector):,}. Correct that cell, or leave the column out."
            )
    return matrix


def _parse_vector(cell: object, row: int, name: str) -> np.ndarray:
    if is_null(cell) or (isinstance(cell, str) and is_missing_feature(cell.strip())):
        return np.empty(0)
    try:
        return np.array(cell.translate(_SEPARATORS).split() if isinstance(cell, str) else cell, float).ravel()
    except (TypeError, ValueError):
        cause = "was shortened with ... when it was written" if "..." in str(cell) else f"has {str(cell)[:40]!r}"
        raise InputError(f"Column {name!r} holds lists of numbers, but data row {row + 1:,} {cause}.") from None
