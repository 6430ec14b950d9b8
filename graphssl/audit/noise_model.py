"""Fits the audit's model of label noise to the labels. `evidence.py` defines the symbols."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

# The grid that the fit searches. A few dozen labels could not tell finer steps apart.
SHARPNESSES = (0.5, 0.75, 1, 1.5, 2, 3, 4.5)
FEATURE_SHARES = (0, 0.15, 0.35, 0.6, 0.85)
NOISE_RATES = (0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4)
# Priors, which matter only with few labels: some noise, fairly sharp evidence, and mostly the graph's.
# The first two are log-normal, and the last is exponential.
USUAL_NOISE_RATE = 0.1
NOISE_RATE_PENALTY = 0.25
USUAL_SHARPNESS = 1.5
SHARPNESS_PENALTY = 3
FEATURE_SHARE_PENALTY = 6
# T is fitted to sharp evidence, or else a steady confusion would be explained away as the evidence's own error.
TRANSITION_SHARPNESS = 3
TRANSITION_PSEUDOCOUNT = 3  # wrong labels per class, spread evenly, so that no confusion is ruled out
EM_STEPS = 3  # each round of the audit goes on from the last


class NoiseModel(NamedTuple):
    sharpness: float  # β
    feature_share: float  # m
    noise_rate: float  # η


def typical_lead(evidence: np.ndarray) -> float:
    """The mean over the rows of (labels, C) `evidence` of the best class's lead over the second."""
    if not len(evidence):
        return 1.0
    best_two = np.partition(evidence, -2, axis=1)[:, -2:]
    return max(float(np.diff(best_two).mean()), 1e-12)


def uniform_transitions(n_classes: int) -> np.ndarray:
    """(C, C) T, where T[y, c] is the probability that a wrong label on a row of class c reads y."""
    return (1 - np.eye(n_classes)) / (n_classes - 1)


def wrong_class_posterior(
    probabilities: np.ndarray, given: np.ndarray, noise_rate: float, transitions: np.ndarray
) -> np.ndarray:
    """(labels, C) the probability that the label is wrong and the row is of each class, from p of the same shape."""
    if_wrong = noise_rate * probabilities * transitions[given]
    if_right = (1 - noise_rate) * probabilities[np.arange(len(given)), given]
    return if_wrong / (if_wrong.sum(axis=1) + if_right)[:, None]


def fit_transitions(evidence: np.ndarray, given: np.ndarray, transitions: np.ndarray) -> np.ndarray:
    """People confuse some classes more than others: EM steps on T, from `transitions` and (labels, C) `evidence`."""
    probabilities = softmax(TRANSITION_SHARPNESS * evidence, axis=1)
    for _ in range(EM_STEPS):
        counts = TRANSITION_PSEUDOCOUNT * uniform_transitions(len(transitions))
        np.add.at(counts, given, wrong_class_posterior(probabilities, given, USUAL_NOISE_RATE, transitions))
        transitions = counts / counts.sum(axis=0)
    return transitions


def fit_noise_model(
    from_graph: np.ndarray, from_features: np.ndarray, given: np.ndarray, transitions: np.ndarray
) -> NoiseModel:
    """The point of the grid that maximises Σ_i log Σ_c P(y_i | c) p_ic plus the log prior.

    Both kinds of evidence are (labels, C), and `from_features` is all zero where there are no features.
    """
    rates = np.array(NOISE_RATES)
    sharpnesses = np.array(SHARPNESSES)
    rate_penalties = NOISE_RATE_PENALTY * np.log(rates / USUAL_NOISE_RATE) ** 2
    sharpness_penalties = SHARPNESS_PENALTY * np.log(sharpnesses / USUAL_SHARPNESS) ** 2
    log_prior = -rate_penalties[:, None] - sharpness_penalties  # (rates, sharpnesses)

    fits = []
    for share in FEATURE_SHARES if from_features.any() else (0,):
        evidence = (1 - share) * from_graph + share * from_features
        probabilities = softmax(sharpnesses[:, None, None] * evidence, axis=2)  # (sharpnesses, labels, C)
        if_right = probabilities[:, np.arange(len(given)), given]
        if_wrong = np.vecdot(probabilities, transitions[given])
        likelihoods = (1 - rates[:, None, None]) * if_right + rates[:, None, None] * if_wrong
        log_posterior = np.log(likelihoods).sum(axis=2) + log_prior - FEATURE_SHARE_PENALTY * share
        rate, sharpness = np.unravel_index(log_posterior.argmax(), log_posterior.shape)
        fits.append((log_posterior.max(), NoiseModel(SHARPNESSES[sharpness], share, NOISE_RATES[rate])))
    _, best = max(fits)
    return best
