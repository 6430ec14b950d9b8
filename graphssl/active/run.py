"""`suggest_labels`."""

from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.active import criteria
from graphssl.data.labels import AUTO, Labels
from graphssl.errors import InputError, check_choice, check_count
from graphssl.graphs import Constructor, Graph
from graphssl.graphs.connect import natural_groups
from graphssl.methods import Auto, Harmonic
from graphssl.pipelines.classify import classify
from graphssl.pipelines.result import Result
from graphssl.pipelines.setup import Setup, set_up
from graphssl.runtime.memory import require_memory
from graphssl.runtime.placement import use_resources
from graphssl.runtime.progress import quiet, stage
from graphssl.runtime.rows import collect

CRITERIA = {
    "auto": criteria.expected_gain,
    "v-optimality": criteria.v_optimality,
    "sigma-optimality": criteria.sigma_optimality,
    "expected-risk": criteria.expected_risk,
}
STRATEGIES = (*CRITERIA, "uncertainty")
POOL_SCORES = 7 * 10**6  # rows × candidates
LARGEST_POOL = 256
CENTRALITY = 2
DOUBT_FLOOR = 0.1


def suggest_labels(
    X: Any,
    y: Any = None,
    n: int = 10,
    *,
    strategy: str = AUTO,
    random: int = 0,
    graph: str | Constructor | Graph = AUTO,
    n_jobs: int | None = None,
    device: Any = None,
    client: Any = None,
    **options: Any,
) -> np.ndarray:
    """The numbers of the n unlabelled rows that are most worth labelling, best first (fewer if there are no more).

    The default takes one row from each sizeable region that no label reaches, then goes by expected gain.

    Args:
        X, y, graph, n_jobs, device, client: As for `propagate`, but there need be no labels yet.
        strategy: "auto", "uncertainty", "v-optimality", "sigma-optimality" or "expected-risk".
        random: Append this many rows drawn uniformly. Their labels give an unbiased check of the accuracy.
        **options: Those of `propagate` for the features, the search and the graph.
    """
    check_choice("strategy", strategy, STRATEGIES)
    check_count("n", n, 0)
    check_count("random", random, 0)
    with use_resources(n_jobs, device, client, X):
        setup = set_up(X, y, graph=graph, min_classes=0, **options)
        return suggest_with_reasons(setup, n, strategy, random)[0]


def suggest_with_reasons(
    setup: Setup, count: int, strategy: str = AUTO, random: int = 0, result: Result | None = None
) -> tuple[np.ndarray, list[str]]:
    labels, graph, rng = setup.targets, setup.graph, np.random.default_rng(setup.random_state)
    assert isinstance(labels, Labels)
    # The check comes first, so that every unlabelled row is equally likely to be in it.
    checks = rng.permutation(np.flatnonzero(labels.codes < 0))[:random]
    is_open = labels.codes < 0
    is_open[checks] = False
    count = min(count, int(is_open.sum()))
    with stage("suggest"):
        doubt, probabilities = _doubt(setup, strategy, result)
        regions = _unreached_regions(graph, labels.rows, is_open, count) if strategy == AUTO else np.empty(0, int)
        is_open[regions], rest = False, count - len(regions)
        open_rows = np.flatnonzero(is_open)
        if strategy == "uncertainty" or not rest:
            picks = open_rows[np.argsort(-doubt[open_rows], kind="stable")[:rest]]
        else:
            # Candidates are drawn by doubt and by degree, since a central row speaks for more of its neighbours.
            size = max(min(LARGEST_POOL, POOL_SCORES // len(graph)), 2 * rest, 32)
            require_memory(
                24 * size * (size + criteria.JUDGED_ROWS), f"A batch of {count:,}", "Ask for fewer at a time."
            )
            appeal = (graph.degrees / graph.degrees.max(initial=1e-300)) ** CENTRALITY * (
                doubt if strategy in (AUTO, "expected-risk") else 1
            )
            pool = np.sort(open_rows[np.argsort(-appeal[open_rows] / rng.exponential(size=len(open_rows)))[:size]])
            situation = criteria.Situation(graph, np.union1d(labels.rows, regions), pool, rest, doubt, probabilities)
            with quiet():
                picks = pool[CRITERIA[strategy](situation)]
    reason = "expected gain" if strategy == AUTO else strategy
    reasons = ["no label reaches it"] * len(regions) + [reason] * len(picks) + ["random check"] * len(checks)
    return np.r_[regions, picks, checks].astype(np.intp), reasons


def _doubt(setup: Setup, strategy: str, result: Result | None) -> tuple[np.ndarray, np.ndarray | None]:
    """Each row's doubt, from the lead of its best class over the second; and the probabilities behind it."""
    assert isinstance(setup.targets, Labels)
    if len(setup.targets.classes) < 2 and strategy in ("uncertainty", "expected-risk"):
        raise InputError(f"The strategy {strategy} needs labels of two classes. The default can choose the first ones.")
    if len(setup.targets.classes) < 2 or strategy.endswith("optimality"):
        return np.ones(len(setup.graph)), None
    method = Harmonic() if strategy == "expected-risk" else Auto()
    probabilities = (result or classify(replace(setup, method=method, points=None))).so_far.probabilities
    best_two = collect(probabilities, _best_two)
    ranks = np.empty(len(best_two))
    ranks[np.argsort(best_two[:, 0] / best_two[:, 1], kind="stable")] = np.linspace(0, 1, len(ranks))
    return DOUBT_FLOOR + ranks**2, probabilities


def _best_two(block: Any) -> np.ndarray:
    return np.partition(block.toarray() if sp.issparse(block) else block, -2, axis=1)[:, -2:]


def _unreached_regions(graph: Graph, labelled: np.ndarray, is_open: np.ndarray, count: int) -> np.ndarray:
    """The best-linked row of each, largest first. A region counts from a tenth of the rows that a label serves."""
    groups = natural_groups(graph)
    sizes = np.bincount(groups)
    sizes[groups[labelled]] = 0
    rows = np.flatnonzero(is_open & (sizes[groups] >= max(2, 0.1 * len(graph) / (len(labelled) + count + 1))))
    rows = rows[np.argsort(-(graph.weights @ graph.degrees)[rows], kind="stable")]
    centres = rows[np.unique(groups[rows], return_index=True)[1]]
    return centres[np.argsort(-sizes[groups[centres]], kind="stable")[:count]]
