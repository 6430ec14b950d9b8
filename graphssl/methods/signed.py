"""Keeps signed scores decisive on a graph whose weights span many orders of magnitude."""

import numpy as np

from graphssl.graphs import Graph
from graphssl.linalg.laplacian import has_wide_range

# Rows then differ in size by at most 1e4, which leaves the smallest well clear of the 2e-6 at which classes tie.
LARGEST_RATIO = 100


def bounded_evidence(scores: np.ndarray, graph: Graph) -> np.ndarray | None:
    """The (n, c) scores with each row scaled to within LARGEST_RATIO of the median row; None if they serve as they are.

    Signed scores go through one softmax for all rows. Behind a tiny weight they can be so large that, on their scale,
    the classes of every other row would tie. Scaling a row does not change its class.
    """
    if not has_wide_range(graph.weights.data):
        return None
    sizes = np.abs(scores).max(axis=1, keepdims=True)
    if not sizes.any():
        return None
    median = np.median(sizes[sizes > 0])
    bounded_sizes = np.clip(sizes, median / LARGEST_RATIO, median * LARGEST_RATIO)
    return scores / np.where(sizes > 0, sizes, 1) * bounded_sizes
