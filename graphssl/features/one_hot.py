"""Finds the categories that a matrix holds written out, as neighbouring 0/1 columns with a single 1 in each row."""

import numpy as np

from graphssl.features.profile import Profile
from graphssl.features.steps import select_columns
from graphssl.runtime.rows import Matrix

MOST_COLUMNS = 2048  # of all such categories together; they are made dense, and more are better left sparse


def find_one_hot_runs(sample: Matrix, profile: Profile) -> list[np.ndarray]:
    """The columns of each category, with any between them that are constant in the sample.

    Give each row a random weight. A run of 0/1 columns has one 1 in every row just if the weights of its 1s add up to
    those of all the rows, but for a chance of about 2⁻³².
    """
    is_binary = profile.is_flag & (profile.lowest == 0) & (profile.highest == 1)
    binary = profile.columns[is_binary]
    if len(binary) < 2:
        return []
    weights = np.random.default_rng(0).integers(1, 2**32, sample.shape[0]).astype(float)
    sums = (weights @ (select_columns(sample, binary) != 0)).astype(np.int64)
    before = np.r_[0, np.cumsum(sums)]
    wanted = before[:-1] + int(weights.sum())
    stops = np.minimum(np.searchsorted(before, wanted), len(binary))
    places = np.flatnonzero(is_binary)
    runs = []
    free = 0
    for start in np.flatnonzero(before[stops] == wanted):
        last = stops[start] - 1
        are_neighbours = places[last] - places[start] == last - start
        if start >= free and are_neighbours:
            runs.append(np.arange(binary[start], binary[last] + 1))
            free = last + 1
    return runs if sum(map(len, runs)) <= MOST_COLUMNS else []
