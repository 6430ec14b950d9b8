"""The graphs of a comparison: the grid of constructors, and matching them by edge count."""

from dataclasses import replace
from itertools import product
from typing import Any

from graphssl.errors import InputError
from graphssl.graphs import Constructor, Points

WIDEST = 4  # a matched graph's k may be this many times the reference's
MATCH_STEPS = 12


def expand_graphs(graphs: list[Any], ks: list[Any], weights: list[Any]) -> list[list[Constructor]]:
    """One list of constructors per (k, weights). None leaves each constructor's own."""
    return [
        [
            Constructor.create(spec, {name: value for name, value in options.items() if value is not None})
            for spec in graphs
        ]
        for options in ({"k": k, "weights": weighting} for k, weighting in product(ks, weights))
    ]


def match_edges(constructor: Constructor, points: Points, wanted: int, reference_k: int) -> Constructor:
    """Set the constructor's size option so that its edge count is nearest to `wanted`, by bisection."""
    option = constructor.size_option
    if option is None:
        return constructor
    is_whole = option != "fraction"
    low: float
    high: float
    low, high = int(is_whole), WIDEST * reference_k
    tried = []
    for _ in range(MATCH_STEPS):
        value = (low + high) // 2 if is_whole else (low + high) / 2
        try:
            candidate = replace(constructor, **{option: value})  # type: ignore[arg-type]
        except InputError:  # past another of its options, such as `candidates`
            high = value - is_whole
            continue
        edges = candidate.edges(points).to_matrix(len(points)).nnz // 2
        tried.append((abs(edges - wanted), value, candidate))
        low, high = (value + is_whole, high) if edges < wanted else (low, value - is_whole)
        if low > high or edges == wanted:
            break
    return min(tried, key=lambda attempt: attempt[:2])[2]
