"""Sparse kernels and the one solver that every linear method uses."""

from graphssl.linalg.system import Convergence, LaplacianSystem

__all__ = ["Convergence", "LaplacianSystem"]
