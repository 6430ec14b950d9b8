"""Reads the encoding and the preparation of a model that was saved in format 1, to the same effect.

There, a table's columns were encoded side by side and then prepared as one matrix; or one text was used alone.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from graphssl.data.schema import Column, Kind, Schema
from graphssl.features.encoders import CategoryEncoder, EmbeddingEncoder, Encoder, NumberEncoder
from graphssl.features.preparation import Block, Preparation
from graphssl.features.steps import Centring, Projection, Scaling, SquareRoots, Squashing, TermWeighting
from graphssl.features.text import TextEncoder

Fields = Mapping[str, Any]  # of a saved record: plain values, arrays and lists of records, by name


def migrate(encoding: Fields | None, preparation: Fields, columns: int) -> tuple[Schema, Preparation]:
    """From the fields of format 1's `Encoding` (None for a bare matrix) and `Preparation`, and the encoded width."""
    projection = None
    if preparation["projection"] is not None:
        projection = Projection(preparation["projection"], preparation["offset"], preparation["lift"])
    blocks = [Block(None, _scaling(preparation), projection)]
    if encoding is None:
        return Schema(matrix_width=columns), Preparation(columns, blocks=blocks)
    saved = encoding["columns"]
    widths = _embedding_widths(saved, columns)
    migrated = [_column(fields, widths.get(fields["name"])) for fields in saved]
    text_model = saved[0]["style"] if saved[0]["kind"] == "text" else None
    schema = Schema([column for column, _ in migrated], encoding["names"], encoding["left_out"], text_model)
    return schema, Preparation(columns, [encoder for _, encoder in migrated], blocks)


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


def _embedding_widths(saved: list[Fields], columns: int) -> dict[str, int]:
    """By name, the columns that may hold lists, with their width if that can be told, or else 0.

    Format 1 recorded a list as a number that is filled with 0, so only the encoded width gives it away. A true number
    with that record reads just as well as a list of one.
    """
    plain = sum(
        len(fields["levels"]) if fields["kind"] == "category" else 1 + fields["marks_missing"] for fields in saved
    )
    if plain == columns:
        return {}
    names = [
        fields["name"]
        for fields in saved
        if fields["kind"] == "number" and not (fields["fill"] or fields["marks_missing"] or fields["style"])
    ]
    return dict.fromkeys(names, columns - plain + 1 if len(names) == 1 else 0)


def _column(fields: Fields, embedding_width: int | None) -> tuple[Column, Encoder]:
    name = fields["name"]
    kind = Kind(fields["kind"])
    if embedding_width is not None:
        return Column(name, Kind.EMBEDDING, width=embedding_width), EmbeddingEncoder(np.zeros(1))
    if kind == Kind.TEXT:
        return Column(name, kind), TextEncoder(fields["style"])
    if kind == Kind.CATEGORY:
        return Column(name, kind), CategoryEncoder(fields["levels"])
    encoder = NumberEncoder(fields["fill"], fields["marks_missing"])
    if kind == Kind.DATE:
        return Column(name, kind, date_order=fields["style"]), encoder
    return Column(name, kind, decimal=fields["style"]), encoder
