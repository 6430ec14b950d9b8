"""Sparse kernels and the one solver that every linear method uses."""

from graphssl.linalg.system import Answer, Convergence, LaplacianSystem

__all__ = ["Answer", "Convergence", "LaplacianSystem"]
