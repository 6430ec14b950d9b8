"""Shares the vote among the candidates, by how they do on held-out labels. It knows nothing of what they are."""

from dataclasses import dataclass

import numpy as np

from graphssl.confidence.folds import Checks, folds
from graphssl.methods import Problem
from graphssl.pipelines.default.candidates import Candidates
from graphssl.pipelines.solver import Screen
from graphssl.runtime.progress import quiet

EVIDENCE = 0.7  # how far one more held-out label right moves a mixture's log-odds: it about doubles the odds


@dataclass(frozen=True, eq=False)
class HeldOutVotes:
    """Every candidate's votes for h held-out labels."""

    candidates: Candidates
    places: np.ndarray  # (h,) in `Problem.rows`
    fold_numbers: np.ndarray  # (h,)
    truth: np.ndarray  # (h,)
    weights: np.ndarray  # (h,) each label's weight against the mean of all labels
    votes: np.ndarray  # (candidates, h, c), the graph's first

    def is_right(self, mixture: np.ndarray) -> np.ndarray:
        return np.tensordot(mixture, self.votes, 1).argmax(axis=1) == self.truth

    def best_mixture(self, is_counted: np.ndarray | bool = True) -> np.ndarray:
        """w*, the posterior mean of the mixtures, given the labels that an (h,) mask counts."""
        mixtures = self.candidates.mixtures
        weights = np.where(is_counted, self.weights, 0)
        hits = np.array([self.is_right(mixture) @ weights for mixture in mixtures])
        odds = self.candidates.prior_odds * np.exp(EVIDENCE * (hits - hits.max()))
        return odds @ mixtures / odds.sum()

    def checks_of(self, mixture: np.ndarray) -> Checks:
        return Checks(self.places, self.is_right(mixture))

    def cross_fitted_checks(self) -> Checks:
        """Each fold is judged under the mixture that the other folds choose."""
        is_right = np.empty(len(self.places), bool)
        for number in np.unique(self.fold_numbers):
            is_in_fold = self.fold_numbers == number
            is_right[is_in_fold] = self.is_right(self.best_mixture(~is_in_fold))[is_in_fold]
        return Checks(self.places, is_right)


def hold_out(problem: Problem, candidates: Candidates, screen: Screen | None = None) -> HeldOutVotes | None:
    """Fit every candidate to every fold. None if no label can be spared."""
    places = []
    votes = []
    for part, held_out in folds(problem):
        rows = problem.rows[held_out]
        with quiet():
            screened = screen(part) if screen else part
            graph_votes = candidates.graph.held_out_votes(screened, rows)
            votes.append([graph_votes, *(other.held_out_votes(screened, rows) for other in candidates.others)])
        places.append(held_out)
    if not places:
        return None
    held_out = np.concatenate(places)
    return HeldOutVotes(
        candidates=candidates,
        places=held_out,
        fold_numbers=np.repeat(np.arange(len(places)), [len(fold) for fold in places]),
        truth=problem.targets[held_out].argmax(axis=1),
        weights=problem.trust[held_out] / problem.trust.mean(),
        votes=np.concatenate(votes, axis=1),
    )
