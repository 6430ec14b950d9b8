"""What fit_priors.py maximises: the points of a blend, made smooth, with their gradient."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from graphssl.pipelines.default.priors import EVIDENCE, LEVELLING

SHARPNESS = 12  # of the softmax that stands in for the argmax
# The ridge penalty, on points as a share of 1. Constants and evidence are few, and are held back less.
PENALTY = 5e-5
LIGHT_PENALTY = 1e-5
STEPS = 40
# The terms that each prior may use. The fewer its sets, the fewer its terms.
TRAITS = ("constant", "labels", "table", "words", "wide", "discrete", "diffuse", "rows")
TERMS = {
    "features": (*TRAITS, "classes"),
    "features again": TRAITS,
    "links": ("constant", "labels"),
    "numbers": ("constant",),
    "tags": ("constant", "labels", "wide"),
}
LEVELLING_TERMS = ("constant", "labels", "diffuse")


@dataclass
class ClassRun:
    """J candidates' votes, (J, c, rows), and their means, (J, c), in the order of `evidence`."""

    terms: dict
    evidence: dict
    votes: np.ndarray
    means: np.ndarray
    truth: np.ndarray
    weights: np.ndarray

    def scores(self, shares, levelling):
        shares = shares.astype(np.float32)
        blend = (shares @ self.votes.reshape(len(shares), -1)).reshape(self.votes.shape[1:])
        return blend - np.float32(levelling) * (shares @ self.means)[:, None]

    def points(self, prior):
        shares = np.array(list(prior.shares(self.terms, self.evidence).values()))
        return 100 * self.weights @ (self.scores(shares, prior.levelling(self.terms)).argmax(axis=0) == self.truth)

    def merit(self, shares, levelling):
        """The weighted chance of the true class, and its derivatives by the shares and by γ."""
        scores = SHARPNESS * self.scores(shares, levelling)
        chances = np.exp(np.maximum(scores - scores.max(axis=0), -30))
        chances /= chances.sum(axis=0)
        true = self.truth, np.arange(len(self.truth))
        gained = (self.weights * chances[true]).astype(np.float32)
        slopes = -chances * gained
        slopes[true] += gained
        by_means = SHARPNESS * self.means @ slopes.sum(axis=1)
        by_shares = SHARPNESS * self.votes.reshape(len(shares), -1) @ slopes.ravel() - levelling * by_means
        return float(gained.sum()), by_shares, -shares @ by_means


@dataclass
class ValueRun:
    """`products` is (J, J): the mean products of the candidates' errors, as shares of the targets' variance."""

    terms: dict
    evidence: dict
    products: np.ndarray

    def points(self, prior):
        shares = np.array(list(prior.shares(self.terms, self.evidence).values()))
        return 100 * max(0, 1 - shares @ self.products @ shares)

    def merit(self, shares, levelling):
        """R², and its derivatives."""
        return 1 - shares @ self.products @ shares, -2 * self.products @ shares, 0.0


def fit_prior(name, runs, weights):
    """The coefficients, as `Prior` takes them."""
    candidates = list(dict.fromkeys(candidate for run in runs for candidate in run.evidence))
    kinds = list(dict.fromkeys(kind for run in runs for found in run.evidence.values() for kind in found))
    keys = [(candidate, term) for candidate in candidates for term in TERMS[name]]
    keys += [(EVIDENCE, kind) for kind in kinds]
    if isinstance(runs[0], ClassRun):
        keys += [(LEVELLING, term) for term in LEVELLING_TERMS if term in TERMS[name]]
    designs = [_design(run, keys) for run in runs]
    weights = np.array(weights) / sum(weights)
    penalties = np.array(
        [LIGHT_PENALTY if owner == EVIDENCE or term == "constant" else PENALTY for owner, term in keys]
    )

    def loss(coefficients):
        total = penalties @ coefficients**2
        gradient = 2 * penalties * coefficients
        for run, design, weight in zip(runs, designs, weights, strict=True):
            *log_odds, levelling = design @ coefficients
            shares = softmax(log_odds)
            merit, by_shares, by_levelling = run.merit(shares, levelling)
            total -= weight * merit
            gradient -= weight * np.append(shares * (by_shares - shares @ by_shares), by_levelling) @ design
        return 100 * total, 100 * gradient

    found = minimize(loss, np.zeros(len(keys)), jac=True, method="L-BFGS-B", options={"maxiter": STEPS, "ftol": 1e-6})
    coefficients = {}
    for (owner, term), value in zip(keys, found.x.round(2).tolist(), strict=True):
        coefficients.setdefault(owner, {})[term] = value + 0.0  # no negative zeros
    return coefficients


def _design(run, keys):
    """(J + 1, keys): the matrix that takes the coefficients to the candidates' log-odds, and last to γ."""
    lines = [{candidate: run.terms, EVIDENCE: evidence} for candidate, evidence in run.evidence.items()]
    lines.append({LEVELLING: run.terms})
    return np.array([[line.get(owner, {}).get(term, 0) for owner, term in keys] for line in lines])
