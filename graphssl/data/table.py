"""Named columns, from pandas, Polars, Arrow or a file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from graphssl.errors import InputError, check_choice, name_some

TABLE_TYPES = {("pandas", "DataFrame"), ("polars", "DataFrame"), ("pyarrow", "Table"), ("pyarrow", "RecordBatch")}


@dataclass
class Table:
    """A table with instructions on how to read it. A plain DataFrame or Arrow table needs no wrapping.

    Attributes:
        data: A pandas, Polars or Arrow table, or a mapping of names to columns.
        text: A column of text to use as the features, in place of all others.
        text_model: A sentence-transformers model to embed it with; by default, TF-IDF.
        decimal: "." or ",", where numbers written as text do not show which.
        dates: "dmy" or "mdy", where dates written as text do not show which.
    """

    data: Any
    text: str | None = None
    text_model: str | None = None
    decimal: str | None = None
    dates: str | None = None

    def __post_init__(self) -> None:
        is_arrow = hasattr(self.data, "column_names")
        names = self.data.column_names if is_arrow else list(getattr(self.data, "columns", self.data))
        if len(set(map(str, names))) < len(names):
            raise InputError(
                f"Some columns share a name: {name_some({name for name in names if names.count(name) > 1})}."
            )
        self.data = {str(name): self.data[name] for name in names}
        if len({len(column) for column in self.data.values()}) != 1:
            raise InputError("The table must have columns, all of one length.")
        if self.text is not None:
            check_choice("column", self.text, self.data)
        elif self.text_model:
            raise InputError("A text model needs a column of text to embed.")
        for name, choices in (("decimal", (".", ",")), ("dates", ("dmy", "mdy"))):
            if getattr(self, name) is not None:
                check_choice(name, getattr(self, name), choices)

    def __len__(self) -> int:
        return len(next(iter(self.data.values())))

    def column(self, name: str) -> Any:
        check_choice("column", name, self.data)
        return self.data[name]

    def without(self, names: Iterable[str]) -> "Table":
        dropped = {name for name in names if self.column(name) is not None}
        if len(dropped) == len(self.data):
            raise InputError("The table has no column left to use as features.")
        return replace(self, data={name: column for name, column in self.data.items() if name not in dropped})

    def drop(self, name: str) -> None:
        self.data.pop(name, None)

    def values(self, name: str) -> np.ndarray:
        """A column as numbers (2-D for embeddings), datetimes or objects."""
        column = self.column(name)
        if hasattr(getattr(column, "dtype", None), "na_value") and column.dtype.kind in "iuf":
            return np.asarray(column.to_numpy(float, na_value=np.nan))
        if (
            type(getattr(column, "dtype", None)).__name__ == "List"
            and column.list.len().n_unique() == 1
            and not column.has_nulls()
        ):
            column = column.list.to_array(len(column[0]))
        if str(getattr(column, "dtype", "")) == "String":  # Polars would pad every cell to the longest
            return np.asarray(column.to_numpy())
        values = np.array(column, object) if isinstance(column, list) and not _is_nested(column) else np.asarray(column)
        if values.dtype == object and _is_nested(values):
            sizes = np.array([len(cell) if _is_nested([cell]) else -1 for cell in values])
            if (sizes != sizes.max()).any():
                row = int((sizes != np.median(sizes)).argmax())
                raise InputError(
                    f"Column {name!r} holds lists, but that of data row {row + 1:,} is missing or of another length."
                )
            values = np.stack(list(values))
        return values


def _is_nested(cells: Any) -> bool:
    return any(isinstance(cell, list | tuple | np.ndarray) for cell in cells[:20])


def is_table(X: Any) -> bool:
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(X).__mro__}
    return isinstance(X, Table) or bool(kinds & TABLE_TYPES) or type(X) is dict


def as_table(X: Any) -> Table:
    return X if isinstance(X, Table) else Table(X)
