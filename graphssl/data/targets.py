"""Targets other than one class per row: soft labels, several tags, and numbers; also weights and class shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from graphssl.data.labels import AUTO, Labels, encode_labels, is_missing
from graphssl.errors import InputError, check_choice, name_some

CLASSES, MULTILABEL, REGRESSION = "classification", "multilabel", "regression"


@dataclass
class Values:
    """Numbers or 0/1 tags on some rows."""

    task: str
    rows: np.ndarray
    values: np.ndarray  # (l, m)
    is_flat: bool  # whether y was 1-D


def encode_targets(y: Any, count: int, unlabeled: Any, task: str) -> Labels | Values:
    """A 2-D y holds soft labels if its rows sum to 1, and tags if it is 0/1. Regression must be asked for."""
    check_choice("task", task, (AUTO, CLASSES, MULTILABEL, REGRESSION))
    try:
        is_wide = np.ndim(y[:1] if isinstance(y, list | tuple) else y) == 2 and np.shape(y)[1] > 1
    except ValueError:
        raise InputError("The rows of y differ in length. Fill an unlabelled row with NaN.") from None
    if task in (AUTO, CLASSES) and not is_wide:
        return encode_labels(y, count, unlabeled)
    rows, values = _known_rows(y, count, unlabeled, task)
    if task in (AUTO, CLASSES) and values.min() >= 0 and np.allclose(values.sum(axis=1), 1, atol=1e-3):
        codes = np.full(count, -1, np.int32)
        codes[rows] = values.argmax(axis=1)
        return Labels(np.arange(values.shape[1]), codes, -1, values / values.sum(axis=1, keepdims=True))
    if task == REGRESSION or (task != CLASSES and np.isin(values, (0, 1)).all()):
        return Values(MULTILABEL if task == AUTO else task, rows, values, np.ndim(y) == 1)
    raise InputError(
        "A labelled row of y must hold probabilities that sum to 1 (soft labels) or 0s and 1s (task='multilabel'). "
        "For other numbers, pass task='regression'."
    )


def _known_rows(y: Any, count: int, unlabeled: Any, task: str) -> tuple[np.ndarray, np.ndarray]:
    table = np.ma.filled(y.astype(float), np.nan) if np.ma.isMaskedArray(y) else np.asarray(y)
    try:
        if table.dtype.kind not in "biuf":
            table = np.where(np.vectorize(is_missing, [bool])(table), np.nan, table.astype(object))
        table = table.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"For this task y must hold numbers, with NaN where they are unknown: {error}.") from None
    if table.ndim not in (1, 2) or len(table) != count:
        raise InputError(f"y must have one entry for each of the {count:,} rows, but its shape is {table.shape}.")
    table = table.reshape(count, -1)
    missing = np.isnan(table)
    if unlabeled != AUTO and not is_missing(unlabeled):
        missing |= table == float(unlabeled)
    elif task != REGRESSION:  # in regression, -1 is a number like any other
        missing |= (table == -1).all(axis=1, keepdims=True)
    partial = np.flatnonzero(missing.any(axis=1) != missing.all(axis=1))
    if len(partial):
        raise InputError(
            f"Some rows of y are only partly filled in: {name_some(partial)}. Give all their values or none."
        )
    rows = np.flatnonzero(~missing[:, 0])
    if not len(rows) or np.isinf(table[rows]).any():
        raise InputError("y must hold finite values on at least one row.")
    return rows, table[rows]


def check_label_weights(weights: Any, count: int, rows: np.ndarray) -> np.ndarray | None:
    """The labelled rows' weights, from one per row or one per labelled row."""
    if weights is None:
        return None
    weights = np.asarray(weights)
    if weights.shape not in ((count,), rows.shape) or weights.dtype.kind not in "biuf":
        raise InputError(f"label_weights needs a number for each of the {count:,} rows; its shape is {weights.shape}.")
    weights = (weights[rows] if len(weights) == count else weights).astype(float)
    if not (np.isfinite(weights) & (weights > 0)).all():
        raise InputError("label_weights must be positive and finite on labelled rows. To drop a label, blank it.")
    return weights


def check_trusted(trusted: Any, count: int) -> np.ndarray | None:
    """A mask, from a mask or from row numbers."""
    if trusted is None:
        return None
    rows = np.asarray(trusted)
    if rows.dtype == bool and rows.shape == (count,):
        return rows
    is_numbers = rows.ndim == 1 and (
        not rows.size or (rows.dtype.kind in "iu" and rows.min() >= 0 and rows.max() < count)
    )
    if not is_numbers or len(np.unique(rows)) < len(rows):
        raise InputError(f"trusted must be distinct row numbers, or {count:,} booleans.")
    return np.isin(np.arange(count), rows)


def check_class_prior(prior: Any, labels: Labels) -> np.ndarray | None:
    """Shares in the order of the classes, from "uniform", "labels", a mapping or a list."""
    if prior is None:
        return None
    if isinstance(prior, str):
        check_choice("class_prior", prior, ("uniform", "labels"))
        prior = np.ones(len(labels.classes)) if prior == "uniform" else labels.one_hot().sum(axis=0)
    elif hasattr(prior, "keys"):
        by_name: Mapping[str, Any] = {_name(key): share for key, share in dict(prior).items()}
        names = list(map(_name, labels.classes.tolist()))
        if set(by_name) != set(names):
            raise InputError(
                f"class_prior must name each class and no other. Check: {name_some(set(by_name) ^ set(names))}."
            )
        prior = [by_name[name] for name in names]
    shares = np.asarray(prior)
    if (
        shares.shape != labels.classes.shape
        or shares.dtype.kind not in "iuf"
        or not (np.isfinite(shares) & (shares > 0)).all()
    ):
        raise InputError(
            f"class_prior needs a positive share for each of the {len(labels.classes)} classes, in sorted order."
        )
    return np.asarray(shares / shares.sum())


def _name(label: Any) -> str:
    return str(label).removesuffix(".0")
