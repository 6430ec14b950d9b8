"""Published filters, for research.

All three start from H, the labelled block of label spreading's P = (1 - α)(I - αS)⁻¹ with its diagonal set to zero.
With the one-hot labels Y, row i of the support HY is then what spreading would say of i without i's own label.
H is dense, so they refuse many labels.
"""

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from graphssl.audit.evidence import Verdicts
from graphssl.audit.influence import labelled_block
from graphssl.errors import InputError
from graphssl.methods import Problem

ALPHA = 0.9  # the largest in the authors' experiments with their filters
MAX_LABELS = 5000  # H then takes 200 MB
RELIABILITY_STEPS = 500  # a tenth of the authors' number, for speed
LEARNING_RATE = 0.7  # the authors'
# Adam's usual constants.
MEAN_DECAY = 0.9
VARIANCE_DECAY = 0.999
ADAM_EPSILON = 1e-8


def lgc_lvo(problem: Problem, is_trusted: np.ndarray) -> Verdicts:
    """Removes the least consistent label in turn, until that one is its own row's best class.

    A label's consistency is its own class's share of its support. The score is 1 - consistency, plus 1 for a removed
    label. Afonso and Berton (2020), "Identifying noisy labels with a transductive semi-supervised leave-one-out
    filter".
    """
    labels = _RemainingLabels(problem, is_trusted)
    given = labels.given
    scores = np.zeros(len(given))
    while True:
        is_removable = labels.removable()
        inconsistency = np.where(is_removable, 1 - _consistency(labels.support, given), 0)
        scores[~labels.is_removed] = inconsistency[~labels.is_removed]
        worst = int(np.where(is_removable, scores, -1).argmax())
        if not is_removable[worst] or labels.support[worst, given[worst]] >= labels.support[worst].max():
            break
        labels.remove(worst)
        scores[worst] += 1
    rivals = np.where(labels.support.any(axis=1), labels.support.argmax(axis=1), given)
    return Verdicts(scores, rivals, labels.is_removed, sp.csr_matrix(labels.block))


def ldst(problem: Problem, is_trusted: np.ndarray) -> Verdicts:
    """Removes in turn the label that another class supports most strongly.

    Wang, Jiang and Chang (2009), "Label diagnosis through self tuning for web image search", go by the gradient
    Q ∝ (I - P)Z, where Z is Y with each class scaled to its original share. A label's own entry of Q is large merely
    for being remote, so this is the removal filter of Afonso's code with its corrected gradient, without degree
    weights: label i scores -min_{c ≠ y_i} Q_ic ∝ max_{c ≠ y_i} (HZ)_ic.

    That filter is told how many to remove. Here a label may go only while its rival outweighs its own class.
    Removed labels score above 1, the earliest highest.
    """
    labels = _RemainingLabels(problem, is_trusted)
    given = labels.given
    everyone = np.arange(len(given))
    original_sizes = labels.class_sizes()
    scores = np.zeros(len(given))
    rivals = given.copy()
    while True:
        support = labels.support * (original_sizes / np.maximum(labels.class_sizes(), 1))
        own_support = support[everyone, given]
        support[everyone, given] = 0
        rival_support = support.max(axis=1)
        is_contradicted = rival_support > own_support
        is_candidate = is_contradicted & labels.removable()
        if not is_candidate.any():
            break
        worst = int(np.where(is_candidate, rival_support, -1).argmax())
        scores[worst] = 2 - labels.is_removed.mean()
        rivals[worst] = support[worst].argmax()
        labels.remove(worst)

    is_open = labels.removable()
    scores[is_open] = rival_support[is_open] / (rival_support.max() or 1)
    is_kept_anyway = is_contradicted & ~labels.is_removed
    rivals[is_kept_anyway] = support[is_kept_anyway].argmax(axis=1)
    return Verdicts(scores, rivals, labels.is_removed, sp.csr_matrix(labels.block))


def reliability(problem: Problem, is_trusted: np.ndarray) -> Verdicts:
    """Learns a weight ω ≥ 0 per label that minimises the cross-entropy of softmax(Ĥ diag(ω) Y), by Adam.

    Ĥ is H with rows that sum to 1. The score is about 1 / (1 + ω); a label is flagged if ω is 0 and the others
    contradict it. After Afonso and Berton (2022), "Optimizing diffusion rate and label reliability in a graph-based
    semi-supervised classifier".
    """
    block = _spreading_block(problem)
    shares = block / np.maximum(block.sum(axis=1, keepdims=True), 1e-300)
    targets = problem.targets
    given = targets.argmax(axis=1)
    omega = np.ones(len(given))
    mean = np.zeros(len(given))
    variance = np.zeros(len(given))
    for step in range(1, RELIABILITY_STEPS + 1):
        probabilities = softmax(shares @ (omega[:, None] * targets), axis=1)
        gradient = np.vecdot(shares.T @ (probabilities - targets), targets) / len(given)
        mean = MEAN_DECAY * mean + (1 - MEAN_DECAY) * gradient
        variance = VARIANCE_DECAY * variance + (1 - VARIANCE_DECAY) * gradient**2
        unbiased_mean = mean / (1 - MEAN_DECAY**step)
        unbiased_variance = variance / (1 - VARIANCE_DECAY**step)
        omega = np.maximum(omega - LEARNING_RATE * unbiased_mean / (np.sqrt(unbiased_variance) + ADAM_EPSILON), 0)

    rivals = probabilities.argmax(axis=1)
    tie_break = 0.01 * np.vecdot(probabilities, targets)  # many weights reach 0; the others' verdict orders those
    scores = np.where(is_trusted, 0, (1 - tie_break) / (1 + omega))
    flagged = (omega == 0) & (rivals != given) & ~is_trusted
    return Verdicts(scores, rivals, flagged, sp.csr_matrix(block))


class _RemainingLabels:
    """The labels that a filter has not yet removed, and the (l, C) support that they give."""

    def __init__(self, problem: Problem, is_trusted: np.ndarray) -> None:
        self.block = _spreading_block(problem)
        self.given = problem.targets.argmax(axis=1)
        self.support = self.block @ problem.targets
        self.is_removed = np.zeros(len(self.given), bool)
        self._is_trusted = is_trusted

    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.given[~self.is_removed], minlength=self.support.shape[1])

    def removable(self) -> np.ndarray:
        """(l,) neither removed, nor trusted, nor the last of its class."""
        return ~self.is_removed & ~self._is_trusted & (self.class_sizes()[self.given] > 1)

    def remove(self, label: int) -> None:
        self.is_removed[label] = True
        own_class = self.given[label]
        # Summed afresh: subtracting a large entry would leave its rounding error among small ones.
        self.support[:, own_class] = self.block @ ((self.given == own_class) & ~self.is_removed)


def _spreading_block(problem: Problem) -> np.ndarray:
    """(l, l) H, from P = μ D^½ (L + μD)⁻¹ D^½ with μ = (1 - α) / α."""
    if len(problem.rows) > MAX_LABELS:
        raise InputError(
            f"This detector takes at most {MAX_LABELS:,} labels, not {len(problem.rows):,}; the default has no limit."
        )
    mu = (1 - ALPHA) / ALPHA
    roots = np.sqrt(problem.graph.degrees[problem.rows])
    return mu * roots[:, None] * labelled_block(problem.graph, problem.rows, mu, 1e-10) * roots


def _consistency(support: np.ndarray, given: np.ndarray) -> np.ndarray:
    """A label that no other reaches counts as consistent."""
    totals = support.sum(axis=1)
    return np.divide(support[np.arange(len(given)), given], totals, out=np.ones(len(given)), where=totals > 0)
