"""The default detector: leave-one-out evidence from the graph and the features, under a model of label noise."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from graphssl.audit.influence import label_influence
from graphssl.graphs.edges import with_values
from graphssl.learners.discriminant import fit_guesses
from graphssl.methods import Problem
from graphssl.neighbors.space import FAST_METRICS
from graphssl.runtime.jit import kernel
from graphssl.runtime.rows import sample_rows

ROUNDS = 4
SMOOTHING = 0.02
SHARPNESSES = (0.5, 0.75, 1, 1.5, 2, 3, 4.5)
MODEL_SHARES = (0, 0.15, 0.35, 0.6, 0.85)
NOISE_RATES = (0.003, 0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4)
LABELS_TO_LEARN_MOVES = 30  # per class
MOVES_PRIOR = 3
SURE = 0.6


class Verdicts(NamedTuple):
    """For each labelled row."""

    scores: np.ndarray  # higher is more suspect
    rivals: np.ndarray  # the class that the evidence favours
    flagged: np.ndarray
    influence: sp.csr_matrix


def weigh_evidence(problem: Problem, is_trusted: np.ndarray) -> Verdicts:
    """Each score is the probability that the label is wrong, given all the others.

    The graph's evidence is that of LGC_LVOf (Afonso and Berton 2020, "Identifying noisy labels with a
    transductive semi-supervised leave-one-out filter"), but a label loses only as much of its say as it is doubted.
    """
    influence = _balanced(label_influence(problem.graph, problem.rows, problem.random_state))
    by_witness, given, classes = influence.T.tocsr(), problem.targets.argmax(axis=1), problem.targets.shape[1]
    # A class's only label has no peer to vouch for it, which is no evidence against it.
    is_safe = is_trusted | (np.bincount(given)[given] == 1)
    # Sparse labels are heard from afar, where a class with more of them would simply be louder.
    levelling = min(1, np.log(len(problem.graph) / len(given)) / np.log(100))
    known, belief, model = _known_features(problem), np.ones(len(given)), np.zeros((len(given), classes))
    support = influence @ problem.targets
    judged = sample_rows(np.flatnonzero(~is_safe & support.any(axis=1)), max(200, 10_000 // classes))
    moves = (1 - np.eye(classes)) / (classes - 1)  # [g, k]: the chance that a wrong label on class k reads g
    for round_ in range(ROUNDS):
        mass = np.bincount(given, belief, classes)
        volume = (1 + mass) ** -levelling, (1 + np.maximum(mass[given] - belief, 0)) ** -levelling
        if known is not None and round_ % 2 == 0:
            model = _leave_one_out_odds(known, given, belief, classes)
        graph = _log_shares(support[judged], given[judged], volume[0], volume[1][judged])
        unit = _typical_lead(graph) / 2
        if len(judged) >= LABELS_TO_LEARN_MOVES * classes:
            # From sharp evidence, or else a steady confusion would be explained away as the evidence's own error.
            moves = _fit_moves(softmax(3 * graph / unit, axis=1), given[judged], 0.1, moves)
        sharpness, share, noise = _fit_noise_model(graph / unit, model[judged], given[judged], moves)
        power, model_odds = sharpness * (1 - share) / unit, sharpness * share * model
        order = np.argsort(np.vecdot(support, problem.targets) / (support.sum(axis=1) + 1e-300), kind="stable")
        if round_ < ROUNDS - 1:
            _doubt_in_turn(
                order[~is_safe[order]], by_witness.indptr, by_witness.indices, by_witness.data, given, support,
                *volume, power, model_odds, noise, moves, belief,
            )  # fmt: skip
    log_odds = power * _log_shares(support, given, *volume) + model_odds
    wrong = np.where(is_safe, 0, _chances_really(softmax(log_odds, axis=1), given, noise, moves).sum(axis=1))
    rivals = np.where(
        is_safe | (log_odds.max(axis=1) <= np.vecdot(log_odds, problem.targets)), given, log_odds.argmax(axis=1)
    )
    return Verdicts(wrong, rivals, (wrong > SURE) & (rivals != given), influence)


def _balanced(influence: sp.csr_matrix) -> sp.csr_matrix:
    """Sinkhorn's scaling, so that a label in a crowded spot has no more say than another."""
    heard = np.ones(influence.shape[0])
    for _ in range(8):
        hearing = 1 / np.maximum(influence @ heard, 1e-100)
        heard = np.sqrt(heard / np.clip(influence.T @ hearing, 1e-3, None))
    return with_values(influence, influence.data * heard[influence.indices])


def _typical_lead(log_odds: np.ndarray) -> float:
    best_two = np.partition(log_odds, -2, axis=1)[:, -2:]
    return max(float(np.diff(best_two).mean()), 1e-12) if len(log_odds) else 1.0


def _known_features(problem: Problem) -> np.ndarray | None:
    points = problem.points
    if points is None or points.features is None or points.search.metric not in FAST_METRICS:
        return None
    return points.labelled_compact


