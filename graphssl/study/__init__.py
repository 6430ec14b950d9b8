"""Compares graphs and methods on the same splits.

`run.py` reads the data with the stages of `propagate`. `trials.py` draws the labels to show, `grid.py` lists the graphs
and methods, `runner.py` runs each on each trial with the tasks of `measure.py`, and `table.py` sums up.
"""

from graphssl.study.run import compare
from graphssl.study.table import Comparison

__all__ = ["Comparison", "compare"]
