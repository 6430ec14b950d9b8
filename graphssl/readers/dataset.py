"""What is asked of a file, and what comes out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from graphssl.errors import InputError


@dataclass
class Request:
    """The command's input options. Each reader takes those that it knows; any other that is set is an error."""

    x_key: str | None = None
    y_key: str | None = None
    label: str | None = None
    id: str | None = None
    ignore: Sequence[str] = ()
    text: str | None = None
    text_model: str | None = None
    labels: Path | None = None
    label_case: str | None = None
    layer: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    dates: str | None = None
    format: str | None = None

    def allow(self, kind: str, *names: str) -> None:
        general = ("labels", "label_case", "format", *(("label", "id", "encoding", "sheet") if self.labels else ()))
        for option in fields(self):
            if getattr(self, option.name) and option.name not in (*general, *names):
                raise InputError(f"--{option.name.replace('_', '-')} does not apply to {kind}.")


@dataclass
class Dataset:
    """`X` is a matrix, a Table, a ParquetFolder or a Graph.

    Attributes:
        extra: Reads another array or column by name.
        own_columns: The input's columns as they were typed, for the output.
    """

    X: Any
    y: Any
    id_column: Any
    extra: Callable[[str], Any]
    names: Sequence[str] = ()
    own_columns: Callable[[], dict[str, Any]] = dict
    remarks: list[str] = field(default_factory=list)

    @cached_property
    def ids(self) -> np.ndarray | None:
        return self.id_column if isinstance(self.id_column, np.ndarray | None) else cells_of(self.id_column)

    @property
    def is_table(self) -> bool:
        return hasattr(self.X, "without")

    def __len__(self) -> int:
        return int(self.X.shape[0] if getattr(self.X, "shape", None) else len(self.X))


def cells_of(column: Any) -> np.ndarray:
    """A Polars column with its values unchanged: integers stay integers beside missing cells."""
    if str(column.dtype) == "String" or (column.dtype.is_numeric() and not column.has_nulls()):
        return np.asarray(column.to_numpy())
    return np.fromiter(column.to_list(), object, len(column))


def no_extras(name: str) -> Any:
    raise InputError(f"This kind of file has no named arrays or columns, such as {name!r}.")
