"""Hands blocks of columns to this machine's threads, a GPU or a cluster's workers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from graphssl.linalg.cg import ConjugateGradient
from graphssl.linalg.cpu import CpuSteps
from graphssl.linalg.hierarchy import Level
from graphssl.linalg.refine import Accuracy, Block, solve_block
from graphssl.runtime.resources import current_resources
from graphssl.runtime.threads import run_tasks, spans
from graphssl.runtime.workers import Handle, Workers

if TYPE_CHECKING:
    import torch

WIDTHS = (4, 8, 16)  # a row of float32 then fills a vector register of 128, 256 or 512 bits
BLOCK_COLUMNS = WIDTHS[-1]
NARROW_ROWS = 2**22  # from here on, blocks are half as wide, and so is the work space
# With this many blocks and at most this many rows, each thread takes whole blocks. That spares the threads a meeting
# after every pass, but needs a work space for each.
SIDE_BY_SIDE_BLOCKS = 4
SIDE_BY_SIDE_ROWS = 2**18
FEWEST_TO_MOVE = 2**18  # scores; a smaller solve is done before a GPU or a cluster would have started it
COPIED_ROWS = 2**14  # per task, when a solution is put back in the caller's order: 2 MB of a full block

BlockOf = Callable[[slice], Block]  # the right-hand side of some of the columns


class BlockSolver:
    """Solves on a hierarchy. It keeps its work space, and the workers their copy of the levels, between solves."""

    def __init__(self, levels: list[Level], order: np.ndarray) -> None:
        """`order` is the caller's row at each place of the finest level."""
        self._levels = levels
        self._order = order
        self._idle_solvers: dict[tuple[int, torch.device | None], list[ConjugateGradient]] = {}
        self._levels_on_cluster: Handle | None = None

    def solve_into(self, x: np.ndarray, block_of: BlockOf) -> list[Accuracy]:
        """Fill the free rows of the (n, c) x, a block of columns at a time. The solver's back end is chosen here."""
        resources = current_resources()
        if x.size < FEWEST_TO_MOVE:
            resources = resources.on_cpu()
        width = BLOCK_COLUMNS if len(x) < NARROW_ROWS else BLOCK_COLUMNS // 2
        blocks = spans(x.shape[1], width)

        if resources.client is not None and len(blocks) > 1:  # one block is solved sooner than the levels are sent
            return self._solve_on_cluster(resources.workers, x, block_of, blocks)
        solve = partial(self._solve_here, resources.device, x, block_of)
        if resources.device is None and len(blocks) >= SIDE_BY_SIDE_BLOCKS and len(x) <= SIDE_BY_SIDE_ROWS:
            return run_tasks(solve, blocks, report=True)
        return list(Workers().results(map(solve, blocks), len(blocks)))

    @contextmanager
    def borrow(self, width: int, device: "torch.device | None" = None) -> Iterator[ConjugateGradient]:
        """A solver that no other thread is using. Idle ones of another kind are dropped, to free their memory."""
        idle = self._idle_solvers.get((width, device), [])
        self._idle_solvers = {(width, device): idle}
        try:
            solver = idle.pop()
        except IndexError:  # a check beforehand could be overtaken by another thread
            solver = make_solver(self._levels, width, device)
        yield solver
        idle.append(solver)

    def _solve_here(self, device: "torch.device | None", x: np.ndarray, block_of: BlockOf, columns: slice) -> Accuracy:
        with self.borrow(padded_width(columns.stop - columns.start), device) as solver:
            solution, accuracy = solve_block(solver, block_of(columns))
        self._store(solution, x, columns)
        return accuracy

    def _solve_on_cluster(
        self, workers: Workers, x: np.ndarray, block_of: BlockOf, blocks: list[slice]
    ) -> list[Accuracy]:
        if self._levels_on_cluster is None:
            self._levels_on_cluster = workers.share(self._levels)
        tasks = (
            workers.submit(solve_on_cpu, self._levels_on_cluster, workers.share(block_of(columns)))
            for columns in blocks
        )
        accuracies = []
        for columns, (solution, accuracy) in zip(blocks, workers.results(tasks, len(blocks)), strict=True):
            self._store(solution, x, columns)
            accuracies.append(accuracy)
        return accuracies

    def _store(self, solution: np.ndarray, x: np.ndarray, columns: slice) -> None:
        def copy(places: slice) -> None:
            x[self._order[places], columns] = solution[places]

        run_tasks(copy, spans(len(solution), COPIED_ROWS))


def padded_width(columns: int) -> int:
    """The narrowest of WIDTHS that holds the columns."""
    return next(width for width in WIDTHS if width >= columns)


def make_solver(levels: list[Level], width: int, device: "torch.device | None") -> ConjugateGradient:
    """A conjugate gradient whose steps run on the device, or without one on the CPU."""
    if device is None:
        return ConjugateGradient(levels, partial(CpuSteps, width=width))
    from graphssl.linalg.device import DeviceSteps

    return ConjugateGradient(levels, partial(DeviceSteps, width=width, device=device))


def solve_on_cpu(levels: list[Level], block: Block) -> tuple[np.ndarray, Accuracy]:
    """Solve one block in a work space of its own."""
    return solve_block(make_solver(levels, padded_width(block.values.shape[1]), None), block)
