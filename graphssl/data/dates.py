"""Dates as people and spreadsheets write them, as days since 1970."""

import re
import warnings
from collections.abc import Sequence

import numpy as np

from graphssl.errors import InputError

# Two-digit years fall in the hundred years from this one, where nothing shows otherwise.
USUAL_FIRST_YEAR = 1950
# A column's two-digit years are taken to wrap around at their widest gap, if it is at least this many years.
CLEAR_GAP = 10

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d\d|\d{4})"
    rf"|\d\d?[- ]{_MONTH}[- ](\d\d|\d{{4}})|{_MONTH} \d\d?,? \d{{4}})($|[ ,T]+\d)",
    re.I,
)
_DAY_AND_MONTH = re.compile(r"(\d\d?)([-/.])(\d\d?)\2")
_SHORT_YEAR = re.compile(rf"^(\d\d?[-/. ](?:\d\d?|{_MONTH})[-/. ])(\d\d)\b", re.I)


def is_date(text: str) -> bool:
    return bool(_DATE.match(text))


def date_order(texts: Sequence[str]) -> str | None:
    """ "dmy" or "mdy" where the dates show which comes first; dates with points have the day first."""
    orders = set()
    for match in filter(None, map(_DAY_AND_MONTH.match, texts)):
        if int(match[1]) > 12 or match[2] == ".":
            orders.add("dmy")
        if int(match[3]) > 12:
            orders.add("mdy")
    return orders.pop() if len(orders) == 1 else None


def first_year(texts: Sequence[str], name: str) -> int:
    """The start of the hundred years in which the column's two-digit years fall, and those of new rows."""
    years = np.unique([int(match[2]) for match in map(_SHORT_YEAR.match, texts) if match])
    full_years = [int(match[0]) for text in texts if (match := re.search(r"\d{4}", text))]
    if full_years:
        return (min(full_years) + max(full_years)) // 2 - 50
    if not len(years):
        return USUAL_FIRST_YEAR
    gaps = np.diff(years, append=years[0] + 100)
    if gaps.max() < CLEAR_GAP:
        cell = next(text for text in texts if _SHORT_YEAR.match(text))
        raise InputError(f"In column {name!r}, the century of {cell!r} is unclear. Write the years in full.")
    latest = _full_year(int(years[gaps.argmax()]), USUAL_FIRST_YEAR)
    return latest + int(gaps.max()) // 2 - 99


def _full_year(short: int, first: int) -> int:
    return first + (short - first) % 100


def parse_dates(texts: Sequence[str], order: str | None, name: str, first: int = USUAL_FIRST_YEAR) -> np.ndarray:
    """Days since 1970, with NaN for a text that is no date.

    Args:
        texts: Tidy cells.
        order: "dmy" or "mdy", for cells such as 01/02/2024 where the other cells do not show it.
        name: The column, for messages.
        first: The first of the hundred years in which two-digit years fall.
    """
    texts = [_SHORT_YEAR.sub(lambda match: f"{match[1]}{_full_year(int(match[2]), first)}", text) for text in texts]
    days = _to_days(texts, "ISO8601")
    places = [place for place in np.flatnonzero(np.isnan(days)).tolist() if is_date(texts[place])]
    others = [texts[place] for place in places]
    order = date_order(others) or order
    pairs = [match for match in map(_DAY_AND_MONTH.match, others) if match]
    for match in pairs:
        if order is None and int(match[1]) != int(match[3]):
            raise InputError(
                f"In column {name!r}, {match.string} may have the day or the month first. "
                "Say which with dates='dmy' or dates='mdy'."
            )
    days[places] = _to_days(others, "mixed", is_day_first=order == "dmy" and bool(pairs))
    return days


def _to_days(texts: list[str], form: str, is_day_first: bool = False) -> np.ndarray:
    import pandas

    with warnings.catch_warnings(action="ignore"):
        moments = pandas.to_datetime(texts, errors="coerce", utc=True, format=form, dayfirst=is_day_first)
    return np.array((moments - pandas.Timestamp(0, tz="UTC")) / pandas.Timedelta(days=1), float)
