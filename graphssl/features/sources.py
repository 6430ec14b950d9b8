"""Tells the kinds of X apart, so that each becomes a matrix."""

from os import PathLike
from pathlib import Path
from typing import Any

from graphssl.data.table import as_table, is_table
from graphssl.features.encoding import Encoding, encode_input


def take_labels(X: Any, y: Any) -> tuple[Any, Any]:
    """y may name a column of a table or of a Parquet folder."""
    if not isinstance(y, str):
        return X, y
    if is_table(X):
        return as_table(X).without([y]), as_table(X).column(y)
    return (X.without([y]), X[y]) if _is_folder(X := _opened(X)) else (X, y)


def encode_source(X: Any, features: str) -> tuple[Any, Encoding | None]:
    """A table or a Parquet folder as a matrix; anything else as it is."""
    return X.encode(features) if _is_folder(X := _opened(X)) else encode_input(X, features)


def _opened(X: Any) -> Any:
    if not isinstance(X, str | PathLike):
        return X
    from graphssl.io.parquet_folder import ParquetFolder

    return ParquetFolder(Path(X))


def _is_folder(X: Any) -> bool:
    return type(X).__name__ == "ParquetFolder"
