"""Numbers as people and spreadsheets write them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from graphssl.errors import InputError

# The unit of a column whose numbers are shortened, as in 900, 12k and 1.5M.
THOUSANDS = "k"
_MAGNITUDES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9}

_CURRENCY = re.compile("[$€£¥₹]")
_DECORATION = re.compile(r"[\s$€£¥₹'’]")
_UNIT = re.compile(r"(?<=\d) ?(?![eE][+-]?\d+$)([^\W\d][^\d]{0,7}\d?|°\w?|%)$")
_ONLY_PLAIN = re.compile(r"[0-9.eE+-]*")
_NUMBER = {
    ".": re.compile(r"[+-]?(([1-9]\d{0,2}(,\d\d)*(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.I),
    ",": re.compile(r"[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.I),
}
_TO_PYTHON = {".": str.maketrans({",": ""}), ",": str.maketrans({".": "", ",": "."})}


def _bare(text: str) -> str:
    """Without currency signs and spaces; an accountant's (3) is -3."""
    text = _DECORATION.sub("", text).replace("−", "-")
    if text.startswith("(") and text.endswith(")"):
        return f"-{text[1:-1]}"
    return text


def split_unit(text: str) -> tuple[str, str]:
    """The bare number, and the unit after it or ""."""
    match = _UNIT.search(text)
    if match is None:
        return _bare(text), ""
    return _bare(text[: match.start()]), match[1]


def _readings(number: str) -> list[str]:
    """The decimal marks with which a bare text is a number."""
    return [mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(number)]


def is_number(text: str) -> bool:
    """Whether the text is a number in any style, with or without a unit."""
    return bool(_readings(split_unit(text)[0]))


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The decimal mark that some cells can only be read with; None if there is none, or if they disagree."""
    marks: set[str] = set()
    for text in texts:
        if "," in text or "." in text:
            readings = _readings(split_unit(text)[0])
            marks.update(readings if len(readings) == 1 else ())
    return marks.pop() if len(marks) == 1 else None


def count_units(texts: Iterable[str]) -> Counter[str]:
    """How many of the numbers have each unit, "" included. A plain zero suits any unit, and is not counted."""
    return Counter(split_unit(text)[1] for text in texts if text != "0" and is_number(text))


def choose_unit(units: Counter[str]) -> str:
    """The unit that a column's numbers are in."""
    is_shortened = "k" in units or ("K" in units and len(units) > 1)  # K throughout is kelvin
    if is_shortened and units.keys() <= _MAGNITUDES.keys():
        return THOUSANDS
    return max(units, key=units.__getitem__, default="")


def check_one_currency(texts: Sequence[str], name: str) -> None:
    signs = sorted(set(_CURRENCY.findall("".join(texts))))
    if len(signs) > 1:
        first, second = (next(text for text in texts if sign in text) for sign in signs[:2])
        raise InputError(f"Column {name!r} mixes currencies, as in {first!r} and {second!r}. Convert them to one.")


def parse_numbers(texts: Sequence[str], decimal: str | None, name: str, unit: str | None = "") -> np.ndarray:
    """The texts as floats, with NaN for one that is no number in this style.

    Args:
        texts: Tidy cells.
        decimal: The decimal mark for cells such as 1,234, where the other cells do not show it.
        name: The column, for messages.
        unit: The unit that a number may have after it; None for whichever most of them have.
    """
    joined = "".join(texts)
    if _ONLY_PLAIN.fullmatch(joined) and not (decimal == "," and "." in joined):
        with suppress(ValueError):
            return np.array(texts, float)
    if unit is None:
        factors = {"": 1.0, max(units := count_units(texts), key=units.__getitem__, default=""): 1.0}
    else:
        factors = _MAGNITUDES if unit == THOUSANDS else {"": 1.0, unit: 1.0}
    parts = [split_unit(text) for text in texts]
    mark = decimal_mark(texts) or decimal
    if mark is None:
        _refuse_unclear_commas((number for number, _ in parts), name)
        mark = "."
    numbers = np.full(len(texts), np.nan)
    for place, (number, suffix) in enumerate(parts):
        if suffix in factors and _NUMBER[mark].fullmatch(number):
            numbers[place] = float(number.translate(_TO_PYTHON[mark])) * factors[suffix]
    return numbers


def _refuse_unclear_commas(numbers: Iterable[str], name: str) -> None:
    for number in numbers:
        if "," in number and len(_readings(number)) == 2:
            raise InputError(
                f"In column {name!r}, {number} may have a decimal comma or a thousands separator. "
                "Say which mark is the decimal one with decimal=',' or decimal='.'."
            )
