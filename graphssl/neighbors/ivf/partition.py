"""Splits rows into compact cells of similar size, in time close to linear."""

import numpy as np

from graphssl.neighbors.ivf.scanner import Cells, Scanner
from graphssl.runtime.tensors import to_host
from graphssl.runtime.threads import run_tasks, spans

BRANCHES = 32
SAMPLE_PER_BRANCH = 24
SAMPLE_ROUNDS = 3
REFINE_ROUNDS = 2
REFINE_CHOICES = 64


def partition(scanner: Scanner, size: int, rng: np.random.Generator) -> Cells:
    """Recursive k-means on samples, then Lloyd's rounds in which a row only considers cells near its own."""
    count = len(scanner.rows)
    members, starts = _split_down(
        scanner, np.arange(count, dtype=np.int32), np.array([0, count]), size, 1.5 * size, rng
    )
    for _ in range(REFINE_ROUNDS):
        centres = scanner.means(members, starts)
        nearest = scanner.nearest_centres(members, starts, centres, nearby_cells(centres, centres, REFINE_CHOICES), 1)
        members, starts, _ = grouped(members, to_host(nearest)[:, 0])
    members, starts = _split_down(scanner, members, starts, size, 4 * size, rng)
    return Cells(members, starts, scanner.means(members, starts))


def centre_ranks(points: np.ndarray, centres: np.ndarray, norms: np.ndarray) -> np.ndarray:
    """Squared distances from points to all centres, less a constant per point."""
    ranks = (-2 * points) @ centres.T
    ranks += norms
    return np.asarray(ranks)


def nearby_cells(points: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    """Each point's `count` nearest centres, nearest first. In float64, tight groups far apart keep their detail."""
    centres = centres.astype(float)
    norms = np.vecdot(centres, centres)

    def nearest(block: slice) -> np.ndarray:
        own = points[block].astype(float)
        ranks = (centre_ranks(own, centres, norms) + np.vecdot(own, own)[:, None]).astype(np.float32)
        best = np.argpartition(ranks, min(count, len(centres)) - 1)[:, :count]
        return np.take_along_axis(best, np.take_along_axis(ranks, best, 1).argsort(), 1).astype(np.int32)

    return np.concatenate(run_tasks(nearest, spans(len(points), 128)))


def grouped(members: np.ndarray, assigned: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The members sorted by what they are assigned to, where each non-empty group starts, and which those are."""
    counts = np.bincount(assigned)
    order = np.argsort(assigned.astype(np.min_scalar_type(len(counts))), kind="stable")  # radix sort
    return members[order], np.append(0, np.cumsum(counts[counts > 0])), np.flatnonzero(counts)


def _split_down(
    scanner: Scanner, members: np.ndarray, starts: np.ndarray, size: int, limit: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    while (is_large := np.diff(starts) > limit).any():
        inside, bounds = np.repeat(is_large, np.diff(starts)), np.append(0, np.cumsum(np.diff(starts)[is_large]))
        members[inside], cuts = _split(scanner, members[inside], bounds, size, rng)
        starts = np.union1d(starts, np.flatnonzero(inside)[cuts[:-1]])
    return members, starts


def _split(
    scanner: Scanner, members: np.ndarray, starts: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """One level of the recursion, for all its groups at once."""
    sizes = np.diff(starts)
    wanted = np.maximum(2, np.rint(sizes / size))
    branches = np.rint(wanted ** (1 / np.ceil(np.log(wanted / 1.5) / np.log(BRANCHES)))).astype(int)
    slots = np.arange(branches.max())
    choices = np.where(slots < branches[:, None], (np.cumsum(branches) - branches)[:, None] + slots, -1).astype(
        np.int32
    )
    sample, sample_starts = _draw(members, starts, np.minimum(sizes, branches * SAMPLE_PER_BRANCH), rng)
    centres = scanner.fetch(_draw(sample, sample_starts, branches, rng)[0])
    for _ in range(SAMPLE_ROUNDS):
        nearest = scanner.nearest_centres(sample, sample_starts, centres, choices, 1)
        *groups, used = grouped(sample, to_host(nearest)[:, 0])
        centres[used] = scanner.means(*groups)
    assigned = to_host(scanner.nearest_centres(members, starts, centres, choices, 1))[:, 0]
    largest = np.append(np.bincount(assigned, minlength=len(centres)), 0)[choices].max(axis=1)
    for group in np.flatnonzero(largest > 0.9 * sizes):
        # Copies or far outliers defeat k-means; halving by distance from one row always makes progress.
        own, pivot = members[starts[group] : starts[group + 1]], scanner.fetch(sample[sample_starts[[group]]])
        gaps = np.concatenate(
            [np.square(scanner.fetch(own[part]) - pivot).sum(axis=1) for part in spans(len(own), 4096)]
        )
        assigned[starts[group] + np.argsort(gaps, kind="stable")] = choices[group, 2 * np.arange(len(own)) // len(own)]
    return grouped(members, assigned)[:2]


def _draw(
    members: np.ndarray, starts: np.ndarray, counts: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`counts[g]` members of each group, one from each of that many equal stretches of it."""
    groups, bounds = np.repeat(np.arange(len(counts)), counts), np.append(0, np.cumsum(counts))
    stretches = np.arange(len(groups)) - bounds[groups]
    low, high = ((stretches + end) * np.diff(starts)[groups] // counts[groups] for end in (0, 1))
    return members[starts[groups] + rng.integers(low, high)], bounds
