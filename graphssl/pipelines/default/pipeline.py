"""The steps of the default, in order."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from graphssl.confidence.folds import Checks
from graphssl.features.features import Features
from graphssl.learners.discriminant import fit_labels
from graphssl.methods import WNLL, Method, Problem
from graphssl.pipelines.default.blend import hold_out
from graphssl.pipelines.default.candidates import Candidate, choose_candidates
from graphssl.pipelines.default.graph_vote import GUESS_WEIGHT, fit_to_answer, graph_vote
from graphssl.pipelines.default.second_graph import SecondGraph
from graphssl.pipelines.default.votes import add_votes
from graphssl.pipelines.solver import Fit, Screen, check_by_refitting
from graphssl.runtime.rows import Matrix, collect

SMALLEST_SHARE = 0.05  # a candidate with no more of the vote is not worth a pass over the rows
UNHELPFUL_SHARE = 0.25  # the summary says so if the graph gets less


@dataclass(frozen=True)
class DefaultPipeline:
    """The solver that `method="auto"` selects for classes. The package's docstring has its equations."""

    second_graph: SecondGraph | None = None

    @property
    def method(self) -> Method:
        return WNLL()

    def fit(self, problem: Problem) -> Fit:
        features = _coordinates(problem)
        if features is None:
            return Fit(graph_vote(problem), "auto")

        candidates = choose_candidates(features, problem.rows)
        held_out = hold_out(problem, candidates)
        graph_alone = np.eye(1 + len(candidates.others))[0]
        mixture = held_out.best_mixture() if held_out else graph_alone
        graph_share, *shares = mixture.tolist()
        voters = [pair for pair in zip(candidates.others, shares, strict=True) if pair[1] > SMALLEST_SHARE]

        solution = graph_vote(problem)
        scores = solution.scores
        if voters:
            scores *= graph_share
        for candidate, share in voters:
            candidate.add_votes(problem, share, scores)

        guess_model, stretch = fit_to_answer(problem, scores, features.compact)
        second_graph = self.second_graph if len(problem.rows) < len(problem.graph) else None
        if second_graph:
            second = graph_vote(replace(problem, graph=second_graph.build(features, stretch, problem.rows)))
            second.scores *= graph_share
            scores += second.scores
            scores /= 1 + graph_share
            solution.convergence = solution.convergence.worst(second.convergence)
        add_votes(scores, GUESS_WEIGHT, guess_model, features.compact)

        return Fit(
            solution,
            _describe(graph_share, voters, second_graph is not None),
            checks=held_out.checks_of(mixture) if held_out else Checks(),
            second_opinion=partial(_classes_without_the_graph, problem, features.compact),
            blends_linear_models=True,
        )

    def cross_validate(self, problem: Problem, screen: Screen | None = None) -> Checks:
        features = _coordinates(problem)
        if features is None:
            return check_by_refitting(problem, graph_vote, self.method.cost, screen)
        held_out = hold_out(problem, choose_candidates(features, problem.rows), screen)
        return held_out.cross_fitted_checks() if held_out else Checks()


def _coordinates(problem: Problem) -> Features | None:
    return problem.points.coordinates if problem.points else None


def _classes_without_the_graph(problem: Problem, compact: Matrix) -> np.ndarray:
    known = compact[problem.rows].astype(float)
    origin = known.mean(axis=0)
    model = fit_labels(known - origin, problem.targets, np.ones(compact.shape[1]))
    model.intercepts -= origin @ model.slopes
    return collect(compact, lambda block: model(block).argmax(axis=1))


def _describe(graph_share: float, voters: list[tuple[Candidate, float]], has_second_graph: bool) -> str:
    if graph_share < UNHELPFUL_SHARE:
        shares = " and ".join(f"{candidate.name} has {share:.0%} of the vote" for candidate, share in voters)
        return f"auto: the graph does not help here, so {shares}"
    graphs = "wnll on this graph and one in a learned metric" if has_second_graph else "wnll"
    shares = "".join(f", with {share:.0%} of the vote to {candidate.name}" for candidate, share in voters)
    return f"auto: {graphs}{shares}"
