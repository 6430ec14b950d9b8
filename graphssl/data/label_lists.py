"""Labels that come as a list for each row, as labelling tools export them: ["billing"], ["a", "b"] or []."""

import ast
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from graphssl.data.missing import is_missing
from graphssl.data.text import object_array
from graphssl.errors import InputError

Lists = list[Sequence | None]


def as_lists(column: np.ndarray) -> Lists | None:
    """Each row's list, or None where the cell is blank. None if the labels are not lists."""
    if column.ndim != 1 or column.dtype.kind not in "OU":
        return None
    if not _holds_lists(column):
        return None
    lists = [_as_list(cell) for cell in column.tolist()]
    for row, cell in enumerate(column.tolist()):
        if lists[row] is None and not is_missing(cell):  # one that was typed in later
            lists[row] = [cell]
    return lists


def _holds_lists(column: np.ndarray) -> bool:
    first = next((cell for cell in column if cell is not None and not is_missing(cell)), None)
    return _as_list(first) is not None


def _as_list(cell: object) -> Sequence | None:
    if isinstance(cell, np.ndarray):
        return cell.tolist()
    if isinstance(cell, list | tuple | set):
        return list(cell)
    return _parse_list(cell.strip()) if isinstance(cell, str) else None


@lru_cache(1024)
def _parse_list(text: str) -> list | None:
    if not (text.startswith("[") and text.endswith("]")):
        return None
    try:
        # NumPy prints no commas, and Python would join 'a' 'b' into one text.
        items = ast.literal_eval(text.replace("' '", "', '"))
    except (ValueError, SyntaxError):
        return None
    return items if isinstance(items, list) else None


def has_several(lists: Lists) -> bool:
    return any(items is not None and len(items) > 1 for items in lists)


def single_labels(column: np.ndarray) -> np.ndarray:
    """Lists of one label as those labels, with an empty list unlabelled; any other column as it is."""
    lists = as_lists(column)
    if lists is None:
        return column
    if has_several(lists):
        raise InputError("Some rows have several labels. Those are tags, which only propagate takes.")
    return object_array([items[0] if items else None for items in lists])


def as_matrix(lists: Lists) -> tuple[np.ndarray, np.ndarray | None]:
    """(n, m) numbers with a row of NaN where there is no label, and the tags' names if the lists held names.

    Lists of one length that hold fractions or only 0 and 1 are the rows themselves. An empty list is a row
    without tags where others are blank, and otherwise unlabelled.
    """
    filled = [items for items in lists if items]
    items = [item for row in filled for item in row]
    is_numeric = all(isinstance(item, int | float) for item in items)
    is_rectangular = len({len(row) for row in filled}) == 1 and len(filled[0]) > 1
    if is_numeric and is_rectangular and (set(items) <= {0, 1} or any(item % 1 for item in items)):
        blank = [np.nan] * len(filled[0])
        return np.array([row or blank for row in lists], float), None
    if not is_numeric and not all(isinstance(item, str) for item in items):
        raise InputError("Each label in a list must be a single number or text, and all of one kind.")
    names = sorted(set(items))
    places = {name: place for place, name in enumerate(names)}
    has_blanks = any(row is None for row in lists)
    matrix = np.full((len(lists), len(names)), np.nan)
    for row, tags in enumerate(lists):
        if tags or (tags is not None and has_blanks):
            matrix[row] = 0
            matrix[row, [places[tag] for tag in tags]] = 1
    return matrix, np.array(names, None if is_numeric else object)
