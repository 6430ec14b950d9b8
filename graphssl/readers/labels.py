"""Labels from a second file, and the tidying that typed labels need."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.data.cells import tidy
from graphssl.data.labels import is_missing
from graphssl.errors import InputError, name_some
from graphssl.readers.arrays import load_npy
from graphssl.readers.dataset import Dataset, Request, cells_of
from graphssl.readers.delimited import DELIMITERS, open_text
from graphssl.readers.tables import ID_NAMES, LABEL_NAMES, find_column, read_frame

SOFT_MARKERS = (-1, '-1.0', 'NA', '?')
TYPO_LIKENESS = 0.8
TYPO_CLASSES = 2000


def attach_labels(data: Dataset, path: Path, form: str, request: Request) -> None:
    """Join a table by id, or take a file without ids by position. Its labels add to any that the input has."""
    if form not in ("npy", "csv", "parquet", "xlsx"):
        raise InputError(f"--labels takes an .npy, a table, or a text file with a label per line, not {path}.")
    labels = load_npy(path) if form == "npy" else _one_per_line(path, request, len(data)) if form == "csv" else None
    if labels is None:
        label_names, id_names = (
            [request.label, "label"] if request.label else LABEL_NAMES,
            [*filter(None, [request.id]), *ID_NAMES, "node", "row"],
        )
        frame = read_frame(path, form, request, [*label_names, *id_names])
        label, id_ = find_column(frame, label_names, False), find_column(frame, id_names, False)
        if "reason" in frame.columns and "label" in frame.columns and any(frame["label"]):
            label = "label"  # a batch from `suggest`, which may carry the input's own label column too
        others = [name for name in frame.columns if name not in (label, id_)]
        if label is None and len(others) == 1:
            label = others.pop()
        if label is None or (id_ is None and others):
            raise InputError(
                f"Name the columns of {path} with --label and --id. It has: {name_some(frame.columns, 20)}."
            )
        labels = (
            cells_of(frame[label]) if id_ is None else _joined(data, cells_of(frame[id_]), cells_of(frame[label]), path)
        )
    if labels.shape[:1] != (len(data),):
        raise InputError(
            f"{path} has {labels[..., None].shape[0]:,} labels and no ids to join by, but there are {len(data):,} rows."
        )
    data.y = labels if data.y is None or labels.ndim > 1 else _merged(data, labels)


def _one_per_line(path: Path, request: Request, count: int) -> np.ndarray | None:
    """A file of one column, in which an empty line is an unlabelled row; None if it has more columns."""
    with open_text(path, request.encoding) as stream:
        lines = stream.read().removesuffix("\n").split("\n")
    if any(mark in re.sub(r'"[^"]*"', "", line) for line in lines[:50] for mark in DELIMITERS):
        return None
    cells = [line.strip().strip('"') for line in lines]
    has_header = cells[0].casefold() in (*LABEL_NAMES, (request.label or "label").casefold())
    if not has_header and len(cells) == count + 1:
        if cells[0] and not cells[-1] and cells.count(cells[0]) == 1:
            raise InputError(f"{path} has a line too many. If {cells[0]!r} is a header, say so with --label.")
        has_header = bool(cells[-1]) and cells.count(cells[0]) == 1
    cells = cells[has_header:]
    return np.array(cells if any(cells[count:]) else cells[:count], object)


def _text(value: Any) -> str:
    return "" if is_missing(value) else str(value).strip()


def _joined(data: Dataset, ids: np.ndarray, labels: np.ndarray, path: Path) -> np.ndarray:
    own = list(map(_text, range(len(data)) if data.ids is None else data.ids.tolist()))
    rows = {name: row for row, name in enumerate(own)}
    if len(rows) < len(own):
        repeated = [name for name, count in Counter(own).items() if count > 1]
        raise InputError(f"The input's ids repeat ({name_some(repeated)}), so labels cannot be joined by them.")
    joined, unknown = np.full(len(data), None, object), []
    for name, label in zip(map(_text, ids.tolist()), labels.tolist(), strict=True):
        if not _text(label):
            continue
        if name not in rows:
            unknown.append(name)
        elif joined[rows[name]] is not None and _text(joined[rows[name]]) != _text(label):
            raise InputError(f"{path} gives id {name} two labels: {joined[rows[name]]!r} and {label!r}.")
        else:
            joined[rows[name]] = label
    if unknown:
        hint = (
            "which has no ids, so its rows are numbered from 0"
            if data.ids is None
            else f"whose ids look like {own[0]!r}"
        )
        raise InputError(f"{path} has ids that are not in the input, {hint}: {name_some(unknown)}.")
    return joined


def _merged(data: Dataset, labels: np.ndarray) -> np.ndarray:
    """The second file's labels over the input's own, both as text; a mark such as -1 stays unlabelled."""
    own, new = (
        np.array([re.sub(r"(?<=\d)\.0$", "", _text(cell)) for cell in y.tolist()], object) for y in (data.y, labels)
    )
    for y in (own, new):
        y[np.isin(y, [str(mark) for mark in SOFT_MARKERS]) & (y != "").all()] = ""
    if replaced := int(((own != "") & (new != "") & (own != new)).sum()):
        data.remarks.append(f"The second file replaced {replaced:,} of the input's own labels.")
    return np.where(new != "", new, own)


def clean_labels(y: np.ndarray, case: str | None, remarks: list[str]) -> np.ndarray:
    """Drop stray spaces, settle spellings that differ only in letter case, and point out likely typos."""
    if y.ndim != 1 or y.dtype.kind not in "OU":
        return y
    y = y.astype(object, copy=False)
    rows = np.flatnonzero(np.not_equal(y, None))  # type: ignore[call-overload]
    typed = Counter(y[rows].tolist())
    spellings: dict[str, list[str]] = {}
    for label, _ in typed.most_common():
        if isinstance(label, str) and not is_missing(label):
            # "3" and "3.0" are one class, as are labels that differ only in their spaces.
            key = re.sub(r"^(-?\d+)[.,]0+$", r"\1", tidy(label))
            spellings.setdefault(key if case == "keep" else key.casefold(), []).append(label)
    groups = [list(dict.fromkeys(tidy(label) for label in group)) for group in spellings.values()]
    clashes = [" and ".join(map(repr, group)) for group in groups if len({*map(str.casefold, group)}) < len(group)]
    if clashes and case is None:
        advice = "Say --label-case merge, or --label-case keep."
        raise InputError(f"Some labels differ only in letter case: {name_some(clashes)}. {advice}")
    usual = {label: group[0].strip() for group in spellings.values() for label in group}
    if any(label != spelling for label, spelling in usual.items()):
        y = y.copy()
        y[rows] = [usual.get(cell, cell) for cell in y[rows]]
    if len(spellings) <= TYPO_CLASSES:
        remarks.extend(_typos({group[0].strip(): sum(map(typed.__getitem__, group)) for group in spellings.values()}))
    return y


def _typos(counts: dict[str, int]) -> Iterator[str]:
    """A rare label that is spelt nearly like a commoner one, and not merely numbered differently."""
    digits = {label: re.sub(r"\D", "", label) for label in counts}
    for label, count in counts.items():
        rivals = [
            other for other in counts if count <= 2 and counts[other] >= 2 * count and digits[other] == digits[label]
        ]
        for like in get_close_matches(label, rivals, 1, 0.66 if len(label) < 5 else TYPO_LIKENESS):
            if abs(len(like) - len(label)) < 3:
                yield f"Is the label {label!r} ({count}×) a typo for {like!r} ({counts[like]}×)? It stays a class."
