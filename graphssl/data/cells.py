"""Numbers and dates as people and spreadsheets write them."""

import re
import warnings
from collections.abc import Iterable, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from graphssl.data.labels import is_missing
from graphssl.errors import InputError

MISSING = frozenset(
    ("", "na", "n/a", "#n/a", "nan", "null", "none", "nat", "<na>", "?", "-", "--", "–", "—", ".", "\\n")
)
BOOLEANS = {"true": "true", "false": "false", "yes": "true", "no": "false"}
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")
_UNIT = re.compile(r"(?<=\d) ?[^\W\d][^\d]{0,7}\d?$|(?<=\d) ?°\w?$")
_DECORATION = re.compile(r"[\s$€£¥%'’]")
_NUMBER = {
    ".": re.compile(r"[+-]?(([1-9]\d{0,2}(,\d\d)*(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.I),
    ",": re.compile(r"[+-]?(([1-9]\d{0,2}(\.\d{3})+|\d+)(,\d*)?|,\d+)([eE][+-]?\d+)?|[+-]?inf(inity)?", re.I),
}
_DATE = re.compile(
    r"(\d{1,4}([-/.])\d{1,2}\2\d{1,4}|\d{1,2}[- ][a-z]{3,9}[- ]\d{2,4}|[a-z]{3,9} \d{1,2},? \d{4})\b|\d{4}-\d\d-\d\dt",
    re.I,
)


def tidy(text: str) -> str:
    """One spelling for text that looks the same: no stray or invisible spaces, and one form of each character."""
    return " ".join((text if text.isascii() else normalize("NFKC", _INVISIBLE.sub("", text))).split())


def distinct_text(values: np.ndarray) -> tuple[list[str], np.ndarray]:
    """The distinct cells as text without stray spaces, and each row's place among them; -1 if it is missing."""
    places: dict[Any, int] = {}
    raw = np.array([places.setdefault(cell, len(places)) for cell in values.tolist()], np.intp)
    texts: dict[str, int] = {}
    cleaned = ("" if is_missing(cell) else tidy(str(cell)) for cell in places)
    codes = np.array(
        [-1 if text.lower() in MISSING else texts.setdefault(text, len(texts)) for text in cleaned], np.intp
    )
    return list(texts), codes[raw]


def _bare(text: str) -> str:
    text = _DECORATION.sub("", text).replace("−", "-")
    return f"-{text[1:-1]}" if text[:1] + text[-1:] == "()" else text


def decimal_votes(texts: Iterable[str]) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    readings = ([mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(_bare(text))] for text in texts)
    return {marks[0] for marks in readings if len(marks) == 1}


def parse_numbers(texts: Sequence[str], decimal: str | None, name: str) -> np.ndarray:
    """NaN where a cell is no number. `decimal` settles cells such as 1,234 if the column does not."""
    units = {match[0].strip() for text in texts if (match := _UNIT.search(text))}
    unit = units.pop() if len(units) == 1 else ""  # one unit throughout says nothing
    if sum(text.endswith(unit) for text in texts) > 1 and not re.fullmatch(r"[eE][+-]?\d", unit):
        texts = [text.removesuffix(unit) for text in texts]
    votes, bare = decimal_votes(texts), list(map(_bare, texts))
    mark = votes.pop() if len(votes) == 1 else decimal
    unclear = next((text for text in bare if "," in text and all(p.fullmatch(text) for p in _NUMBER.values())), None)
    if mark is None and unclear:
        raise InputError(
            f"In column {name!r}, {unclear} may have a decimal comma or a thousands separator. "
            "Say which mark is the decimal one with decimal=',' or decimal='.'."
        )
    pattern, swaps = _NUMBER[mark or "."], str.maketrans({".": "", ",": "."} if mark == "," else {",": ""})
    return np.array([float(text.translate(swaps)) if pattern.fullmatch(text) else np.nan for text in bare])


def look_like_dates(texts: Sequence[str]) -> bool:
    return sum(bool(_DATE.match(text)) for text in texts[:200]) > 0.8 * len(texts[:200])


def parse_dates(texts: Sequence[str], order: str | None, name: str) -> tuple[np.ndarray, str | None]:
    """Days since 1970, NaN where a cell is no date; and the order of day and month, where it mattered."""
    import pandas

    def days(cells: list[str], **options: Any) -> np.ndarray:
        with warnings.catch_warnings(action="ignore"):
            moments = pandas.to_datetime(cells, errors="coerce", utc=True, **options)
        return np.array((moments - pandas.Timestamp(0, tz="UTC")) / pandas.Timedelta(days=1), float)

    parsed = days(list(texts), format="ISO8601")
    rest = [texts[place] for place in np.flatnonzero(np.isnan(parsed)).tolist()]
    pairs = [(int(m[1]), int(m[3]), m[2], text) for text in rest if (m := re.match(r"(\d\d?)([-/.])(\d\d?)\2", text))]
    shown = {"dmy" for day, _, mark, _ in pairs if day > 12 or mark == "."} | {
        "mdy" for _, day, _, _ in pairs if day > 12
    }
    order = shown.pop() if len(shown) == 1 else order
    if order is None and (unclear := next((text for first, second, _, text in pairs if first != second), None)):
        advice = "Say which with dates='dmy' or dates='mdy'."
        raise InputError(f"In column {name!r}, {unclear} may have the day or the month first. {advice}")
    parsed[np.isnan(parsed)] = days(rest, format="mixed", dayfirst=order == "dmy" and bool(pairs))
    return parsed, order
