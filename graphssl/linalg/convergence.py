"""How an iteration ended."""

from dataclasses import dataclass

# The least that a norm is taken to be, so that a column of zeros can be divided by it. Its square is a normal float64.
SMALLEST_NORM = 1e-150


@dataclass
class Convergence:
    """How an iteration ended, for its worst column.

    Attributes:
        iterations: The steps taken.
        residual: The estimated error relative to the solution; for a linear method, ‖M⁻¹r‖ / ‖x‖.
        converged: Whether that is within the tolerance.
    """

    iterations: int = 0
    residual: float = 0.0
    converged: bool = True

    def worst(self, other: "Convergence") -> "Convergence":
        """The record of two iterations that are both part of one answer."""
        return Convergence(
            iterations=max(self.iterations, other.iterations),
            residual=max(self.residual, other.residual),
            converged=self.converged and other.converged,
        )
