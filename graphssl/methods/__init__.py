"""Methods that spread labels over a graph."""

from graphssl.methods.grf import GRF
from graphssl.methods.harmonic import Harmonic, Propagation
from graphssl.methods.method import LinearMethod, Method, Problem, Solution
from graphssl.methods.poisson import Poisson
from graphssl.methods.spreading import Spreading

__all__ = ["GRF", "Harmonic", "LinearMethod", "Method", "Poisson", "Problem", "Propagation", "Solution", "Spreading"]
