"""Tells labels from the marks for "unlabelled", and turns classes into codes and back."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from graphssl.errors import InputError, name_some

AUTO = "auto"
# How missing values print when a column has been turned into text.
MISSING_TEXT = ("", "nan", "NaN", "<NA>")
# These mean "unlabelled" only where nothing else does.
SOFT_MARKERS = (-1, "-1", "-1.0", "NA", "N/A", "n/a", "#N/A", "NULL", "null", "?")
PLUS_ONE = (1, "1", "+1", "1.0")


@dataclass
class Labels:
    classes: np.ndarray  # sorted, in the caller's values
    codes: np.ndarray  # each row's place in `classes`, or -1
    marker: Any  # what the caller wrote for "unlabelled"
    soft: np.ndarray | None = None  # (l, c) probabilities, where the caller gave those

    @property
    def rows(self) -> np.ndarray:
        return np.flatnonzero(self.codes >= 0)

    def one_hot(self) -> np.ndarray:
        """The labelled rows' classes as an (l, c) indicator matrix, or their soft labels."""
        if self.soft is not None:
            return self.soft
        return (self.codes[self.rows, None] == np.arange(len(self.classes))).astype(float)

    def decode(self, codes: np.ndarray) -> np.ndarray:
        """Classes for codes, and the marker for -1."""
        if codes.min(initial=0) >= 0:
            return self.classes[codes]
        fits = (self.classes.dtype.kind in "iuf" and isinstance(self.marker, Real)) or (
            self.classes.dtype.kind == "U" and isinstance(self.marker, str)
        )
        return np.append(self.classes, np.array([self.marker], None if fits else object))[codes]


def as_column(y: Any, rows: int | None) -> np.ndarray:
    """One value per row, with no value coerced to another's type."""
    if y is None:
        raise InputError("y is missing: give one label per row, with None, NaN or -1 where it is unknown.")
    if isinstance(y, np.ma.MaskedArray):
        y = np.where(np.ma.getmaskarray(y), None, y.data.astype(object))  # type: ignore[call-overload]
    if type(y).__module__.startswith(("polars", "pyarrow")) and hasattr(y, "null_count"):
        y = y.to_pylist() if hasattr(y, "to_pylist") else y.to_list()
    is_nullable = hasattr(getattr(y, "dtype", None), "na_value")  # a pandas type that NumPy would make float
    column = np.array(y, object) if isinstance(y, list | tuple) or is_nullable else np.asarray(y)
    if column.ndim == 2 and column.shape[1] == 1:
        column = column[:, 0]
    if column.ndim != 1:
        raise InputError(f"y must hold one label per row, but its shape is {column.shape}.")
    if rows is not None and len(column) != rows:
        raise InputError(f"y has {len(column):,} entries but there are {rows:,} rows. Unlabelled rows need one too.")
    return column.astype(str) if column.dtype.kind == "S" else column


def encode_labels(y: Any, rows: int | None = None, unlabeled: Any = AUTO, min_classes: int = 2) -> Labels:
    """None, NaN, NA and blanks are unlabelled; so is -1 where none of those appears, or else `unlabeled`."""
    column = as_column(y, rows)
    values, inverse = _distinct(column)
    is_marker = _find_markers(values, column.dtype, unlabeled)
    kept = np.flatnonzero(~is_marker)
    classes = _as_classes([values[i] for i in kept], column.dtype)
    order = np.argsort(classes, kind="stable")
    codes = np.full(len(values), -1, np.int32)
    codes[kept[order]] = np.arange(len(kept))
    markers = [value for value, marks in zip(values, is_marker, strict=True) if marks]
    labels = Labels(classes[order], codes[inverse], markers[0] if markers else None)
    _check_classes(labels, min_classes)
    return labels


