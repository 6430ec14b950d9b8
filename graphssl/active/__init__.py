"""Chooses the rows to label next."""

from graphssl.active.run import STRATEGIES, Suggestions, suggest_rows

__all__ = ["STRATEGIES", "Suggestions", "suggest_rows"]
