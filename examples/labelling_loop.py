"""Starts with no labels and asks for ten at a time. The true digits stand in for the person who answers."""

from pathlib import Path

import numpy as np

import graphssl

data = np.load(Path(__file__).with_name("digits.npz"))
X, truth = data["X"], data["y_true"]
graph = graphssl.build_graph(X, k=15, features="auto", connect=True)  # one search serves every round
y = np.full(len(X), -1)

for _ in range(4):
    rows = graphssl.suggest_labels(graph, y, n=10)
    y[rows] = truth[rows]
    result = graphssl.propagate(X, y, graph=graph)
    print(f"{(y >= 0).sum()} labels, {len(result.classes)} classes; accuracy: {(result.labels == truth).mean():.0%}")
