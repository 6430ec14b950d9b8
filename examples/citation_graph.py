"""Finds the field of each paper in a citation graph, from the links alone and then with the papers' words too.

The papers are simulated: each cites earlier ones, mostly the well-cited of its own field.
"""

import networkx as nx
import numpy as np

import graphssl

PAPERS, FIELDS, WORDS = 3000, 4, 300
rng = np.random.default_rng(0)
field = np.arange(PAPERS) % FIELDS
cited = [[paper] for paper in range(FIELDS)]  # per field; a paper appears once more for each citation
citations = nx.DiGraph()
citations.add_nodes_from(range(PAPERS))
for paper in range(FIELDS, PAPERS):
    for source in np.where(rng.random(3) < 0.85, field[paper], rng.integers(FIELDS, size=3)):
        citations.add_edge(paper, earlier := cited[source][rng.integers(len(cited[source]))])
        cited[source].append(earlier)
    cited[field[paper]].append(paper)
words = rng.poisson(0.05 + 0.1 * (np.arange(WORDS) % FIELDS == field[:, None]))

known = {paper: field[paper] for paper in range(PAPERS - 20 * FIELDS, PAPERS)}
by_links = graphssl.propagate(citations, known, method="poisson")
y = [known.get(paper) for paper in range(PAPERS)]
with_words = graphssl.propagate(words, y, graph=by_links.graph, method="correct-and-smooth")
print(f"from the links alone: {(by_links.labels == field).mean():.0%}")
print(f"accuracy: {(with_words.labels == field).mean():.0%}")
