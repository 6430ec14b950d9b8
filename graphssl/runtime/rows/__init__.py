"""Work on the rows of a matrix, wherever they lie: in memory, in a large file, on a GPU or on a cluster.

Code outside this package passes a `Matrix` to the functions below, and never asks which kind it has.
"""

from graphssl.runtime.rows.base import Location, Matrix, Rows, Step, Streamed
from graphssl.runtime.rows.in_memory import row_blocks
from graphssl.runtime.rows.operations import collect, map_rows, rows_of, sample_rows, visit, whole

__all__ = [
    "Location",
    "Matrix",
    "Rows",
    "Step",
    "Streamed",
    "collect",
    "map_rows",
    "row_blocks",
    "rows_of",
    "sample_rows",
    "visit",
    "whole",
]