def _leave_one_out_odds(known: np.ndarray, given: np.ndarray, belief: np.ndarray, classes: int) -> np.ndarray:
    """Distances to the class means, with each row taken out of its own; scaled to a typical lead of 2."""
    fitted = sample_rows(np.flatnonzero(belief > 0.5), 8192)
    rows = known - known[fitted].mean(axis=0)
    if len(fitted) > 4 * (rows.shape[1] + classes):  # with fewer, the metric would learn each row's own label
        rows = rows @ fit_guesses(rows[fitted], given[fitted], classes)[1].astype(np.float32)
    members = sp.csr_matrix((belief.astype(np.float32), (given, np.arange(len(given)))), (classes, len(given)))
    mass = np.maximum(np.bincount(given, belief, classes), 1e-9)
    means, own = (members @ rows / mass[:, None]).astype(np.float32), (np.arange(len(given)), given)
    distances = (np.vecdot(rows, rows)[:, None] - 2 * rows @ means.T + np.vecdot(means, means)).astype(float)
    counts = np.tile(mass, (len(given), 1))
    counts[own] = np.maximum(mass[given] - belief, 0.1)
    distances[own] *= (mass[given] / counts[own]) ** 2
    distances /= 1 + 1 / counts  # a mean of few rows is farther from everything
    return np.asarray(-2 * distances / _typical_lead(-sample_rows(distances, 2000)))


def _log_shares(support: np.ndarray, given: np.ndarray, volume: np.ndarray, own_volume: np.ndarray) -> np.ndarray:
    heard, own = np.maximum(support, 0) * volume, (np.arange(len(given)), given)
    heard[own] *= own_volume / volume[given]
    return np.log(heard / (heard.sum(axis=1, keepdims=True) + 1e-300) + SMOOTHING / heard.shape[1])


def _chances_really(chances: np.ndarray, given: np.ndarray, noise: float, moves: np.ndarray) -> np.ndarray:
    """For each label and each other class, the chance that the row really is of that class."""
    others = noise * chances * moves[given]
    return np.asarray(others / (others.sum(axis=1) + (1 - noise) * chances[np.arange(len(given)), given])[:, None])


def _fit_moves(chances: np.ndarray, given: np.ndarray, noise: float, moves: np.ndarray) -> np.ndarray:
    """People confuse some classes more than others: a few steps of EM on where wrong labels go."""
    for _ in range(3):
        counts = MOVES_PRIOR * (1 - np.eye(len(moves))) / (len(moves) - 1)
        np.add.at(counts, given, _chances_really(chances, given, noise, moves))
        moves = counts / counts.sum(axis=0)
    return moves


def _fit_noise_model(
    graph: np.ndarray, model: np.ndarray, given: np.ndarray, moves: np.ndarray
) -> tuple[float, float, float]:
    """The likeliest sharpness of the evidence, the model's share in it, and the rate of wrong labels."""
    rates, sharpness = np.array(NOISE_RATES)[:, None, None], np.array(SHARPNESSES)
    # Priors that matter with a few dozen labels: some noise, fairly sharp evidence, and mostly the graph's.
    prior = -(np.log(rates[:, 0] / 0.1) ** 2) / 4 - 3 * np.log(sharpness / 1.5) ** 2
    best = (-np.inf, 1.0, 0.0, NOISE_RATES[0])
    for share in MODEL_SHARES if model.any() else (0,):
        chances = softmax(sharpness[:, None, None] * ((1 - share) * graph + share * model), axis=2)
        own, others = chances[:, np.arange(len(given)), given], np.vecdot(chances, moves[given])
        fits = np.log((1 - rates) * own + rates * others).sum(axis=2) + prior - 6 * share
        rate, sharp = np.unravel_index(fits.argmax(), fits.shape)
        best = max(best, (fits.max(), SHARPNESSES[sharp], share, NOISE_RATES[rate]))
    return best[1:]


@kernel
def _doubt_in_turn(
    order: np.ndarray, starts: np.ndarray, hearers: np.ndarray, strengths: np.ndarray, given: np.ndarray,
    support: np.ndarray, volume: np.ndarray, own_volume: np.ndarray, power: float, model: np.ndarray, noise: float,
    moves: np.ndarray, belief: np.ndarray,
) -> None:  # fmt: skip
    """Update one label's belief at a time, worst first, so that a wrong label stops vouching for the next."""
    classes = support.shape[1]
    odds = np.empty(classes)
    for label in order:
        total, top = 1e-300, -np.inf
        for column in range(classes):
            odds[column] = max(support[label, column], 0.0) * (
                own_volume[label] if column == given[label] else volume[column]
            )
            total += odds[column]
        for column in range(classes):
            odds[column] = power * np.log(odds[column] / total + SMOOTHING / classes) + model[label, column]
            top = max(top, odds[column])
        own, others = (1 - noise) * np.exp(odds[given[label]] - top), 0.0
        for column in range(classes):
            others += np.exp(odds[column] - top) * noise * moves[given[label], column]
        change = own / (own + others) - belief[label]
        belief[label] += change
        for entry in range(starts[label], starts[label + 1]):
            support[hearers[entry], given[label]] += change * strengths[entry]
