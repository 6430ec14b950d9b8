"""Hands blocks of columns to this machine's threads, a GPU or a cluster's workers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from graphssl.linalg.cg import ConjugateGradient
from graphssl.linalg.hierarchy import Level
from graphssl.linalg.refine import Block, Solved, solve_block
from graphssl.linalg.steps import Steps
from graphssl.runtime.placement import placement
from graphssl.runtime.threads import run_tasks, spans
from graphssl.runtime.workers import Workers

WIDTHS = (4, 8, 16)
NARROW_ROWS = 2**22  # from here on, blocks are half as wide, and so is the work space
SIDE_BY_SIDE_ROWS = 2**18  # up to here, each thread takes whole blocks
FEWEST_TO_MOVE = 2**18  # scores; a smaller solve is done before a GPU or a cluster would have started it


class BlockSolver:
    """Keeps its work space, and the workers their copy of the levels, from one solve to the next."""

    def __init__(self, levels: list[Level], order: np.ndarray) -> None:
        self._levels, self._order = levels, order
        self._idle: dict[Any, list[ConjugateGradient]] = {}
        self._shared: Any = None

    def fill(self, x: np.ndarray, block_of: Callable[[slice], Block]) -> list[tuple]:
        """Solve into x; return each block's residual, largest error and iterations."""
        device, client = placement() if x.size >= FEWEST_TO_MOVE else (None, None)
        blocks = spans(x.shape[1], WIDTHS[-2 if len(x) >= NARROW_ROWS else -1])

        def keep(columns: slice, solved: Solved) -> tuple:
            def put(places: slice) -> None:
                x[self._order[places], columns] = solved.x[places]

            run_tasks(put, spans(len(solved.x), 2**14))
            return solved[1:]

        def solve_here(columns: slice) -> tuple:
            solver, idle = self.borrow(padded_width(columns.stop - columns.start), device)
            solved = solve_block(solver, block_of(columns))
            idle.append(solver)
            return keep(columns, solved)

        if client is not None and len(blocks) > 1:  # a single block is solved sooner than the levels are sent
            workers = Workers(client)
            self._shared = self._shared or workers.share(self._levels)
            tasks = (workers.submit(solve_alone, self._shared, workers.share(block_of(part))) for part in blocks)
            return list(map(keep, blocks, workers.results(tasks, len(blocks))))
        if len(blocks) > 3 and len(x) <= SIDE_BY_SIDE_ROWS and device is None:
            return run_tasks(solve_here, blocks, report=True)
        return list(Workers().results(map(solve_here, blocks), len(blocks)))

    def borrow(self, width: int, device: Any = None) -> tuple[ConjugateGradient, list[ConjugateGradient]]:
        """A solver, and the list to put it back in. Those of another width are dropped, to free their memory."""
        idle = self._idle.get((width, device), [])
        self._idle = {(width, device): idle}
        try:
            return idle.pop(), idle
        except IndexError:
            return _make_solver(self._levels, width, device), idle


def padded_width(columns: int) -> int:
    return next(width for width in WIDTHS if width >= columns)


def solve_alone(levels: list[Level], block: Block) -> Solved:
    return solve_block(_make_solver(levels, padded_width(block.values.shape[1]), None), block)


def _make_solver(levels: list[Level], width: int, device: Any) -> ConjugateGradient:
    if device is None:
        return ConjugateGradient(levels, partial(Steps, width=width))
    from graphssl.linalg.device import DeviceSteps

    return ConjugateGradient(levels, partial(DeviceSteps, width=width, device=device))
