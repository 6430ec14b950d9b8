"""What `propagate` returns."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from graphssl.audit import Audit, audit_setup
from graphssl.confidence.calibration import Accuracy
from graphssl.confidence.decide import most_probable
from graphssl.confidence.status import INFERRED
from graphssl.errors import InputError
from graphssl.graphs import Graph
from graphssl.linalg import Convergence
from graphssl.methods import Solution
from graphssl.pipelines.model import Model
from graphssl.pipelines.prediction import Prediction
from graphssl.pipelines.setup import Setup
from graphssl.runtime.rows import Streamed
from graphssl.runtime.threads import thread_count, use_threads

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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
    setup: Setup
    make_model: Callable[[np.ndarray], Model]
    n_jobs: int
    seconds: dict[str, float] = field(default_factory=dict)

    @staticmethod
    def common(setup: Setup, solution: Solution) -> dict[str, Any]:
        """The fields that do not depend on the task."""
        choices = {"columns": setup.encoding.describe()} if setup.encoding else {}
        choices |= {"features": setup.points.preparation.description} if setup.points else {}
        return {
            "n_jobs": thread_count(),
            "setup": setup,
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

    @cached_property
    def audit(self) -> Audit:
        """The given labels ranked by how wrong they look, as from `audit_labels`."""
        if self.codes is None:
            raise InputError("Only class labels can be audited.")
        with use_threads(self.n_jobs):
            return audit_setup(self.setup)

    def leave_cluster(self) -> None:
        """Work out what would later need the workers, so that the result outlives them."""
        points = self.setup.points
        if self.sureness and self.codes is not None and points and isinstance(points.features, Streamed):
            _ = points.labelled_compact

    def keep_top(self, count: int) -> None:
        """Drop all but each row's `count` most probable classes from the probabilities and the scores."""
        (rows, classes), sureness = self.scores.shape, self.sureness
        best = np.sort(most_probable(sureness.probabilities, count), axis=1)
        layout = best.ravel(), np.arange(rows + 1) * best.shape[1]
        sureness.probabilities, self.scores = (
            sp.csr_array((np.take_along_axis(values, best, axis=1).ravel(), *layout), (rows, classes))
            for values in (sureness.probabilities, self.scores)
        )

    def plot(self) -> "Figure":
        """A matplotlib figure: the map coloured by label, the map by confidence, and the confidence histogram."""
        from graphssl.report.figures import plot_result

        return plot_result(self)

    def to_html(self, ids: Any = None, title: str = "graphssl report") -> str:
        """One self-contained page. `ids` names the rows in it; by default they are numbered."""
        from graphssl.report.page import render_page

        return render_page(self, ids, title)

    def _repr_html_(self) -> str | None:
        if self.codes is None:
            return None
        return f'<iframe sandbox srcdoc="{escape(self.to_html())}" style="width:100%;height:760px;border:0"></iframe>'

    def to_model(self) -> Model:
        """A model that labels new rows. It copies the features, so call this before you change them."""
        values = self.probabilities.toarray() if sp.issparse(self.probabilities) else self.probabilities
        return self.make_model(values if values.size else self.labels)

    def _ids(self) -> Sequence[Any] | np.ndarray:
        return self.graph.nodes or super()._ids()

    def facts(self) -> dict[str, Any]:
        graph = {
            "description": self.graph.description,
            "edges": self.graph.n_edges,
            "components": self.graph.n_components,
        }
        return (
            super().facts()
            | self.choices
            | {
                "accuracy": self.accuracy and asdict(self.accuracy),
                "suspects": None if self.codes is None else int(self.audit.flagged.sum()),
                "graph": graph,
                "solver": asdict(self.convergence),
                "seconds": self.seconds,
                "remarks": self.remarks,
            }
        )

    def _has_suspects(self) -> bool:
        return self.codes is not None and bool(self.audit.flagged.any() or self.audit.conflicts)

    def _describe_accuracy(self) -> str:
        if not (found := self.accuracy):
            return "too few labels to tell"
        interval = f"{found.low:.0%} to {found.high:.0%}"
        return f"about {found.estimate:.0%} (95% interval {interval}, from {found.checks:,} held-out labels)"

    def summary_lines(self) -> list[tuple[str, str]]:
        solver = self.convergence
        outcome = "converged" if solver.converged else "NOT converged"
        return [
            *super().summary_lines(),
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
            *([("suspects", f"{self.audit.summary()}; see the audit")] if self._has_suspects() else []),
            *(("note", remark) for remark in self.remarks),
        ]
