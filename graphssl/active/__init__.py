"""Chooses the rows to label next."""

from graphssl.active.run import STRATEGIES, suggest_labels, suggest_with_reasons

__all__ = ["STRATEGIES", "suggest_labels", "suggest_with_reasons"]
