"""What `propagate` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from graphssl.graphs import Graph
from graphssl.linalg import Convergence
from graphssl.methods import Solution
from graphssl.workflows.calibration import Accuracy
from graphssl.workflows.model import Model
from graphssl.workflows.prediction import Prediction
from graphssl.workflows.setup import Setup
from graphssl.workflows.status import INFERRED


@dataclass(eq=False, repr=False, kw_only=True)
class Result(Prediction):
    """A `Prediction` for every row, with how it came about.

    Attributes:
        scores: (n, c) the method's own solution, as its formula defines it.
        variance: (n,) the posterior variance, for `grf`.
        graph: The graph that the labels were spread on. Pass it to `propagate` again to skip the search.
        convergence: The solver's iterations and final residual.
        choices: What was done to the features, and the method that ran.
        remarks: Anything else that the caller should know.
        seconds: Time per stage.
    """

    scores: np.ndarray
    variance: np.ndarray | None
    graph: Graph
    convergence: Convergence
    choices: dict[str, str]
    remarks: list[str]
    make_model: Callable[[np.ndarray], Model]
    seconds: dict[str, float] = field(default_factory=dict)

    @staticmethod
    def common(setup: Setup, solution: Solution) -> dict[str, Any]:
        """The fields that do not depend on the task."""
        choices = {"features": setup.preparation.description} if setup.preparation else {}
        return {
            "scores": solution.scores,
            "variance": solution.variance,
            "graph": setup.graph,
            "convergence": solution.convergence,
            "choices": choices | {"method": solution.description or setup.method.describe()},
            "remarks": list(setup.graph.remarks),
        }

    @property
    def accuracy(self) -> Accuracy | None:
        """The accuracy on held-out labels, with its interval; None if there were too few to tell."""
        return self.sureness.accuracy

    def to_model(self) -> Model:
        """A model that labels new rows. It copies the features, so call this before you change them."""
        return self.make_model(self.probabilities if self.probabilities.size else self.labels)

    def _ids(self) -> Sequence[Any] | np.ndarray:
        return self.graph.nodes or super()._ids()

    def _describe_accuracy(self) -> str:
        if not (found := self.accuracy):
            return "too few labels to tell"
        interval = f"{found.low:.0%} to {found.high:.0%}"
        return f"about {found.estimate:.0%} (95% interval {interval}, from {found.checks:,} held-out labels)"

    def _summary_lines(self) -> list[tuple[str, str]]:
        solver = self.convergence
        outcome = "converged" if solver.converged else "NOT converged"
        return [
            *super()._summary_lines(),
            *(
                [("accuracy", self._describe_accuracy())]
                if (self.codes is not None and (self.status_codes == INFERRED).any())
                else []
            ),
            *self.choices.items(),
            ("graph", self.graph.description),
            ("edges", f"{self.graph.n_edges:,}; components: {self.graph.n_components:,}"),
            ("solver", f"{outcome} in {solver.iterations} iterations, residual {solver.residual:.0e}"),
            ("time", ", ".join(f"{name} {seconds:.2f} s" for name, seconds in self.seconds.items())),
            *(("note", remark) for remark in self.remarks),
        ]
