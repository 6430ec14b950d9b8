"""From a method's scores to probabilities and classes."""

import numpy as np
import scipy.sparse as sp

from graphssl.graphs import Graph
from graphssl.graphs.components import connected_components
from graphssl.graphs.edges import with_values
from graphssl.methods import Problem, Solution
from graphssl.runtime.jit import kernel
from graphssl.runtime.threads import run_split, run_tasks, spans

SHARPNESS = 2.5
TIE = 2e-6  # classes this close, relative to the best, are tied: the gap is the solver's rounding


def to_probabilities(solution: Solution, problem: Problem, is_signed: bool) -> np.ndarray:
    """Each row's evidence for each class, not yet normalised."""
    evidence = solution.scores if solution.evidence is None else solution.evidence
    probabilities = _exponentiate(evidence) if is_signed else np.maximum(evidence, 0)
    if solution.allowed is not None:
        probabilities *= solution.allowed
    faint = solution.faint[~problem.is_labelled[solution.faint]]
    if len(faint):
        probabilities[problem.rows] = problem.targets
        _borrow_from_nearest(probabilities, problem, faint)
    _make_copies_agree(probabilities, problem)
    return probabilities


def _exponentiate(scores: np.ndarray) -> np.ndarray:
    sample = np.abs(scores[:: 1 + len(scores) // 4096])
    factor = SHARPNESS / 2 / (sample[sample > 0].mean() if sample.any() else 1)
    result = np.empty_like(scores)

    def convert(rows: slice) -> None:
        _below_best(scores[rows], factor, result[rows])
        np.exp(result[rows], out=result[rows])

    run_tasks(convert, spans(len(scores), 8192))
    return result


def path_lengths(graph: Graph) -> sp.csr_matrix:
    """Edge lengths for shortest paths: the distances if known, else the reciprocal weights."""
    return graph.lengths if graph.lengths is not None else with_values(graph.weights, 1 / graph.weights.data)


def _borrow_from_nearest(probabilities: np.ndarray, problem: Problem, faint: np.ndarray) -> None:
    from scipy.sparse.csgraph import dijkstra

    is_decided = problem.is_reached.copy()
    is_decided[faint] = False
    found = dijkstra(
        path_lengths(problem.graph), indices=np.flatnonzero(is_decided), min_only=True, return_predecessors=True
    )
    probabilities[faint] = probabilities[found[2][faint]]


def _make_copies_agree(probabilities: np.ndarray, problem: Problem) -> None:
    """Identical rows differ only in which ties gave them edges, so they pool their evidence."""
    lengths = problem.graph.lengths
    if lengths is None or lengths.data.all():
        return
    groups = connected_components(lengths, lengths.data == 0)
    is_labelled = np.isin(groups, groups[problem.rows])
    copies = np.flatnonzero(np.bincount(groups)[groups] > 1)
    pooled = np.zeros((groups.max() + 1, probabilities.shape[1]))
    free = copies[~is_labelled[copies]]
    np.add.at(pooled, groups[free], probabilities[free])
    np.add.at(pooled, groups[problem.rows], problem.targets)
    probabilities[copies] = pooled[groups[copies]]


def pick_classes(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Normalise the rows in place; return each one's best class, the lowest of ties, and its probability."""
    codes, confidence = np.empty(len(probabilities), np.int32), np.empty(len(probabilities))
    run_split(_normalise, len(probabilities), probabilities, codes, confidence)
    return codes, confidence


@kernel
def _below_best(scores: np.ndarray, factor: float, out: np.ndarray) -> None:
    for row in range(len(scores)):
        best = -np.inf
        for column in range(scores.shape[1]):
            best = scores[row, column] if scores[row, column] > best else best
        for column in range(scores.shape[1]):
            out[row, column] = factor * (scores[row, column] - best)


@kernel
def _normalise(start: int, stop: int, values: np.ndarray, codes: np.ndarray, confidence: np.ndarray) -> None:
    count = values.shape[1]
    for row in range(start, stop):
        best = total = 0.0
        for column in range(count):
            best = values[row, column] if values[row, column] > best else best
        inverse, code = 1 / best, 0
        for column in range(count - 1, -1, -1):
            share = values[row, column] * inverse
            is_tied = not share < 1 - TIE  # also true throughout a row of zeros
            values[row, column], code = (1.0 if is_tied else share), (column if is_tied else code)
            total += values[row, column]
        codes[row], confidence[row] = code, 1 / total
        for column in range(count):
            values[row, column] *= confidence[row]
