"""Moved to `graphssl.linalg.shares`."""

from graphssl.linalg.shares import match_shares

__all__ = ["match_shares"]
