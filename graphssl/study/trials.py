"""Which labels each run of a comparison is shown. `truth` is (n,) class codes, with -1 where the class is unknown."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

from graphssl.errors import InputError, check_choice, check_count, check_number

NOISE_KINDS = ("uniform", "pair")


class Trial(NamedTuple):
    """One split at one level of noise."""

    labels: int  # how many rows are labelled
    noise: float
    repeat: int  # among the splits with as many labels
    codes: np.ndarray  # (n,) the classes shown, and -1 elsewhere


def draw_splits(truth: np.ndarray, per_class: int, repeats: int, seed: int) -> list[np.ndarray]:
    """`per_class` rows of each class, or half of a class that is too small. Larger budgets extend smaller ones."""
    check_count("labels_per_class", per_class)
    check_count("repeats", repeats)
    classes = [np.flatnonzero(truth == code) for code in range(truth.max() + 1)]
    splits = []
    for repeat in range(repeats):
        rng = np.random.default_rng([seed, repeat])
        drawn = [rng.permutation(rows)[: min(per_class, max(1, len(rows) // 2))] for rows in classes]
        splits.append(np.concatenate(drawn))
    return splits


def check_splits(splits: Iterable[npt.ArrayLike], truth: np.ndarray) -> list[np.ndarray]:
    """Each split, whether row numbers or a mask, as sorted row numbers."""
    checked = []
    for number, split in enumerate(splits):
        rows = np.asarray(split)
        if rows.dtype == bool and rows.shape == truth.shape:
            rows = np.flatnonzero(rows)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or not ((rows >= 0) & (rows < len(truth))).all():
            raise InputError(f"Split {number} must list labelled rows by number, from 0 to {len(truth) - 1}.")
        if (truth[rows] < 0).any() or len(np.unique(truth[rows])) < 2:
            raise InputError(f"Split {number} must hold two classes or more, and only rows whose class is known.")
        rows = np.unique(rows)
        if len(rows) == (truth >= 0).sum():
            raise InputError("A split labels every row, which leaves none to score.")
        checked.append(rows)
    if not checked:
        raise InputError("splits must list at least one split.")
    return checked


def make_trials(
    truth: np.ndarray, splits: list[np.ndarray], noises: Sequence[float], kind: str, seed: int
) -> Iterator[Trial]:
    """Noise moves a share of the labels to another class: any ("uniform"), or always the next one ("pair")."""
    check_choice("noise_kind", kind, NOISE_KINDS)
    for noise in noises:
        check_number("noise", noise, 0, 1, "[)")
    n_classes = truth.max() + 1
    splits_of_size: Counter[int] = Counter()
    for rows in splits:
        repeat = splits_of_size[len(rows)]
        splits_of_size[len(rows)] += 1
        for noise in noises:
            rng = np.random.default_rng([seed, repeat, 1])  # afresh, so that more noise extends less
            flipped = rng.permutation(rows)[: round(noise * len(rows))]
            shifts = rng.integers(1, n_classes, len(flipped)) if kind == "uniform" else 1
            codes = np.full(len(truth), -1, np.int32)
            codes[rows] = truth[rows]
            codes[flipped] = (codes[flipped] + shifts) % n_classes
            yield Trial(len(rows), float(noise), repeat, codes)
