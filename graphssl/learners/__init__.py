"""Supervised models of a matrix, which the methods and the automatic default build on."""
