"""The default detector: the probability that each label is wrong, given all the others.

There are l labels and C classes. Label i reads y_i, and its belief b_i is the current probability that it is right.
H is the (l, l) influence of one label on another through the graph, with a zero diagonal (`influence.py`).

    support             S_ic = Σ_j H_ij b_j [y_j = c]
    class weight        v_ic = (1 + Σ_{j ≠ i} b_j [y_j = c])^-λ
    graph evidence      g_ic = log(v_ic S_ic / Σ_k v_ik S_ik + ε / C)
    feature evidence    f_ic = -‖x_i - mean of class c without i‖², scaled (`class_means.py`)
    true class          p_i  = softmax(β ((1 - m) g_i / u + m f_i)), where u scales g to a typical lead of 2
    label noise         P(y | c) = 1 - η if y = c, else η T_yc
    score               1 - b_i = η Σ_c T_{y_i c} p_ic / ((1 - η) p_{i y_i} + η Σ_c T_{y_i c} p_ic)

Each round fits the sharpness β, the features' share m, the noise rate η and the transition matrix T to the labels
(`noise_model.py`), and then updates the beliefs one at a time. The graph evidence is that of LGC_LVOf (Afonso and
Berton 2020, "Identifying noisy labels with a transductive semi-supervised leave-one-out filter"), but where that
removes a label, here it loses only as much influence as it is doubted.

`benchmarks/labelling.py` measures the effect of the constants here and in those three modules.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from graphssl.audit.class_means import feature_evidence, labelled_features
from graphssl.audit.influence import equalise_influence, label_influence
from graphssl.audit.noise_model import (
    fit_noise_model,
    fit_transitions,
    typical_lead,
    uniform_transitions,
    wrong_class_posterior,
)
from graphssl.methods import Problem
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import sample_rows

ROUNDS = 4  # fits of the model, with a pass over the beliefs between each two
SMOOTHING = 0.02  # ε: a class with no support is unlikely, but not impossible
# λ rises from 0 where every row is labelled to 1 at this many rows per label. Sparse labels act from afar, where a
# class with more of them would win by numbers alone.
ROWS_PER_SPARSE_LABEL = 100
# The model has few parameters, so it is fitted to a sample: this many labels × classes, and at least so many labels.
FITTED_SCORES = 10_000
MIN_FITTED_LABELS = 200
LABELS_PER_CLASS_FOR_TRANSITIONS = 30  # with fewer, there are too few wrong ones to show a pattern
FLAG_THRESHOLD = 0.6  # somewhat over a half, so that a toss-up is not flagged
TINY = 1e-300  # keeps 0 / 0 at 0


class Verdicts(NamedTuple):
    """What a detector says of each of the l labels."""

    scores: np.ndarray  # (l,) higher is more suspect
    rivals: np.ndarray  # (l,) the class that the evidence favours, which may be the given one
    flagged: np.ndarray  # (l,)
    influence: sp.csr_matrix  # (l, l) of the column's label on the row's


def weigh_evidence(problem: Problem, is_trusted: np.ndarray) -> Verdicts:
    """Score the problem's one-hot labels by the model above. Those under the (l,) mask `is_trusted` score 0."""
    n_labels, n_classes = problem.targets.shape
    given = problem.targets.argmax(axis=1)
    # A class's only label has no peer to vouch for it, which is no evidence against it.
    is_exempt = is_trusted | (np.bincount(given)[given] == 1)
    influence = equalise_influence(label_influence(problem.graph, problem.rows, problem.random_state))
    influence_by_source = influence.T.tocsr()
    balancing = min(1, np.log(len(problem.graph) / n_labels) / np.log(ROWS_PER_SPARSE_LABEL))  # λ
    features = labelled_features(problem)

    beliefs = np.ones(n_labels)
    support = influence @ problem.targets
    from_features = np.zeros((n_labels, n_classes))
    transitions = uniform_transitions(n_classes)
    sample_size = max(MIN_FITTED_LABELS, FITTED_SCORES // n_classes)
    sample = sample_rows(np.flatnonzero(~is_exempt & support.any(axis=1)), sample_size)
    for round_number in range(ROUNDS):
        class_weights, own_weights = _class_weights(given, beliefs, n_classes, balancing)
        if features is not None and round_number % 2 == 0:  # the costliest step, so only every other round
            from_features = feature_evidence(features, given, beliefs, n_classes)
        from_graph = _graph_evidence(support[sample], given[sample], class_weights, own_weights[sample])
        unit = typical_lead(from_graph) / 2
        if len(sample) >= LABELS_PER_CLASS_FOR_TRANSITIONS * n_classes:
            transitions = fit_transitions(from_graph / unit, given[sample], transitions)
        model = fit_noise_model(from_graph / unit, from_features[sample], given[sample], transitions)
        graph_factor = model.sharpness * (1 - model.feature_share) / unit
        feature_logits = model.sharpness * model.feature_share * from_features
        if round_number == ROUNDS - 1:
            break
        consistency = np.vecdot(support, problem.targets) / (support.sum(axis=1) + TINY)
        worst_first = np.argsort(consistency, kind="stable")
        _update_beliefs(
            worst_first[~is_exempt[worst_first]],
            given,
            (influence_by_source.indptr, influence_by_source.indices, influence_by_source.data),
            (class_weights, own_weights),
            (graph_factor, feature_logits, model.noise_rate, transitions),
            beliefs,
            support,
        )

    logits = graph_factor * _graph_evidence(support, given, class_weights, own_weights) + feature_logits
    scores = wrong_class_posterior(softmax(logits, axis=1), given, model.noise_rate, transitions).sum(axis=1)
    scores[is_exempt] = 0
    is_contradicted = ~is_exempt & (logits.max(axis=1) > np.vecdot(logits, problem.targets))
    rivals = np.where(is_contradicted, logits.argmax(axis=1), given)
    return Verdicts(scores, rivals, is_contradicted & (scores > FLAG_THRESHOLD), influence)


def _class_weights(
    given: np.ndarray, beliefs: np.ndarray, n_classes: int, balancing: float
) -> tuple[np.ndarray, np.ndarray]:
    """v, in two parts: (C,) for a class other than the label's, and (l,) for each label's own class, without it."""
    class_sizes = np.bincount(given, beliefs, n_classes)
    own_sizes = np.maximum(class_sizes[given] - beliefs, 0)
    return (1 + class_sizes) ** -balancing, (1 + own_sizes) ** -balancing


def _graph_evidence(
    support: np.ndarray, given: np.ndarray, class_weights: np.ndarray, own_weights: np.ndarray
) -> np.ndarray:
    """g, of the shape of `support`: (labels, C)."""
    weighted = np.maximum(support, 0) * class_weights  # updates can round the support to just below 0
    weighted[np.arange(len(given)), given] *= own_weights / class_weights[given]
    shares = weighted / (weighted.sum(axis=1, keepdims=True) + TINY)
    return np.log(shares + SMOOTHING / support.shape[1])


@kernel
def _update_beliefs(
    order: np.ndarray,
    given: np.ndarray,
    influence_by_source: tuple[np.ndarray, np.ndarray, np.ndarray],
    weights: tuple[np.ndarray, np.ndarray],
    model: tuple[float, np.ndarray, float, np.ndarray],
    beliefs: np.ndarray,
    support: np.ndarray,
) -> None:
    """Update `beliefs` and `support` one label at a time, so that a wrong label stops vouching for the next."""
    indptr, influenced, strengths = influence_by_source
    class_weights, own_weights = weights
    graph_factor, feature_logits, noise_rate, transitions = model
    n_classes = support.shape[1]
    weighted = np.empty(n_classes)
    logits = np.empty(n_classes)
    for label in order:
        own_class = given[label]
        total = TINY
        for c in range(n_classes):
            weighted[c] = max(support[label, c], 0.0) * (own_weights[label] if c == own_class else class_weights[c])
            total += weighted[c]
        largest = -np.inf
        for c in range(n_classes):
            logits[c] = graph_factor * np.log(weighted[c] / total + SMOOTHING / n_classes) + feature_logits[label, c]
            largest = max(largest, logits[c])

        if_right = (1 - noise_rate) * np.exp(logits[own_class] - largest)
        if_wrong = 0.0
        for c in range(n_classes):
            if_wrong += np.exp(logits[c] - largest) * noise_rate * transitions[own_class, c]
        change = if_right / (if_right + if_wrong) - beliefs[label]
        beliefs[label] += change
        for entry in range(indptr[label], indptr[label + 1]):
            support[influenced[entry], own_class] += change * strengths[entry]
