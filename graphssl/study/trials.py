"""Which labels each run of a comparison is shown."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from graphssl.errors import InputError, check_choice, check_count, check_number

NOISE_KINDS = ("uniform", "pair")


class Trial(NamedTuple):
    labels: int  # how many rows are labelled
    noise: float
    repeat: int
    codes: np.ndarray  # the classes shown, and -1 elsewhere


def draw_splits(truth: np.ndarray, per_class: int, repeats: int, seed: int) -> list[np.ndarray]:
    """`per_class` rows of each class, or half of a class that is too small. Larger budgets extend smaller ones."""
    check_count("labels_per_class", per_class)
    check_count("repeats", repeats)
    members = [np.flatnonzero(truth == code) for code in range(truth.max() + 1)]
    generators = (np.random.default_rng([seed, repeat]) for repeat in range(repeats))
    return [
        np.concatenate([rng.permutation(rows)[: min(per_class, max(1, len(rows) // 2))] for rows in members])
        for rng in generators
    ]


def check_splits(splits: Sequence[Any], truth: np.ndarray) -> list[np.ndarray]:
    checked = []
    for number, split in enumerate(splits):
        rows = np.asarray(split)
        rows = np.flatnonzero(rows) if rows.dtype == bool and rows.shape == truth.shape else rows
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or not ((rows >= 0) & (rows < len(truth))).all():
            raise InputError(f"Split {number} must list labelled rows by number, from 0 to {len(truth) - 1}.")
        if (truth[rows] < 0).any() or len(np.unique(truth[rows])) < 2:
            raise InputError(f"Split {number} must hold two classes or more, and only rows whose class is known.")
        checked.append(np.unique(rows))
    return checked


def make_trials(
    truth: np.ndarray, splits: list[np.ndarray], noises: Sequence[float], kind: str, seed: int
) -> Iterator[Trial]:
    """Noise moves a share of the labels to another class: any ("uniform"), or always the next one ("pair")."""
    check_choice("noise_kind", kind, NOISE_KINDS)
    for noise in noises:
        check_number("noise", noise, 0, 1, "[)")
    classes, seen = truth.max() + 1, dict.fromkeys(map(len, splits), 0)
    for rows in splits:
        if len(rows) == (truth >= 0).sum():
            raise InputError("A split labels every row, which leaves none to score.")
        repeat = seen[len(rows)]
        seen[len(rows)] += 1
        for noise in noises:
            rng, codes = np.random.default_rng([seed, repeat, 1]), np.full(len(truth), -1, np.int32)
            codes[rows] = truth[rows]
            flipped = rng.permutation(rows)[: round(noise * len(rows))]
            shifts = rng.integers(1, classes, len(flipped)) if kind == "uniform" else 1
            codes[flipped] = (codes[flipped] + shifts) % classes
            yield Trial(len(rows), float(noise), repeat, codes)
