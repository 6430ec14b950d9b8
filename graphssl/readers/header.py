"""Finds a table's header among its first rows."""

import re
from collections import Counter
from collections.abc import Collection, Sequence

from graphssl.errors import InputError, name_some

PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d+)?([eE][+-]?\d+)?")


def find_header(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, list[str]]:
    """How many rows come before the data, and the columns' names; "1", "2", ... if there is no header.

    The header is the first row that names a wanted column, or else the first that is nearly as full as the data.
    """
    cells = [[cell.strip() for cell in row] for row in rows]
    filled = [sum(map(bool, row)) for row in cells]
    if not any(filled):
        raise InputError("The table is empty.")
    usual = Counter(count for count in filled if count).most_common(1)[0][0]
    is_full = [count >= min(usual, max(2, 0.7 * usual)) for count in filled]
    folded = {name.casefold() for name in wanted if not name.isdigit()}
    named = [place for place, row in enumerate(cells) if is_full[place] and folded & set(map(str.casefold, row))]
    place = named[0] if named else is_full.index(True)
    names = cells[place]
    is_counted = [name for name in names if name.isdigit()] == list(map(str, range(sum(map(str.isdigit, names)))))
    numbers = sum(bool(re.fullmatch(r"[+-]?[\d.,]+(e[+-]?\d+)?", name)) for name in names)
    if not named and numbers >= filled[place] / 2 and not (is_counted and sum(map(str.isdigit, names)) == numbers):
        return place, [str(number + 1) for number in range(max(map(len, cells)))]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"Some columns share a name: {name_some(repeated)}. Rename them.")
    return place + 1, [name or f"unnamed {number + 1}" for number, name in enumerate(names)]
