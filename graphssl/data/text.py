"""Text cells, with one spelling for all that look the same."""

import re
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from graphssl.data.missing import is_missing_feature, is_null

_INVISIBLE = re.compile("[\0\u200b\u200e\u200f\u2060\ufeff]")
_BOOLEANS = {"yes": "true", "no": "false"}


def tidy(text: str) -> str:
    """The text without stray or invisible spaces, and with one form of each character."""
    if not (text.isascii() and text.isprintable()):
        text = normalize("NFKC", _INVISIBLE.sub("", text))
    return " ".join(text.split())


def as_text(value: object) -> str:
    """A cell as it would be typed; "" for a null."""
    if isinstance(value, str):
        return value
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, list | tuple | np.ndarray):
        return " ".join(map(as_text, value))
    return "" if is_null(value) else str(value)


def object_array(cells: list) -> np.ndarray:
    """A 1-D array of the cells, also where they are lists or tuples."""
    return np.fromiter(cells, object, len(cells))


def factorize(cells: np.ndarray) -> tuple[list[object], np.ndarray]:
    """The distinct cells in the order in which they first appear, and (n,) each row's place among them."""
    values = cells.tolist()
    places = {value: place for place, value in enumerate(dict.fromkeys(values))}
    return list(places), np.fromiter(map(places.__getitem__, values), np.intp, len(values))


@dataclass(frozen=True)
class Categories:
    """A column as its distinct texts, so that each is parsed once.

    Attributes:
        levels: The distinct texts.
        codes: (n,) each row's place in `levels`, or -1 where it is missing.
    """

    levels: list[str]
    codes: np.ndarray

    @classmethod
    def of(cls, cells: np.ndarray) -> "Categories":
        """The cells as tidy text, in the order in which they first appear."""
        try:
            distinct, codes = factorize(cells)
        except TypeError:  # lists cannot be hashed
            distinct, codes = factorize(object_array([as_text(cell) for cell in cells]))
        texts = [tidy(as_text(cell)) for cell in distinct]
        return cls(texts, codes).renamed([None if is_missing_feature(text) else text for text in texts])

    def renamed(self, names: list[str | None]) -> "Categories":
        """With a new name for each level. Levels with the same name merge, and one named None is missing."""
        places: dict[str, int] = {}
        new_codes = [-1 if name is None else places.setdefault(name, len(places)) for name in names]
        return Categories(list(places), np.array([*new_codes, -1], np.intp)[self.codes])

    def folded(self) -> "Categories":
        """With one level for spellings of one thing: any letter case, 3 and 3.0, yes and true."""
        names = (level.casefold().removesuffix(".0").rstrip(".") for level in self.levels)
        return self.renamed([_BOOLEANS.get(name, name) for name in names])

    def counts(self) -> np.ndarray:
        """The rows of each level."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.levels))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """From a number or vector per level to one per row, with NaN where the cell is missing."""
        return np.concatenate([values, np.full((1, *values.shape[1:]), np.nan, values.dtype)])[self.codes]

    def first_row(self, level: int) -> int:
        """The first data row with that level, counted from 1 as messages do."""
        return int(np.argmax(self.codes == level)) + 1

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: slice | np.ndarray) -> "Categories":
        return Categories(self.levels, self.codes[rows])
