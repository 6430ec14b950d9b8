"""A folder of Parquet files as one table, which a cluster's workers can read piece by piece."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from graphssl.data.table import Table
from graphssl.errors import InputError, check_choice
from graphssl.features.encoding import Encoding, encode_input
from graphssl.runtime.memory import require_memory
from graphssl.runtime.placement import placement
from graphssl.runtime.threads import spans

FITTED_ROWS = 20_000
FITTED_FILES = 50
PIECE_VALUES = 2**23


@dataclass
class ParquetFolder:
    """Its rows follow the files' names, with numbers in them counted as numbers: part.2 comes before part.10."""

    path: Path
    dropped: tuple[str, ...] = ()
    decimal: str | None = None
    dates: str | None = None

    @cached_property
    def files(self) -> list[Path]:
        found = [path for path in self.path.rglob("[!._]*") if path.suffix.lower() in (".parquet", ".pq", ".parq")]
        if not (found := [path for path in found if path.is_file()]):
            raise InputError(f"{self.path} is not a folder with .parquet files in it.")
        return sorted(found, key=lambda path: re.sub(r"\d+", lambda run: run[0].zfill(20), str(path)))

    @cached_property
    def sizes(self) -> list[int]:
        with _reading(self.path):
            return [self._scan(file).select(pl.len()).collect().item() for file in self.files]

    @cached_property
    def columns(self) -> list[str]:
        with _reading(self.path):
            return list(self._scan(self.files[0]).collect_schema())

    def __len__(self) -> int:
        return sum(self.sizes)

    def __getitem__(self, name: str) -> pl.Series:
        check_choice("column", name, self.columns)
        return self._gathered(self._scan(file).select(name) for file in self.files)[name]

    def without(self, names: Iterable[str]) -> "ParquetFolder":
        return replace(self, dropped=tuple({*self.dropped, *names}))

    def drop(self, name: str) -> None:
        self.dropped = tuple({*self.dropped, name})

    def read(self) -> pl.DataFrame:
        size = sum(file.stat().st_size for file in self.files)
        require_memory(1.5 * size, f"Reading {self.path}", "A cluster's workers can read it in pieces.")
        return self._gathered(self._scan(file).drop(self.dropped) for file in self.files)

    def encode(self, features: str) -> tuple[Any, Encoding | None]:
        """On a cluster, a Dask array; the columns' kinds are then told from the first rows of some of the files."""
        if placement().client is None:
            return encode_input(Table(self.read(), decimal=self.decimal, dates=self.dates), features)
        import dask
        import dask.array

        files = self.files[:: -(-len(self.files) // FITTED_FILES)]
        head = self._gathered(self._scan(file).drop(self.dropped).head(FITTED_ROWS // len(files)) for file in files)
        matrix, encoding = encode_input(Table(head, decimal=self.decimal, dates=self.dates), features)
        assert encoding
        folder, width, kind = replace(self, path=self.path.resolve()), matrix.shape[1], matrix.dtype
        read = dask.delayed(_Reader(folder, encoding, kind))
        pieces = [
            dask.array.from_delayed(read(str(file.resolve()), part), (part.stop - part.start, width), kind)
            for file, size in zip(self.files, self.sizes, strict=True)
            for part in spans(size, max(1, PIECE_VALUES // width))
        ]
        return dask.array.concatenate(pieces), encoding

    def _scan(self, file: Path) -> pl.LazyFrame:
        return pl.scan_parquet(file, glob=False, hive_partitioning="=" in file.parent.name and file.parent != self.path)

    def _gathered(self, parts: Iterable[pl.LazyFrame]) -> pl.DataFrame:
        with _reading(self.path):
            return pl.concat(parts, how="vertical_relaxed").collect()


class _Reader:
    def __init__(self, folder: ParquetFolder, encoding: Encoding, dtype: np.dtype) -> None:
        self._folder, self._encoding, self._dtype = folder, encoding, dtype

    def __call__(self, file: str, rows: slice) -> np.ndarray:
        folder = self._folder
        frame = folder._gathered([folder._scan(Path(file)).drop(folder.dropped)[rows]])
        try:
            return np.asarray(
                self._encoding.apply(Table(frame, decimal=folder.decimal, dates=folder.dates)), self._dtype
            )
        except InputError as error:
            raise InputError(f"In {file}, counting from its row {rows.start + 1:,}: {error}") from None


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"Cannot read {path}: {str(error).splitlines()[0].rstrip('.')}.") from None
