"""Reads the preparation of a model that was saved in format 1."""

from collections.abc import Mapping
from typing import Any

from graphssl.features.preparation import Preparation
from graphssl.features.steps import Centring, Projection, Scaling, SquareRoots, Squashing, TermWeighting

Fields = Mapping[str, Any]  # of a saved record: plain values and arrays, by name


def migrate_steps(fields: Fields, columns: int) -> Preparation:
    projection = None
    if fields["projection"] is not None:
        projection = Projection(fields["projection"], fields["offset"], fields["lift"])
    return Preparation(columns, _scaling(fields), projection)


def _scaling(fields: Fields) -> Scaling | None:
    if fields["used"] is not None:
        return TermWeighting(fields["used"], fields["weights"], is_counts=fields["damping"] == "log")
    if fields["damping"] == "sqrt":
        return SquareRoots()
    if fields["gain"] is not None:
        return Squashing(fields["centre"], fields["scale"], fields["gain"])
    if fields["centre"] is not None:
        return Centring(fields["centre"], fields["scale"])
    return None
