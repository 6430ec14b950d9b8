"""The learners that may have a vote, and the mixtures of them that are worth trying."""

from typing import NamedTuple, Protocol

import numpy as np
import scipy.sparse as sp

from graphssl.features.features import Features
from graphssl.learners.discriminant import fit_labels
from graphssl.methods import Problem
from graphssl.pipelines.default.graph_vote import GUESS_WEIGHT, fit_to_answer, graph_vote
from graphssl.pipelines.default.votes import FOLD_SCALE_ROWS, SCALE_ROWS, add_votes, votes_for
from graphssl.runtime.rows import Step, sample_rows
from graphssl.runtime.tensors import beside

# The shares of the vote that the linear model may get, and the prior odds of each.
LINEAR_SHARES = np.array([0.0, 0.25, 0.5, 0.75, 1.0])
LINEAR_ODDS = np.array([1, 0.15, 0.05, 0.02, 0.02])
# In a table of mixed units, nearness says less: any column may be beside the point.
TABLE_LINEAR_ODDS = np.array([0.3, 0.5, 1, 1, 1])

LIGHTEST_LABEL = 0.1  # of the heaviest in its class. The discriminant takes no weights, so it leaves out lighter ones.


class Candidate(Protocol):
    """A learner that competes with the graph. Its votes have size 1; see `votes`."""

    name: str  # for the summary

    def held_out_votes(self, problem: Problem, rows: np.ndarray) -> np.ndarray:
        """(len(rows), c) from a fit to the problem's labels, for labelled rows that a fold has taken out of it."""

    def add_votes(self, problem: Problem, weight: float, scores: np.ndarray) -> None:
        """Fit to the problem's labels, and add `weight` times the votes for every row to the (n, c) scores."""


class GraphCandidate:
    """The graph in a fold. It stands for all that follows from its answer, so the vote D is included."""

    def __init__(self, features: Features) -> None:
        self._compact = features.compact
        self._sample = sample_rows(self._compact, FOLD_SCALE_ROWS)

    def held_out_votes(self, problem: Problem, rows: np.ndarray) -> np.ndarray:
        scores = graph_vote(problem).scores
        model, _ = fit_to_answer(problem, scores, self._compact)
        return scores[rows] + GUESS_WEIGHT * votes_for(self._compact[rows], model, self._sample)


class LinearCandidate:
    """A discriminant of the labelled rows alone, on features that have lost nothing to a projection."""

    name = "a linear model of the labels"

    def __init__(self, features: Features, labelled: np.ndarray) -> None:
        self._features = features
        self._labelled = labelled
        self._known = features.unreduced(features.source[labelled])
        self._sample = features.unreduced(sample_rows(sample_rows(features.source, SCALE_ROWS), FOLD_SCALE_ROWS))

    def held_out_votes(self, problem: Problem, rows: np.ndarray) -> np.ndarray:
        return votes_for(self._known[np.searchsorted(self._labelled, rows)], self._fit(problem), self._sample)

    def add_votes(self, problem: Problem, weight: float, scores: np.ndarray) -> None:
        model = self._fit(problem)
        unreduced = self._features.unreduced
        add_votes(scores, weight, lambda block: model(unreduced(block)), self._features.source)

    def _fit(self, problem: Problem) -> Step:
        weighted = problem.weighted_targets
        is_used = (weighted >= LIGHTEST_LABEL * weighted.max(axis=0)).any(axis=1)
        known = self._known[np.searchsorted(self._labelled, problem.rows[is_used])]
        origin = 0 if sp.issparse(known) else known.mean(axis=0)
        model = fit_labels(known - origin, problem.targets[is_used], self._features.spreads)
        return lambda rows: model(rows - beside(rows, origin))


class Candidates(NamedTuple):
    graph: GraphCandidate
    others: list[Candidate]
    mixtures: np.ndarray  # (m, 1 + len(others)) shares of the vote, the graph's first; each row sums to 1
    prior_odds: np.ndarray  # (m,)


def choose_candidates(features: Features, labelled: np.ndarray) -> Candidates:
    """The learners that suit these features. `labelled` lists every row that any fold may fit to."""
    return Candidates(
        graph=GraphCandidate(features),
        others=[LinearCandidate(features, labelled)],
        mixtures=np.column_stack([1 - LINEAR_SHARES, LINEAR_SHARES]),
        prior_odds=TABLE_LINEAR_ODDS**features.table_share * LINEAR_ODDS ** (1 - features.table_share),
    )
