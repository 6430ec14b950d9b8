"""The scanner's operations on a GPU: batches of half-precision products, then exact distances."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch

from graphssl.neighbors.ivf.scanner import Cells, Scanner
from graphssl.neighbors.shortlist import EMPTY
from graphssl.runtime.progress import report_progress
from graphssl.runtime.tensors import to_device, to_host
from graphssl.runtime.threads import spans

TILE = 128  # queries that meet one set of targets
STEP_VALUES = 2**27  # in the largest tensor of one step
BATCH_PROBES = 2**24
FIRST_PROBES = 2


class DeviceScanner(Scanner):
    """Shortlists and probes stay on the device between operations, in the CPU's format."""

    def __init__(self, rows: torch.Tensor) -> None:
        self.rows = rows

    def batch_rows(self, probes: int) -> int:
        return BATCH_PROBES // probes

    def each(self, work: Any, batches: Any) -> None:
        for done, batch in enumerate(batches, 1):
            work(batch)
            report_progress(done / len(batches))

    def fetch(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(to_host(self.rows[self._put(rows)]))

    def means(self, members: np.ndarray, starts: np.ndarray) -> np.ndarray:
        means = torch.zeros((len(starts) - 1, self.rows.shape[1]), device=self.rows.device)
        cuts = np.unique(np.append(np.searchsorted(starts, np.arange(0, starts[-1], self._step_rows)), len(means)))
        for first, last in pairwise(cuts):
            rows = self.rows[self._put(members[starts[first] : starts[last]])]
            means[first:last] = torch.segment_reduce(rows, "mean", lengths=self._put(np.diff(starts[first : last + 1])))
        return np.asarray(to_host(means))

    def nearest_centres(
        self, members: np.ndarray, starts: np.ndarray, centres: np.ndarray, choices: np.ndarray, count: int
    ) -> Any:
        nearest = torch.empty((len(members), count), dtype=torch.int32, device=self.rows.device)
        options, sizes = self._put(choices), (choices >= 0).sum(axis=1)
        targets = self._put(centres), options.ravel(), np.arange(len(choices)) * choices.shape[1], sizes
        for places, distances, ids in self._tiles(self.rows, self._put(members), starts, *targets):
            best = distances.topk(count, largest=False).indices
            nearest[places[places >= 0]] = ids[:, None].expand(-1, TILE, -1).gather(2, best)[places >= 0]
        return nearest

    def index(self, cells: Cells) -> None:
        self._cells = self.rows, self._put(cells.members), cells.starts[:-1], np.diff(cells.starts)

    def estimate(self, queries: Scanner, which: np.ndarray, probes: Any, keep: int, limits: Any = None) -> Any:
        """The nearest cells fill the lists. Those give limits that few candidates from the other cells pass."""
        lists, rows = torch.full((len(which), keep), EMPTY, device=self.rows.device), self._put(which)
        for round_, part in enumerate(self._put(probes).tensor_split([FIRST_PROBES], dim=1)):
            cells, order = part.ravel().sort(stable=True)
            visitors = order // max(1, part.shape[1])
            starts = to_host(torch.searchsorted(cells, self._put(np.arange(len(self._cells[2]) + 1, dtype=np.int32))))
            for places, distances, ids in self._tiles(queries.rows, rows[visitors], starts, *self._cells):
                owners = visitors[places]
                bounds = (lists[owners, -1] >> 32).int().view(torch.float32)
                is_hit = distances <= torch.where(places >= 0, bounds.clamp(max=3e38), -1)[..., None]
                if not round_ or is_hit.sum() > places.numel() * keep:
                    best = distances.topk(min(keep, distances.shape[2]), largest=False, sorted=False).indices
                    is_hit &= torch.zeros_like(is_hit).scatter_(2, best, True)
                tile, slot, target = is_hit.nonzero(as_tuple=True)
                _insert(lists, owners[tile, slot], _keys(distances[tile, slot, target], ids[tile, target]))
        return lists

    def measure(self, queries: Scanner, which: np.ndarray, estimates: Any, k: int) -> Any:
        parts, rows = [], self._put(which)
        for part in spans(len(which), max(1, self._step_rows // estimates.shape[1])):
            candidates = estimates[part].int()
            gaps = self.rows[candidates] - queries.rows[rows[part], None]
            is_void = (candidates < 0) | ((candidates == rows[part, None]) & (queries is self))
            parts.append(_keys(gaps.square_().sum(dim=2), candidates).masked_fill_(is_void, EMPTY).sort().values[:, :k])
        return torch.cat(parts)

    def search(self, points: np.ndarray, probes: np.ndarray, keep: int, k: int, limits: Any = None) -> tuple[Any, Any]:
        queries, everyone = DeviceScanner(self._put(points)), np.arange(len(points), dtype=np.int32)
        estimates = self.estimate(queries, everyone, probes, keep)
        return estimates, self.measure(queries, everyone, estimates, k)

    @property
    def _step_rows(self) -> int:
        return max(1, STEP_VALUES // int(self.rows.shape[1]))

    def _put(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(to_device(values, self.rows.device))

    def _tiles(
        self, rows: torch.Tensor, queries: torch.Tensor, starts: np.ndarray,
        targets: torch.Tensor, members: torch.Tensor, firsts: np.ndarray, sizes: np.ndarray,
    ) -> Iterator[tuple[torch.Tensor, torch.Tensor, torch.Tensor]]:  # fmt: skip
        """Squared distances from `rows[queries[starts[g]:starts[g + 1]]]` to the `sizes[g]` members from `firsts[g]`.

        Yields places in `queries` (tiles, TILE), distances (tiles, TILE, width) and the targets (tiles, width).
        Padding has place -1 or an infinite distance. Groups go largest first, so little of a step is padding.
        """
        order = np.argsort(-sizes, kind="stable")
        counts = -(-np.diff(starts)[order] // TILE)
        groups = np.repeat(order, counts)
        tops = starts[groups] + TILE * (np.arange(len(groups)) - np.repeat(np.cumsum(counts) - counts, counts))
        table, done = self._put(np.array([tops, starts[groups + 1], firsts[groups], sizes[groups]])[..., None]), 0
        while done < len(groups):
            width, columns = -(-int(sizes[groups[done]]) // 8) * 8, rows.shape[1]
            step = slice(done, done := done + max(1, STEP_VALUES // max(TILE * width, (TILE + width) * columns)))
            top, end, first, size = table[:, step]
            places, slots = top + torch.arange(TILE, device=rows.device), torch.arange(width, device=rows.device)
            places, ids = torch.where(places < end, places, -1), members[first + torch.minimum(slots, size - 1)]
            right = targets[ids]
            origins = right.mean(dim=1, keepdim=True)
            (left, left_norms), (right, right_norms) = (
                _halved(rows[queries[places]] - origins),
                _halved(right - origins),
            )
            distances = (left @ right.mT) * (-2 * left_norms)
            distances = torch.addcmul(left_norms.square(), distances.add_(right_norms.mT), right_norms.mT)
            yield places, distances.clamp_(min=0).masked_fill_((slots >= size)[:, None], torch.inf), ids


def _halved(offsets: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """Unit vectors, which cannot overflow half precision, padded as tensor cores need; and the lengths."""
    norms = torch.linalg.vector_norm(offsets, dim=2, keepdim=True)
    return torch.nn.functional.pad((offsets / norms.clamp(min=1e-30)).half(), (0, -offsets.shape[2] % 8)), norms


def _keys(distances: torch.Tensor, ids: torch.Tensor) -> torch.Tensor:
    return (distances.view(torch.int32).long() & 0x7FFFFFFF) << 32 | ids


def _insert(lists: torch.Tensor, owners: torch.Tensor, keys: torch.Tensor) -> None:
    """Merge each key into its owner's list."""
    keys, by_key = keys.sort()
    owners, by_owner = owners[by_key].sort(stable=True)
    rows, places = owners.unique_consecutive(return_inverse=True)
    ranks, keep = torch.arange(len(owners), device=lists.device) - torch.searchsorted(owners, owners), lists.shape[1]
    fresh = lists.new_full((len(rows), keep + 1), EMPTY)
    fresh[places, ranks.clamp(max=keep)] = keys[by_owner]
    lists[rows] = torch.cat([lists[rows], fresh[:, :keep]], dim=1).sort().values[:, :keep]
