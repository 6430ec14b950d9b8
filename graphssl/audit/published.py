"""Published filters, for research. Each holds a dense block, so it refuses many labels."""

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from graphssl.audit.evidence import Verdicts
from graphssl.audit.influence import labelled_block
from graphssl.errors import InputError
from graphssl.methods import Problem
from graphssl.methods.spreading import spreader

ALPHA = 0.9
MOST_LABELS = 5000
RELIABILITY_STEPS = 500


def _spreading_block(problem: Problem) -> np.ndarray:
    """The labelled block of P = (1 - α)(I - αS)⁻¹, without its diagonal."""
    if len(problem.rows) > MOST_LABELS:
        raise InputError(
            f"This detector takes at most {MOST_LABELS:,} labels, not {len(problem.rows):,}; the default has no limit."
        )
    mu, roots = (1 - ALPHA) / ALPHA, np.sqrt(problem.graph.degrees[problem.rows])
    return np.asarray(mu * roots[:, None] * labelled_block(problem.graph, problem.rows, mu, 1e-10) * roots)


def _consistency(support: np.ndarray, given: np.ndarray) -> np.ndarray:
    """A label that no other reaches counts as consistent."""
    totals = support.sum(axis=1)
    return np.divide(support[np.arange(len(given)), given], totals, out=np.ones(len(given)), where=totals > 0)


def lgc_lvo(problem: Problem, is_trusted: np.ndarray) -> Verdicts:
    """Removes the least consistent label in turn, until each that is left is its own row's best class.

    Afonso and Berton (2020). The score is 1 - consistency, plus 1 for a removed label.
    """
    block, given, targets = _spreading_block(problem), problem.targets.argmax(axis=1), problem.targets.copy()
    support, flagged, scores = block @ targets, np.zeros(len(given), bool), np.zeros(len(given))
    while True:
        is_open = ~flagged & ~is_trusted & (np.count_nonzero(targets, axis=0)[given] > 1)
        scores[~flagged] = np.where(is_open, 1 - _consistency(support, given), 0)[~flagged]
        worst = np.where(is_open, scores, -1).argmax()
        if not is_open[worst] or support[worst, given[worst]] >= support[worst].max():
            return Verdicts(
                scores, np.where(support.any(axis=1), support.argmax(axis=1), given), flagged, sp.csr_matrix(block)
            )
        flagged[worst], targets[worst] = True, 0
        scores[worst] += 1
        support[:, given[worst]] = block @ targets[:, given[worst]]


def ldst(problem: Problem, is_trusted: np.ndarray) -> Verdicts:
    """Each round unlabels the label with the largest entry of Q = (I - P)Z, and labels the row with the smallest.

    After Wang, Jiang and Chang (2009), "Label diagnosis through self tuning for web image search", without
    degree weights. It runs as many rounds as there are labels that their own row's scores contradict without them.
    """
    block, given = _spreading_block(problem), problem.targets.argmax(axis=1)
    support = block @ problem.targets
    rivals = np.where(support.any(axis=1), support.argmax(axis=1), given)
    labels, flagged, scores = (
        np.zeros((len(problem.graph), support.shape[1])),
        np.zeros(len(given), bool),
        np.zeros(len(given)),
    )
    labels[problem.rows] = problem.targets
    rounds, spread = int((rivals != given).sum()), spreader(problem, ALPHA, 1e-6)
    for round_ in range(rounds + 1):
        rows, weights = np.flatnonzero(labels.any(axis=1)), labels * (problem.targets.mean(axis=0) / labels.sum(axis=0))
        gradient = weights - spread(rows, weights[rows], fades=False).x
        own = gradient[problem.rows, given] / weights.max()
        is_open = ~flagged & ~is_trusted & (np.count_nonzero(labels, axis=0)[given] > 1)
        scores[~flagged] = np.where(is_open, own, 0)[~flagged]
        if round_ == rounds or not is_open.any():
            break
        worst = np.where(is_open, own, -np.inf).argmax()
        flagged[worst], scores[worst], labels[problem.rows[worst]] = True, 2 - round_ / rounds, 0
        gradient[rows] = gradient[problem.rows] = np.inf
        if np.isfinite(gradient.min()):
            labels[np.unravel_index(gradient.argmin(), gradient.shape)] = 1
    return Verdicts(scores, rivals, flagged, sp.csr_matrix(block))


def reliability(problem: Problem, is_trusted: np.ndarray) -> Verdicts:
    """Learns a weight ω per label that minimises the others' leave-one-out cross-entropy, by Adam.

    After Afonso and Berton (2022), "Optimizing diffusion rate and label reliability in a graph-based
    semi-supervised classifier". The score is 1 / (1 + ω); a label is flagged if ω is 0 and the others contradict it.
    """
    block, targets, given = _spreading_block(problem), problem.targets, problem.targets.argmax(axis=1)
    shares = block / np.maximum(block.sum(axis=1, keepdims=True), 1e-300)
    omega, drift, size = np.ones(len(given)), np.zeros(len(given)), np.zeros(len(given))
    for step in range(1, RELIABILITY_STEPS + 1):
        chances = softmax(shares @ (omega[:, None] * targets), axis=1)
        gradient = np.vecdot(shares.T @ (chances - targets), targets) / len(given)
        drift, size = 0.9 * drift + 0.1 * gradient, 0.999 * size + 0.001 * gradient**2
        omega = np.maximum(omega - 0.7 * drift / (1 - 0.9**step) / (np.sqrt(size / (1 - 0.999**step)) + 1e-8), 0)
    rivals = chances.argmax(axis=1)
    # Many labels reach 0, so the others' verdict orders those.
    scores = np.where(is_trusted, 0, (1 - 0.01 * np.vecdot(chances, targets)) / (1 + omega))
    return Verdicts(scores, rivals, (omega == 0) & (rivals != given) & ~is_trusted, sp.csr_matrix(block))
