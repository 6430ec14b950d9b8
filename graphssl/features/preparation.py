"""What was done to the fitted rows, as a record that can be saved and applied to new ones."""

from dataclasses import dataclass

from graphssl.data.matrix import check_features
from graphssl.errors import InputError
from graphssl.features.steps import Centring, Projection, Scaling, SquareRoots, Squashing, TermWeighting
from graphssl.runtime.rows import Matrix, map_rows, whole


@dataclass(frozen=True, eq=False)
class Preparation:
    """The steps from a data set's features to the matrix that the search sees.

    Attributes:
        width: Columns of the encoded matrix.
    """

    width: int
    scaling: Scaling | None = None
    projection: Projection | None = None

    def apply(self, source: Matrix, text_model: str | None = None) -> Matrix:
        """Prepare new rows: `Dataset.features`, loaded with the fitted schema."""
        encoded = check_features(source, min_rows=1)
        if encoded.shape[1] != self.width:
            raise InputError(f"X has {encoded.shape[1]:,} columns, but the model was fitted to {self.width:,}.")
        return self.transform(encoded)

    def transform(self, encoded: Matrix) -> Matrix:
        if self.projection is not None:
            return map_rows(encoded, self._projected)
        if isinstance(self.scaling, TermWeighting):
            return self.scaling(whole(encoded))
        return encoded if self.scaling is None else map_rows(encoded, self.scaling)

    def scaled(self, block: Matrix) -> Matrix:
        return block if self.scaling is None else self.scaling(block)

    def _projected(self, block: Matrix) -> Matrix:
        assert self.projection is not None
        return self.projection(self.scaled(block))


RECORDS = (Preparation, Centring, Squashing, SquareRoots, TermWeighting, Projection)
