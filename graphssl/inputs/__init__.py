"""Checks features, encodes labels and prepares features: the only package that does."""
