"""Dense features that are worked on a block of rows at a time: large ones, and those on a GPU or a cluster."""

from graphssl.runtime.rows.base import Step, Streamed
from graphssl.runtime.rows.local import collect, map_rows, row_blocks, visit
from graphssl.runtime.rows.sampling import Matrix, sample_rows, whole

__all__ = ["Matrix", "Step", "Streamed", "collect", "map_rows", "row_blocks", "sample_rows", "visit", "whole"]
