"""Dense features that are worked on a block of rows at a time: large ones, and those on a GPU or a cluster."""

from graphssl.inputs.streamed.base import Step, Streamed
from graphssl.inputs.streamed.local import collect, map_rows, row_blocks, streamed, visit

__all__ = ["Step", "Streamed", "collect", "map_rows", "row_blocks", "streamed", "visit"]
