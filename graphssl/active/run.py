"""A batch of rows to label: regions that no label reaches, then a criterion's picks, then random checks."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from graphssl.active import criteria
from graphssl.graphs import Graph
from graphssl.graphs.gaps import natural_groups
from graphssl.runtime.memory import require_memory
from graphssl.runtime.progress import quiet, stage
from graphssl.runtime.rows import Matrix, collect

CRITERIA = {
    "auto": criteria.expected_gain,
    "v-optimality": criteria.v_optimality,
    "sigma-optimality": criteria.sigma_optimality,
    "expected-risk": criteria.expected_risk,
}
STRATEGIES = (*CRITERIA, "uncertainty")

# A criterion solves one column of n scores per candidate, so the pool shrinks as the graph grows.
POOL_SCORES = 7 * 10**6
LARGEST_POOL = 256
SMALLEST_POOL = 32
PAIR_BYTES = 24  # three float64 copies of the covariance between a candidate and a judged row
CENTRALITY = 2  # the power of the degree in a row's chance to enter the pool: a central row speaks for more others
DOUBT_FLOOR = 0.1  # the surest row may still be wrong
SMALLEST_REGION = 0.1  # of the rows that one label serves, for a region to get a label of its own


class Suggestions(NamedTuple):
    rows: np.ndarray  # best first
    reasons: list[str]


def suggest_rows(
    graph: Graph,
    labelled: np.ndarray,
    probabilities: Matrix | None,
    count: int,
    *,
    strategy: str = "auto",
    checks: int = 0,
    random_state: int = 0,
) -> Suggestions:
    """The unlabelled rows that are most worth labelling.

    Args:
        graph: Over all n rows.
        labelled: The rows that have a label.
        probabilities: (n, c) the present answer; None if there is none, or if the strategy needs none.
        count: How many to choose.
        strategy: One of `STRATEGIES`.
        checks: How many rows to append that are drawn uniformly.
        random_state: Seeds those, and the pool of candidates.
    """
    rng = np.random.default_rng(random_state)
    is_open = np.ones(len(graph), bool)
    is_open[labelled] = False
    # The checks come first, so that every unlabelled row is equally likely to be one.
    drawn = rng.permutation(np.flatnonzero(is_open))[:checks]
    is_open[drawn] = False
    count = min(count, int(is_open.sum()))

    with stage("suggest"):
        doubt = np.ones(len(graph)) if probabilities is None else _doubt(probabilities)
        regions = _unreached_regions(graph, labelled, is_open, count) if strategy == "auto" else np.empty(0, int)
        is_open[regions] = False
        open_rows = np.flatnonzero(is_open)
        wanted = count - len(regions)
        if strategy == "uncertainty" or not wanted:
            picks = open_rows[np.argsort(-doubt[open_rows], kind="stable")[:wanted]]
        else:
            pool = _draw_pool(graph, open_rows, doubt, wanted, rng)
            situation = criteria.Situation(graph, np.union1d(labelled, regions), pool, wanted, doubt, probabilities)
            with quiet():
                picks = pool[CRITERIA[strategy](situation)]

    reasons = ["no label reaches it"] * len(regions)
    reasons += ["expected gain" if strategy == "auto" else strategy] * len(picks)
    reasons += ["random check"] * len(drawn)
    return Suggestions(np.concatenate([regions, picks, drawn]).astype(np.intp), reasons)


def _doubt(probabilities: Matrix) -> np.ndarray:
    """DOUBT_FLOOR + q², where q is the row's quantile in the ratio of its second probability to its best."""
    second, best = collect(probabilities, _best_two).T
    quantiles = np.empty(len(best))
    quantiles[np.argsort(second / best, kind="stable")] = np.linspace(0, 1, len(best))
    return DOUBT_FLOOR + quantiles**2


def _best_two(block: Matrix) -> np.ndarray:
    return np.partition(block.toarray() if sp.issparse(block) else block, -2, axis=1)[:, -2:]


def _draw_pool(
    graph: Graph, open_rows: np.ndarray, doubt: np.ndarray, wanted: int, rng: np.random.Generator
) -> np.ndarray:
    """Candidates drawn without replacement, with chances in proportion to doubt × degree ** CENTRALITY."""
    size = max(min(LARGEST_POOL, POOL_SCORES // len(graph)), 2 * wanted, SMALLEST_POOL)
    needed = PAIR_BYTES * size * (size + criteria.JUDGED_ROWS)
    require_memory(needed, f"A batch of {wanted:,}", "Ask for fewer at a time.")
    appeal = (graph.degrees / graph.degrees.max(initial=1e-300)) ** CENTRALITY * doubt
    keys = appeal[open_rows] / rng.exponential(size=len(open_rows))
    return np.sort(open_rows[np.argsort(-keys)[:size]])


def _unreached_regions(graph: Graph, labelled: np.ndarray, is_open: np.ndarray, count: int) -> np.ndarray:
    """The best-linked row of each sizeable region without a label, largest first."""
    groups = natural_groups(graph)
    sizes = np.bincount(groups)
    sizes[groups[labelled]] = 0
    smallest = max(2, SMALLEST_REGION * len(graph) / (len(labelled) + count + 1))
    rows = np.flatnonzero(is_open & (sizes[groups] >= smallest))
    rows = rows[np.argsort(-(graph.weights @ graph.degrees)[rows], kind="stable")]
    centres = rows[np.unique(groups[rows], return_index=True)[1]]
    return centres[np.argsort(-sizes[groups[centres]], kind="stable")[:count]]
