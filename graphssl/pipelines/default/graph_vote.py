"""The graph's vote: the scores U of `wnll`, corrected for having few labels.

With b(k) the background level of class k, a low percentile of its column, m(k) the column's mean, and size(S) the mean
distance of an entry from its row's mean,

    G = (1 - r)·(U - b) / size(U - b) + r·(U / m) / size(U / m),        r = 0.4 + 0.6·min(1, Σb).

A graph that was built from the features has its weights raised to a power from 1 to 2 first, which lets the nearest
neighbours count for more. That pays where the rows lie on a thin surface, and costs where they are diffuse.
"""

from dataclasses import replace

import numpy as np

from graphssl.features.ramps import ramp
from graphssl.graphs import Graph
from graphssl.graphs.edges import with_values
from graphssl.methods import WNLL, Problem, Solution
from graphssl.runtime.rows import row_blocks, sample_rows
from graphssl.runtime.threads import run_tasks

BACKGROUND_PERCENTILE = 3  # low enough to fall outside a class's own rows, unless it has nearly all of them
RELATIVE_WEIGHT = 0.4  # the least value of r
LEVEL_ROWS = 2048  # enough for a percentile and a mean per class
SMALL_ROWS = 2000  # up to here, a hundred times the solver's precision costs next to nothing
LARGE_ROWS = 30_000  # beyond, a quarter of the precision saves steps, and on MNIST costs no accuracy
# `Traits.diffuse`, over which the power rises. Squares gained 1.6 points on 19 sets of signals, nearly all below 0.65,
# and lost 0.4 on ten of text embeddings, all above it.
SHARP = (0.8, 0.65)
LIGHTEST = 1e-5  # of a heavy edge; a wider range slows the solver


def sharpened(graph: Graph, diffuse: float) -> Graph:
    """The same edges, with their weights raised to the power that suits rows this diffuse."""
    power = 1 + ramp(diffuse, SHARP)
    weights = graph.weights.data
    if power == 1 or not len(weights):
        return graph
    raised = weights / np.quantile(sample_rows(weights, LEVEL_ROWS), 0.9).astype(weights.dtype)
    np.minimum(raised, 1 / LIGHTEST, out=raised)
    np.power(raised, power, out=raised)
    return replace(graph, weights=with_values(graph.weights, np.maximum(raised, LIGHTEST, out=raised)))


def graph_vote(problem: Problem) -> Solution:
    """WNLL's scores, each class measured from its own background level and against its own mean.

    With few labels, much of a class's score is a constant that only reflects how well linked its labels are.
    Removing the level that it has outside its own rows leaves the classes free to differ in size; dividing by
    its mean keeps small ones alive.
    """
    solution = WNLL(tol=_tolerance(len(problem.graph))).solve(problem)
    scores = solution.scores
    inferred = np.flatnonzero(problem.is_reached & ~problem.is_labelled)
    sample = scores[sample_rows(inferred, LEVEL_ROWS) if len(inferred) > 1 else problem.rows]
    background = np.percentile(sample, BACKGROUND_PERCENTILE, axis=0)
    mean = np.maximum(sample.mean(axis=0), 0.3 / len(scores))  # a class may have no score outside its labels

    # The more of the scores is background, the less they say about the classes' sizes.
    relative_weight = RELATIVE_WEIGHT + (1 - RELATIVE_WEIGHT) * min(1, background.sum())
    absolute_factor = (1 - relative_weight) / size_of(sample - background)
    relative_factor = relative_weight / size_of(sample / mean)
    gain = (absolute_factor + relative_factor / mean).astype(scores.dtype)
    shift = (absolute_factor * background).astype(scores.dtype)
    run_tasks(lambda rows: np.subtract(scores[rows] * gain, shift, out=scores[rows]), row_blocks(scores))
    return Solution(scores, solution.convergence, is_signed=True)


def _tolerance(rows: int) -> float:
    if rows <= SMALL_ROWS:
        return 1e-5
    return 1e-3 if rows <= LARGE_ROWS else 4e-3


def size_of(scores: np.ndarray) -> float:
    """The mean distance of a score from its row's mean."""
    return float(np.abs(scores - scores.mean(axis=1, keepdims=True)).mean()) or 1.0
