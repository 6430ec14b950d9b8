"""Compares graphs and methods on the same splits."""

from graphssl.workflows.comparison.run import compare
from graphssl.workflows.comparison.table import Comparison

__all__ = ["Comparison", "compare"]
