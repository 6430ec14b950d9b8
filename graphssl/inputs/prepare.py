"""Prepares features for a workflow."""

from dataclasses import dataclass

import scipy.sparse as sp

from graphssl.errors import check_choice
from graphssl.inputs.features import Matrix


@dataclass
class Preparation:
    """What is done to the features; new rows get the same."""

    metric: str
    description: str = "as given"

    def apply(self, features: Matrix) -> Matrix:
        return features


def choose_preparation(features: Matrix, mode: str, metric: str | None) -> Preparation:
    check_choice("features", mode, ("auto", "raw"))
    if mode == "auto" and metric is None and sp.issparse(features):
        return Preparation("cosine", "sparse, compared by cosine")
    return Preparation(metric or "euclidean")
