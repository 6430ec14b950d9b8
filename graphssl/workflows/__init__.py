"""Whole jobs, from the caller's data to an answer."""
