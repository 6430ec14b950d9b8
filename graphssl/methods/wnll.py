"""The weighted non-local Laplacian."""

from graphssl.methods.harmonic import extend_harmonically
from graphssl.methods.method import LinearMethod, Problem, Solution


class WNLL(LinearMethod, name="wnll"):
    """`harmonic` on GW + WG, where G is n/l on the l labelled rows and 1 elsewhere, so that few labels still count.

    Shi, Osher and Zhu (2017), "Weighted nonlocal Laplacian on interpolation from sparse data".
    """

    def solve(self, problem: Problem) -> Solution:
        # An edge to a labelled row is multiplied by 1 + n/l, and one between unlabelled rows by 2.
        boost = (1 + len(problem.graph) / len(problem.rows)) / 2
        return extend_harmonically(problem, boost * problem.trust, self.tolerance(problem))
