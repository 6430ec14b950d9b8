"""Compares graphs and methods on the same splits."""

from graphssl.study.run import compare
from graphssl.study.table import Comparison

__all__ = ["Comparison", "compare"]
