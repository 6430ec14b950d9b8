"""Tells classes from the marks for "unlabelled"."""

import re
from collections.abc import Sequence

import numpy as np

from graphssl.data.missing import ABSENCE_MARKS, FILLERS, SPREADSHEET_ERRORS, is_missing
from graphssl.errors import InputError

AUTO = "auto"
# As `unlabeled`: scikit-learn's rule, under which no text but a blank is a mark.
SCIKIT_LEARN = "<as in scikit-learn>"

MINUS_ONE = (-1, "-1", "-1.0")
_PLUS_ONE = (1, "1", "+1", "1.0")
# Words that labelling tools write on the rows that nobody has looked at. Each could be a class too.
_PLACEHOLDER = re.compile(
    r"[\W_]*(none|null|n/?a|missing|pending|tbd|to.?do|unk"
    r"|(un|no[tn]?.?)(known|label+(ed)?|assigned|annotated|classified|defined|set))[\W_]*",
    re.I,
)


def is_rule(unlabeled: object) -> bool:
    """Whether `unlabeled` leaves the marks to be found, rather than naming them."""
    return isinstance(unlabeled, str) and unlabeled in (AUTO, SCIKIT_LEARN)


def find_marks(values: Sequence[object], counts: np.ndarray, dtype: np.dtype, unlabeled: object) -> np.ndarray:
    """Which of y's distinct values mean "unlabelled".

    1. Nulls and blanks always do, and so do a spreadsheet's errors.
    2. Where there is no null or blank, -1 or one written mark such as NA does.
    3. Where there are both kinds, or where a word such as "unknown" covers most rows, the caller must say.

    Args:
        values: The distinct values.
        counts: The rows of each.
        dtype: y's type.
        unlabeled: AUTO, SCIKIT_LEARN, or the value or list of values that replaces rule 2.
    """
    values = [value.strip() if isinstance(value, str) else value for value in values]
    is_blank = np.array([is_missing(value) for value in values], bool)
    values = [None if blank else value for value, blank in zip(values, is_blank, strict=True)]
    is_mark = is_blank.copy()
    if unlabeled is not None and unlabeled is not SCIKIT_LEARN:
        is_mark |= np.array([value in SPREADSHEET_ERRORS for value in values], bool)
    present = {place: value for place, value in enumerate(values) if not is_mark[place]}
    if not is_rule(unlabeled):
        named = [mark for mark in (unlabeled if isinstance(unlabeled, list) else [unlabeled]) if not is_missing(mark)]
        is_mark[[place for place, value in present.items() if any(_equal(value, mark) for mark in named)]] = True
        return is_mark
    _refuse_wrapped_minus_one(values, dtype)
    words = ABSENCE_MARKS if unlabeled == AUTO else frozenset()
    candidates = [place for place, value in present.items() if value in MINUS_ONE or value in words]
    if len(candidates) == 1 and not is_blank.any():
        is_mark[candidates] = True
    elif candidates and not _are_signs(list(present.values())):
        raise _unclear(values[candidates[0]], "as well as other marks for a missing label")
    elif unlabeled == AUTO and not is_blank.any():
        for place, value in present.items():
            if isinstance(value, str) and is_placeholder(value) and counts[place] > counts.sum() / 2:
                raise _unclear(value, "on most rows, and no blank")
    return is_mark


def is_placeholder(text: str) -> bool:
    return text in FILLERS or bool(_PLACEHOLDER.fullmatch(text))


def check_signed_labels(y: np.ndarray, zero_is_usual: bool) -> None:
    """Refuse a file's labels of -1, 0 and 1 where 0 may be the mark, as it is by SVMlight's convention."""
    if y.dtype.kind not in "if" or y.ndim != 1:
        return
    values, counts = np.unique(y, return_counts=True)
    if values.tolist() != [-1, 0, 1]:
        return
    if counts[1] > len(y) / 2 or (zero_is_usual and counts[0] <= len(y) / 2):
        raise InputError("The labels are -1, 0 and 1. Say which means unlabelled: unlabeled=0 or unlabeled=-1.")


def _equal(value: object, mark: object) -> bool:
    return value == mark or str(value).removesuffix(".0") == str(mark).removesuffix(".0")


def _are_signs(values: list[object]) -> bool:
    """Whether the classes are -1 and +1."""
    return len(values) == 2 and any(v in MINUS_ONE for v in values) and any(v in _PLUS_ONE for v in values)


def _refuse_wrapped_minus_one(values: Sequence[object], dtype: np.dtype) -> None:
    if dtype.kind != "u":
        return
    largest = np.iinfo(dtype).max
    if largest in values and largest - 1 not in values:
        raise _unclear(largest, f"as {dtype}, which is what -1 becomes in that type")


def _unclear(value: object, circumstance: str) -> InputError:
    return InputError(
        f"y holds {value!r} {circumstance}, so it may or may not be a class. "
        f"Pass unlabeled={value!r} if it marks unlabelled rows, or unlabeled=None if it is a class."
    )
