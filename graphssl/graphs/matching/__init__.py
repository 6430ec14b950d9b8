"""b-matching: the same degree b for every row, at a small total distance.

    minimise Σ_ij d_ij x_ij   subject to   Σ_j x_ij = b for each row i,   x_ij = x_ji ∈ {0, 1}

1. `prices.py` approximates the dual variables p of the linear programme. An edge's reduced cost is d_ij - p_i - p_j.
2. `greedy.py` takes edges by reduced cost while both ends have spare capacity.
3. `augment.py` fills the capacity that is left, and lowers the total, along the paths that `alternating.py` finds.

`constructor.py` runs the three on candidate edges from the neighbour lists, and adds candidates until no row is short.
"""

from graphssl.graphs.matching.constructor import BMatching

__all__ = ["BMatching"]
