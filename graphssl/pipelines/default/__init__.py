"""The automatic default for classes: learners vote, and held-out labels decide how much each vote counts.

Every vote is an (n, c) matrix of size 1, where size(S) is the mean distance of an entry from its row's mean.

G, the graph's vote (`graph_vote`), corrects the scores U of `wnll` for having few labels. With b(k) the background
level of class k, a low percentile of its column, and m(k) the column's mean,

    G = (1 - r)·(U - b) / size(U - b) + r·(U / m) / size(U / m),        r = 0.4 + 0.6·min(1, Σb).

The other candidates (`candidates`) each give a vote V(j). At present there is one, the softmax of a linear
discriminant that is fitted to the labels alone.

The blend (`blend`) tries a few mixtures w of the candidates on held-out labels. If one gets h(w) of them right,

    posterior(w) ∝ prior(w)·exp(0.7·h(w)),        w* = Σ posterior(w)·w,        S = w*(0)·G + Σ w*(j)·V(j).

A second discriminant is then fitted to the classes that S gives. It casts a vote D, and defines a metric in which the
classes are rounder and farther apart. With G' the vote of a graph rebuilt in that metric (`second_graph`),

    scores = (S + w*(0)·G') / (1 + w*(0)) + 0.2·D,        or S + 0.2·D without a second graph.

Without features, or under a metric other than the Euclidean and the cosine, the scores are G. docs/defaults.md names
the data on which the constants were chosen.

To add a learner, write a `Candidate`, and give it a column in the mixtures of `candidates.choose_candidates`.
"""

from graphssl.pipelines.default.pipeline import DefaultPipeline
from graphssl.pipelines.default.second_graph import SecondGraph

__all__ = ["DefaultPipeline", "SecondGraph"]
