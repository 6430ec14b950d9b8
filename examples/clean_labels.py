"""Spoils a fifth of 200 digit labels, finds them again, and propagates with and without repair."""

from pathlib import Path

import numpy as np

import graphssl

data, rng = np.load(Path(__file__).with_name("digits.npz")), np.random.default_rng(0)
X, truth = data["X"], data["y_true"]
rows, y = rng.choice(len(X), 200, replace=False), np.full(len(X), -1)
y[rows] = truth[rows]
y[rows[:40]] = (y[rows[:40]] + rng.integers(1, 10, 40)) % 10

audit = graphssl.audit_labels(X, y)
print(audit.summary(), audit.to_frame().head(), sep="\n")
print(f"of those, really wrong: {np.isin(audit.rows[audit.flagged], rows[:40]).sum()}")
print(f"without repair: {(graphssl.propagate(X, y).labels == truth).mean():.0%}")
print(f"accuracy: {(graphssl.propagate(X, y, noise='repair').labels == truth).mean():.0%}")
