"""Prepares features for a workflow."""

from typing import NamedTuple

import scipy.sparse as sp

from graphssl.errors import check_choice
from graphssl.inputs.features import Matrix


class Prepared(NamedTuple):
    features: Matrix
    metric: str
    description: str


def prepare_features(features: Matrix, mode: str, metric: str | None) -> Prepared:
    check_choice("features", mode, ("auto", "raw"))
    if mode == "auto" and metric is None and sp.issparse(features):
        return Prepared(features, "cosine", "sparse, compared by cosine")
    return Prepared(features, metric or "euclidean", "as given")
