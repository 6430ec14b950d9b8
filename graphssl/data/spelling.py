"""The tidying that labels need when people have typed them into a file."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches

import numpy as np

from graphssl.data.label_lists import as_lists
from graphssl.data.missing import is_missing
from graphssl.data.text import object_array, tidy
from graphssl.errors import InputError, name_some

MOST_CLASSES = 2000  # the search for typos compares every pair
RARE = 2  # rows; a typo is seldom repeated more often
# difflib's likeness after one slip in five letters, and in three.
LIKENESS = 0.8
SHORT_LIKENESS = 0.66


def settle_spellings(cells: np.ndarray, case: str | None) -> tuple[np.ndarray, list[str]]:
    """The labels with each class in its commonest spelling, and remarks on likely typos.

    Spellings are one class if they differ only in spaces or a final full stop, or as 3 and 3.0 do.
    `case` is "merge" or "keep" for
    those that differ only in letter case, which are otherwise refused.
    """
    if cells.ndim != 1 or cells.dtype.kind not in "OU" or as_lists(cells) is not None:
        return cells, []
    typed = Counter(cells.tolist())
    groups: dict[str, list[str]] = {}
    for label, _ in typed.most_common():
        if isinstance(label, str) and not is_missing(label):
            key = re.sub(r"^(-?\d+)[.,]0+$", r"\1", tidy(label)).removesuffix(".")
            groups.setdefault(key if case == "keep" else key.casefold(), []).append(label)
    if case is None:
        _refuse_case_clashes(list(groups.values()))
    usual = {label: group[0].strip() for group in groups.values() for label in group}
    if any(label != spelling for label, spelling in usual.items()):
        cells = object_array([usual.get(cell, cell) for cell in cells.tolist()])
    counts = {group[0].strip(): sum(typed[label] for label in group) for group in groups.values()}
    return cells.astype(object, copy=False), list(_typos(counts)) if len(counts) <= MOST_CLASSES else []


def _refuse_case_clashes(groups: list[list[str]]) -> None:
    clashes = []
    for group in groups:
        spellings = list(dict.fromkeys(map(tidy, group)))
        if len({spelling.casefold() for spelling in spellings}) < len(spellings):
            clashes.append(" and ".join(map(repr, spellings)))
    if clashes:
        raise InputError(
            f"Some labels differ only in letter case: {name_some(clashes)}. "
            "Say --label-case merge, or --label-case keep."
        )


def _typos(counts: dict[str, int]) -> Iterator[str]:
    """A rare label that is spelt nearly like a commoner one, and not merely numbered differently."""
    digits = {label: re.sub(r"\D", "", label) for label in counts}
    for label, count in counts.items():
        if count > RARE:
            continue
        rivals = [other for other in counts if counts[other] >= 2 * count and digits[other] == digits[label]]
        for like in get_close_matches(label, rivals, 1, SHORT_LIKENESS if len(label) < 5 else LIKENESS):
            if abs(len(like) - len(label)) < 3:
                yield f"Is the label {label!r} ({count}×) a typo for {like!r} ({counts[like]}×)? It stays a class."