def is_missing(value: Any) -> bool:
    if isinstance(value, str):
        return value.strip() in MISSING_TEXT
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _distinct(column: np.ndarray) -> tuple[list[Any], np.ndarray]:
    if column.dtype != object:
        values = np.unique(column)
        return values.tolist(), np.searchsorted(values, column)
    places: dict[Any, int] = {}
    try:
        # Each NaN object is its own key, so they are folded into one first.
        keys = [np.nan if isinstance(value, float) and value != value else value for value in column]
        inverse = np.array([places.setdefault(key, len(places)) for key in keys], np.intp)
    except TypeError as error:
        raise InputError(f"Each label must be a single number or text: {error}.") from None
    return list(places), inverse


def _find_markers(values: list[Any], dtype: np.dtype, unlabeled: Any) -> np.ndarray:
    missing = np.array([is_missing(value) for value in values], bool)
    present = {
        i: value.strip() if isinstance(value, str) else value for i, value in enumerate(values) if not missing[i]
    }
    if not (isinstance(unlabeled, str) and unlabeled == AUTO):
        if not is_missing(unlabeled):
            missing[[i for i, value in present.items() if value == unlabeled or str(value) == str(unlabeled)]] = True
        return missing
    if dtype.kind == "u" and (top := np.iinfo(dtype).max) in values and top - 1 not in values:
        raise InputError(
            f"y is {dtype} and holds {top}, which is what -1 becomes in that type. "
            f"Pass unlabeled={top} if it marks unlabelled rows, or unlabeled=None if it is a class."
        )
    soft = [i for i, value in present.items() if value in SOFT_MARKERS]
    if not missing.any() and len(soft) <= 1:
        missing[soft] = True
    elif soft and not (
        len(present) == 2 and present[soft[0]] in SOFT_MARKERS[:3] and any(v in PLUS_ONE for v in present.values())
    ):
        value = values[soft[0]]
        raise InputError(
            f"y holds both {value!r} and other marks for a missing label, so {value!r} may or may not be a class. "
            f"Pass unlabeled={value!r} if it marks unlabelled rows, or unlabeled=None if it is a class."
        )
    return missing


def _as_classes(values: list[Any], dtype: np.dtype) -> np.ndarray:
    if dtype.kind != "O":
        return np.array(values, dtype)
    is_text = [isinstance(value, str) for value in values]
    if any(is_text) and not all(is_text):
        examples = values[is_text.index(True)], values[is_text.index(False)]
        raise InputError(f"y mixes text and other labels, such as {examples[0]!r} and {examples[1]!r}. Use one kind.")
    classes = np.array(values, object if any(is_text) else None)
    if classes.ndim != 1:
        raise InputError(f"Each label must be a single number or text, not {values[0]!r}.")
    return classes


def _check_classes(labels: Labels, min_classes: int) -> None:
    classes, count = labels.classes, len(labels.rows)
    if not count and min_classes:
        raise InputError(f"No row is labelled: every entry of y is the unlabelled mark {labels.marker!r}.")
    if len(classes) < min_classes:
        cause = "Label at least one row of each class."
        if not is_missing(labels.marker) and labels.marker in SOFT_MARKERS:
            cause += (
                f" {labels.marker!r} was read as unlabelled; if it is a class, mark unlabelled rows with None or NaN."
            )
        raise InputError(f"y has only one class, {classes.tolist()[0]!r}, and two are needed. {cause}")
    if classes.dtype.kind == "c" or (classes.dtype.kind == "f" and np.isinf(classes).any()):
        raise InputError(f"Labels must be text or finite real numbers; y holds {name_some(classes[::-1])}.")
    if classes.dtype.kind == "f":
        check_not_continuous(classes, count)


def check_not_continuous(classes: np.ndarray, count: int) -> None:
    if (classes % 1).any() and len(classes) > min(max(5, count / 2), 50):
        raise InputError(
            f"The labels look continuous, not like classes: {count:,} of them take {len(classes):,} values "
            f"({name_some(classes)}). Use task='regression', or give the classes names."
        )
