"""The `Scanner` for a GPU: batches of half-precision products, then exact distances.

Nothing is quantised in advance. Each product takes both sides relative to the mean of its targets, as unit vectors u
with lengths a, which half precision holds without overflow:

    ‖q - x‖² ≈ a_q² + a_x (a_x - 2 a_q (u_q · u_x)).
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch

from graphssl.neighbors.ivf.scanner import FIRST_PROBES, InvertedLists
from graphssl.neighbors.shortlist import EMPTY
from graphssl.runtime.progress import report_progress
from graphssl.runtime.rows.device import DeviceRows
from graphssl.runtime.tensors import Block, to_device, to_host
from graphssl.runtime.threads import ceil_div, spans

TILE = 128  # queries that meet one set of targets in one product
STEP_VALUES = 2**27  # in the largest tensor of one step: 0.5 GB
BATCH_PROBES = 2**24  # sorting them takes a few hundred MB
ALIGNMENT = 8  # tensor cores need each dimension to be a multiple of this
FINITE = 3e38  # a limit that every real distance passes, and padding does not


class _Targets(NamedTuple):
    """Group g is `rows[members[firsts[g]:firsts[g] + sizes[g]]]`."""

    rows: torch.Tensor
    members: torch.Tensor
    firsts: np.ndarray
    sizes: np.ndarray


class _Tiles(NamedTuple):
    places: torch.Tensor  # (tiles, TILE) each query's place among those given, or -1 for padding
    ids: torch.Tensor  # (tiles, width) the targets
    distances: torch.Tensor  # (tiles, TILE, width) squared, and infinite for a target that is padding


class DeviceScanner:
    """See `Scanner` for the methods. Shortlists and probes stay on the device between them, in the CPU's format."""

    def __init__(self, rows: DeviceRows) -> None:
        self._rows = rows.tensor
        self._device = rows.tensor.device
        self._step_rows = max(1, STEP_VALUES // rows.shape[1])

    def __len__(self) -> int:
        return len(self._rows)

    def fetch(self, rows: np.ndarray) -> np.ndarray:
        return to_host(self._rows[self._put(rows)])

    def means(self, members: np.ndarray, starts: np.ndarray) -> np.ndarray:
        means = self._rows.new_zeros((len(starts) - 1, self._rows.shape[1]))
        cuts = np.searchsorted(starts, np.arange(0, starts[-1], self._step_rows))
        for first, last in pairwise(np.unique(np.append(cuts, len(means)))):
            rows = self._rows[self._put(members[starts[first] : starts[last]])]
            sizes = self._put(np.diff(starts[first : last + 1]))
            means[first:last] = torch.segment_reduce(rows, "mean", lengths=sizes)
        return to_host(means)

    def nearest_centroids(
        self, members: np.ndarray, starts: np.ndarray, centroids: np.ndarray, choices: np.ndarray, count: int
    ) -> torch.Tensor:
        nearest = torch.empty((len(members), count), dtype=torch.int32, device=self._device)
        firsts = np.arange(len(choices)) * choices.shape[1]
        targets = _Targets(self._put(centroids), self._put(choices).ravel(), firsts, (choices >= 0).sum(axis=1))
        for places, ids, distances in _tiles(self._rows, self._put(members), starts, targets):
            best = distances.topk(count, largest=False).indices
            is_real = places >= 0
            nearest[places[is_real]] = ids[:, None].expand(-1, TILE, -1).gather(2, best)[is_real]
        return nearest

    def build(self, lists: InvertedLists) -> None:
        self._lists = _Targets(self._rows, self._put(lists.members), lists.starts[:-1], np.diff(lists.starts))

    def loaded(self) -> "DeviceScanner":
        return self

    def estimate(self, queries: np.ndarray, probes: Block, candidates: int) -> torch.Tensor:
        return self._estimate(self._rows, self._put(queries), self._put(probes), candidates)

    def rerank(self, queries: np.ndarray, estimates: torch.Tensor, k: int) -> torch.Tensor:
        return self._rerank(self._rows, self._put(queries), estimates, k)

    def search(
        self, points: np.ndarray, probes: np.ndarray, candidates: int, k: int, limits: np.ndarray | None = None
    ) -> tuple[torch.Tensor, torch.Tensor]:
        rows = self._put(points)
        everyone = torch.arange(len(points), device=self._device)
        estimates = self._estimate(rows, everyone, self._put(probes), candidates)
        return estimates, self._rerank(rows, everyone, estimates, k)

    def batch_size(self, probes: int) -> int:
        return BATCH_PROBES // probes

    def run_batches(self, work: Callable[[np.ndarray], None], batches: Sequence[np.ndarray]) -> None:
        for done, batch in enumerate(batches, 1):
            work(batch)
            report_progress(done / len(batches))

    def _estimate(
        self, rows: torch.Tensor, queries: torch.Tensor, probes: torch.Tensor, candidates: int
    ) -> torch.Tensor:
        shortlists = torch.full((len(queries), candidates), EMPTY, device=self._device)
        list_ids = torch.arange(len(self._lists.sizes) + 1, dtype=torch.int32, device=self._device)
        for round_number, round_probes in enumerate(probes.tensor_split([FIRST_PROBES], dim=1)):
            probed, order = round_probes.ravel().sort(stable=True)
            probers = order // max(1, round_probes.shape[1])
            starts = to_host(torch.searchsorted(probed, list_ids))
            for places, ids, distances in _tiles(rows, queries[probers], starts, self._lists):
                owners = probers[places]
                limits = (shortlists[owners, -1] >> 32).int().view(torch.float32).clamp(max=FINITE)
                is_hit = distances <= torch.where(places >= 0, limits, -1)[..., None]
                # Where the limits let too many through, each query takes only its best in the tile.
                if round_number == 0 or is_hit.sum() > places.numel() * candidates:
                    best = distances.topk(min(candidates, distances.shape[2]), largest=False, sorted=False).indices
                    is_hit &= torch.zeros_like(is_hit).scatter_(2, best, True)
                tile, slot, target = is_hit.nonzero(as_tuple=True)
                _offer(shortlists, owners[tile, slot], _keys(distances[tile, slot, target], ids[tile, target]))
        return shortlists

    def _rerank(self, rows: torch.Tensor, queries: torch.Tensor, estimates: torch.Tensor, k: int) -> torch.Tensor:
        parts = []
        for span in spans(len(queries), max(1, self._step_rows // estimates.shape[1])):
            candidates = estimates[span].int()
            gaps = self._rows[candidates] - rows[queries[span], None]
            is_absent = candidates < 0
            if rows is self._rows:
                is_absent |= candidates == queries[span, None]
            keys = _keys(gaps.square_().sum(dim=2), candidates).masked_fill_(is_absent, EMPTY)
            parts.append(keys.sort().values[:, :k])
        return torch.cat(parts)

    def _put(self, values: Block) -> torch.Tensor:
        return to_device(values, self._device)


def _tiles(rows: torch.Tensor, queries: torch.Tensor, starts: np.ndarray, targets: _Targets) -> Iterator[_Tiles]:
    """The distances from `rows[queries[starts[g]:starts[g + 1]]]` to the targets of group g, many tiles a step.

    Groups go largest first, so little of a step is padding.
    """
    order = np.argsort(-targets.sizes, kind="stable")
    tile_counts = (np.diff(starts)[order] + TILE - 1) // TILE
    groups = np.repeat(order, tile_counts)  # of each tile
    within_group = np.arange(len(groups)) - np.repeat(np.cumsum(tile_counts) - tile_counts, tile_counts)
    bounds = [starts[groups] + TILE * within_group, starts[groups + 1], targets.firsts[groups], targets.sizes[groups]]
    table = to_device(np.array(bounds)[..., None], rows.device)  # sent once, since each transfer makes the GPU wait
    done = 0
    while done < len(groups):
        width = ceil_div(int(targets.sizes[groups[done]]), ALIGNMENT) * ALIGNMENT
        count = max(1, STEP_VALUES // max(TILE * width, (TILE + width) * rows.shape[1]))
        first_query, query_end, first_target, size = table[:, done : done + count]
        done += count
        places = first_query + torch.arange(TILE, device=rows.device)
        places = torch.where(places < query_end, places, -1)
        slots = torch.arange(width, device=rows.device)
        ids = targets.members[first_target + torch.minimum(slots, size - 1)]
        distances = _half_distances(rows[queries[places]], targets.rows[ids])
        yield _Tiles(places, ids, distances.masked_fill_((slots >= size)[:, None], torch.inf))


def _half_distances(queries: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """(tiles, TILE, width) squared distances, from (tiles, TILE, d) and (tiles, width, d)."""
    origins = targets.mean(dim=1, keepdim=True)
    query_units, query_lengths = _half_units(queries - origins)
    target_units, target_lengths = _half_units(targets - origins)
    brackets = ((query_units @ target_units.mT) * (-2 * query_lengths)).add_(target_lengths.mT)
    return torch.addcmul(query_lengths.square(), brackets, target_lengths.mT).clamp_(min=0)


def _half_units(offsets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Unit vectors in half precision, with their columns padded; and the lengths."""
    lengths = torch.linalg.vector_norm(offsets, dim=2, keepdim=True)
    units = (offsets / lengths.clamp(min=1e-30)).half()
    return torch.nn.functional.pad(units, (0, -offsets.shape[2] % ALIGNMENT)), lengths


def _keys(distances: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    unsigned_bits = distances.view(torch.int32).long() & 0x7FFFFFFF  # a zero may be negative
    return unsigned_bits << 32 | ids


def _offer(shortlists: torch.Tensor, owners: torch.Tensor, keys: torch.Tensor) -> None:
    """Merge each key into its owner's shortlist."""
    length = shortlists.shape[1]
    keys, by_key = keys.sort()
    owners, by_owner = owners[by_key].sort(stable=True)
    changed, places = owners.unique_consecutive(return_inverse=True)
    ranks = torch.arange(len(owners), device=owners.device) - torch.searchsorted(owners, owners)
    offered = shortlists.new_full((len(changed), length + 1), EMPTY)  # the spare column takes what cannot fit
    offered[places, ranks.clamp(max=length)] = keys[by_owner]
    shortlists[changed] = torch.cat([shortlists[changed], offered[:, :length]], dim=1).sort().values[:, :length]
