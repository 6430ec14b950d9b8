"""The smoothest eigenvectors of a graph."""

from graphssl.linalg.eigen.lowest import low_eigenpairs
from graphssl.linalg.eigen.problem import Eigenpairs

__all__ = ["Eigenpairs", "low_eigenpairs"]
