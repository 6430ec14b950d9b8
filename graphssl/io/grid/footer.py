"""Finds the totals and notes below a table's data."""

import re
from collections.abc import Callable

import numpy as np

from graphssl.data.dates import is_date
from graphssl.data.ids import id_keys
from graphssl.data.missing import is_missing_feature
from graphssl.data.numbers import decimal_mark, is_number, parse_numbers
from graphssl.errors import InputError

MOST_ROWS = 10  # a longer run of rows with one cell each is data
JUDGED_ROWS = 200
_TOTAL = re.compile(r"((grand |sub)?totals?|sum|average|mean):?", re.I)
_NOTE = re.compile(r"[#*]+ |\w[\w ]{0,20}: ")


def count_footer(columns: list[np.ndarray], follows_gap: np.ndarray, show: Callable[[int], str]) -> int:
    """How many of the last rows are not data.

    Args:
        columns: Floats or text, without the blank rows.
        follows_gap: (n,) whether a blank row stood above each row.
        show: Gives a row's line and cells, for messages.
    """
    count = len(columns[0])
    end = count
    while end > max(2, count - MOST_ROWS):
        cells = _row(columns, end - 1)
        has_gap = bool(follows_gap[max(1, end - 3) : end].any())
        if sum(map(bool, cells)) == 1 and len(cells) > 1:
            verdict = _is_note(columns, end - 1, has_gap)
        else:
            verdict = _is_total(columns, end - 1)
        if verdict is None:
            raise InputError(
                f"The row on {show(end - 1)} may be a total or a note, or data. Say --footer {count - end + 1} "
                f"to leave it out, or --footer {count - end} to keep it."
            )
        if not verdict:
            break
        end -= 1
    return count - end


def _row(columns: list[np.ndarray], row: int) -> list[str]:
    return id_keys([column[row] for column in columns])


def _earlier(column: np.ndarray, row: int) -> list[str]:
    """The column's filled cells from the top, which are surely data."""
    cells = id_keys(column[: min(JUDGED_ROWS, max(row // 2, row - MOST_ROWS))])
    return [cell for cell in cells if not is_missing_feature(cell)]


def _are_values(cells: list[str]) -> bool:
    return bool(cells) and all(is_number(cell) or is_date(cell) for cell in cells)


def _is_note(columns: list[np.ndarray], row: int, has_gap: bool) -> bool | None:
    """For a row with a single cell. None where it is unclear."""
    place, cell = next((place, cell) for place, cell in enumerate(_row(columns, row)) if cell)
    earlier = _earlier(columns[place], row)
    if is_missing_feature(cell) or _are_values([cell]):
        return False
    if cell == "```":  # the end of a table that was copied from a chat or a README
        return True
    if _are_values(earlier):
        return place == 0 or None
    is_marked = bool(_NOTE.match(cell) or _TOTAL.fullmatch(cell))
    has_spaces = sum(" " in other for other in earlier) > len(earlier) / 10
    if place == 0 and not has_spaces and (_NOTE.match(cell) or cell.count(" ") >= 2):
        return True
    # Where other rows have only this cell too, as unlabelled texts do, the row is like them.
    is_usual = any(sum(map(bool, _row(columns, other))) == 1 for other in range(max(0, row - 50), row - 3))
    if is_marked and has_gap:
        return None if is_usual else True
    return None if place == 0 and not is_usual and (is_marked or has_gap) else False


def _is_total(columns: list[np.ndarray], row: int) -> bool | None:
    """Whether the row adds up those above it. None where only its name says so."""
    cells = _row(columns, row)
    numeric = [place for place, cell in enumerate(cells) if is_number(cell)]
    texts = [place for place, cell in enumerate(cells) if not is_missing_feature(cell) and place not in numeric]
    is_named = bool(texts) and bool(_TOTAL.fullmatch(cells[texts[0]]))
    if not numeric or (len(texts) > 1 and not is_named):
        return False
    if is_named and _are_values(_earlier(columns[texts[0]], row)):
        return True
    if is_named and cells[texts[0]] in id_keys(columns[texts[0]][:row]):
        return False  # one of its column's values
    if not all(_TOTAL.fullmatch(cells[place]) for place in texts[1:]):
        return False  # a total has no label or category
    matches = (_adds_up(columns[place], row, allows_mean=is_named) for place in numeric)
    if is_named:
        return any(matches) or None
    if row < 5 or not all(matches):
        return False
    return len(numeric) > 1 or None


def _adds_up(column: np.ndarray, row: int, allows_mean: bool) -> bool:
    numbers = column[: row + 1]
    if numbers.dtype == object:
        texts = id_keys(numbers)
        numbers = parse_numbers(texts, decimal_mark(texts[:JUDGED_ROWS]) or ".", "", None)
    above = numbers[:row][np.isfinite(numbers[:row])]
    if np.count_nonzero(above) < 2:
        return False
    # Spreadsheets add up the digits that they do not show.
    is_sum = np.isclose(numbers[row], above.sum(), rtol=1e-3, atol=0) and abs(numbers[row]) > np.abs(above).max()
    if not allows_mean:
        return bool(is_sum)
    return bool(np.isclose(numbers[row], [above.sum(), above.mean()], rtol=1e-2, atol=0).any())
