"""Functions of a graph's Laplacian, applied as Chebyshev series."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.linalg import kernels
from graphssl.linalg.blocks import WIDTHS, padded_width
from graphssl.linalg.system import LaplacianSystem
from graphssl.runtime.jit import kernel
from graphssl.runtime.simd import aligned_zeros, lanes
from graphssl.runtime.threads import run_split, spans

SERIES_ERROR = 1e-3


class LaplacianFilter:
    """Applies f(L) to blocks of columns. Their rows are in `order`, which keeps neighbours close in memory."""

    def __init__(self, weights: sp.csr_matrix, degrees: np.ndarray) -> None:
        system = LaplacianSystem(weights, 1e-3 * (degrees.max() or 1), np.ones(len(degrees), bool), iterates=True)
        self.order, self._unit = system.order, system.unit
        # Merris's bound on the largest eigenvalue.
        self._bound = float((degrees + weights @ degrees / np.where(degrees > 0, degrees, 1)).max()) or 1.0
        operator = system.levels[0].operator
        self._centred = operator._replace(ground=np.full_like(operator.ground, -self._bound / 2 / self._unit))

    def series(self, function: Callable[..., Any], most_terms: int) -> np.ndarray:
        """The coefficients of f, without the tail that adds less than a thousandth."""
        terms = np.polynomial.chebyshev.chebinterpolate(lambda x: function((x + 1) * self._bound / 2), most_terms)
        tails = np.cumsum(np.abs(terms[::-1]))[::-1]
        return terms[: max(2, np.count_nonzero(tails > SERIES_ERROR * tails[0]))]

    def apply(self, terms: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Clenshaw's recurrence."""
        count, dtype = len(values), self._centred.weights.dtype
        result = np.empty(values.shape, dtype)
        for block in spans(values.shape[1], WIDTHS[-1]):
            used = block.stop - block.start
            width = padded_width(used)
            start, product, newer, older = aligned_zeros((4, count, width), dtype)
            sums = np.empty((count // kernels.GRAIN + 1, width), dtype)
            start[:, :used] = values[:, block]
            np.multiply(start, dtype.type(terms[-1]), out=newer)

            def step(first: int, last: int, term: float, scale: float, *arrays: np.ndarray) -> None:
                kernels.multiply(
                    first, last, *self._centred, arrays[0], arrays[1], arrays[4], lanes(arrays[0].shape[1])
                )
                _combine(term, scale, *(array[first:last].ravel() for array in arrays[1:4]))

            for degree in range(len(terms) - 2, -1, -1):
                factors = dtype.type(terms[degree]), dtype.type((4 if degree else 2) * self._unit / self._bound)
                run_split(step, count, *factors, newer, product, start, older, sums)
                newer, older = older, newer
            result[:, block] = newer[:, :used]
        return result


@kernel
def _combine(term: float, scale: float, product: np.ndarray, start: np.ndarray, older: np.ndarray) -> None:
    for i in range(len(older)):
        older[i] = term * start[i] + scale * product[i] - older[i]
