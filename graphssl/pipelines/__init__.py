"""Whole jobs, from a `Dataset` to an answer."""
