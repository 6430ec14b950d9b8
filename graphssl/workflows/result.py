"""What `propagate` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from graphssl.graphs import Graph
from graphssl.linalg import Convergence

if TYPE_CHECKING:
    import pandas

STATUSES = ("given", "inferred", "distant", "unreached", "repaired")
GIVEN, INFERRED, DISTANT, UNREACHED, REPAIRED = range(len(STATUSES))
CLASSES_SHOWN = 12


@dataclass(eq=False, repr=False)
class Result:
    """A label for every row, in the caller's order.

    Attributes:
        labels: (n,) in the caller's own values; the unlabelled marker where a row is unreached.
        classes: (c,) sorted.
        probabilities: (n, c); rows sum to 1.
        confidence: (n,) the probability that the label is right.
        scores: (n, c) the method's own solution, as its formula defines it.
        variance: (n,) the posterior variance, for `grf`.
        graph: The graph that the labels were spread on.
        convergence: The solver's iterations and final residual.
        choices: What was done to the features, and the method that ran.
        remarks: Anything else that the caller should know.
        seconds: Time per stage.
    """

    labels: np.ndarray
    classes: np.ndarray
    probabilities: np.ndarray
    confidence: np.ndarray
    scores: np.ndarray
    variance: np.ndarray | None
    graph: Graph
    convergence: Convergence
    codes: np.ndarray
    status_codes: np.ndarray
    choices: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    @cached_property
    def status(self) -> np.ndarray:
        """(n,) "given", "inferred", "distant", "unreached" or "repaired"."""
        return np.array(STATUSES)[self.status_codes]

    def to_frame(self) -> "pandas.DataFrame":
        """The columns `id`, `label`, `confidence` and `status`."""
        import pandas

        ids = self.graph.nodes or np.arange(len(self.labels))
        return pandas.DataFrame({"id": ids, "label": self.labels, "confidence": self.confidence, "status": self.status})

    def summary(self) -> str:
        """A few lines on what was done and what came out."""
        counts = np.bincount(self.status_codes, minlength=len(STATUSES))
        statuses = ", ".join(f"{count:,} {name}" for name, count in zip(STATUSES, counts, strict=True) if count)
        solver = self.convergence
        outcome = "converged" if solver.converged else "NOT converged"
        lines = [
            ("rows", f"{len(self.labels):,}: {statuses}"),
            ("classes", self._shares()),
            *self.choices.items(),
            ("graph", self.graph.description),
            ("edges", f"{self.graph.n_edges:,}; components: {self.graph.n_components:,}"),
            ("solver", f"{outcome} in {solver.iterations} iterations, residual {solver.residual:.0e}"),
            ("time", ", ".join(f"{name} {seconds:.2f} s" for name, seconds in self.seconds.items())),
            *(("note", remark) for remark in self.remarks),
        ]
        return "\n".join(f"{name:<9}{text}" for name, text in lines)

    def _shares(self) -> str:
        shares = np.bincount(self.codes[self.codes >= 0], minlength=len(self.classes)) / len(self.codes)
        shown = np.sort(np.argsort(-shares, kind="stable")[:CLASSES_SHOWN])
        hidden = f", and {len(shares) - len(shown):,} smaller" if len(shown) < len(shares) else ""
        return f"{len(shares):,}: " + ", ".join(f"{self.classes[c]} ({shares[c]:.1%})" for c in shown) + hidden

    def __repr__(self) -> str:
        return self.summary()
