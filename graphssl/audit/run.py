"""`audit_labels` and what it returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy.sparse as sp

from graphssl.audit import published
from graphssl.audit.evidence import weigh_evidence
from graphssl.data.labels import AUTO, Labels
from graphssl.data.targets import check_trusted
from graphssl.errors import check_choice
from graphssl.graphs import Constructor, Graph
from graphssl.pipelines.setup import Setup, set_up
from graphssl.runtime.placement import use_resources
from graphssl.runtime.progress import stage

if TYPE_CHECKING:
    import pandas

DETECTORS = {
    "auto": weigh_evidence,
    "lgc-lvo": published.lgc_lvo,
    "ldst": published.ldst,
    "reliability": published.reliability,
}
WITNESSES = 3


@dataclass(eq=False, repr=False)
class Audit:
    """All labelled rows, most suspect first; the arrays are aligned.

    Attributes:
        rows: Row numbers.
        given, suggested: The label, and the class that the other labels favour.
        score: Higher is more suspect. With the default detector, the probability that the label is wrong.
        flagged: Whether it should be checked. Some label of every class is always left unflagged.
        conflicts: Groups of identical rows that carry different labels.
    """

    rows: np.ndarray
    given: np.ndarray
    suggested: np.ndarray
    score: np.ndarray
    flagged: np.ndarray
    conflicts: list[np.ndarray]
    influence: sp.csr_matrix  # of each entry on each other

    @cached_property
    def witnesses(self) -> np.ndarray:
        """(l, 3) the rows with the suggested label that weigh most against each one, padded with -1."""
        entries = self.influence.tocoo()
        against = (self.given[entries.col] == self.suggested[entries.row]) & (self.suggested != self.given)[entries.row]
        accused, speakers = entries.row[against], entries.col[against]
        order = np.lexsort((-entries.data[against], accused))
        accused, speakers = accused[order], speakers[order]
        ranks = np.arange(len(accused)) - np.searchsorted(accused, accused)
        witnesses = np.full((len(self.rows), WITNESSES), -1)
        witnesses[accused[ranks < WITNESSES], ranks[ranks < WITNESSES]] = self.rows[speakers[ranks < WITNESSES]]
        return witnesses

    def columns(self, ids: np.ndarray | None = None) -> dict[str, Any]:
        """`id`, `given`, `suggested`, `score`, `flagged`, `witnesses` and `conflicts_with`, using `ids` if given."""
        ids = np.arange(self.rows.max() + 1) if ids is None else np.asarray(ids)
        places, witnesses, conflicts = np.argsort(self.rows), *np.full((2, len(self.rows)), "", object)
        for place in np.flatnonzero(self.witnesses[:, 0] >= 0):
            witnesses[place] = "; ".join(str(ids[row]) for row in self.witnesses[place] if row >= 0)
        for group in self.conflicts:
            members = places[np.searchsorted(self.rows, group, sorter=places)]
            for label in set(self.given[members]):
                others = group[self.given[members] != label][:WITNESSES]
                conflicts[members[self.given[members] == label]] = "; ".join(map(str, ids[others]))
        columns = {"id": ids[self.rows], "given": self.given, "suggested": self.suggested, "score": self.score}
        return columns | {"flagged": self.flagged, "witnesses": witnesses, "conflicts_with": conflicts}

    def to_frame(self) -> "pandas.DataFrame":
        import pandas

        return pandas.DataFrame(self.columns())

    def summary(self) -> str:
        conflicts = f"; {len(self.conflicts):,} groups of identical rows disagree" if self.conflicts else ""
        return f"{self.flagged.sum():,} of {len(self.rows):,} labels look wrong{conflicts}"

    def __repr__(self) -> str:
        return f"Audit({self.summary()})"


def audit_labels(
    X: Any,
    y: Any,
    *,
    detector: str = AUTO,
    trusted: Any = None,
    graph: str | Constructor | Graph = AUTO,
    n_jobs: int | None = None,
    device: Any = None,
    client: Any = None,
    **options: Any,
) -> Audit:
    """Rank the given labels by how strongly the others speak against them.

    Args:
        X, y, graph, n_jobs, device, client: As for `propagate`.
        detector: "auto", or a published filter: "lgc-lvo", "ldst" or "reliability".
        trusted: Row numbers, or a mask, of labels that are known to be right.
        **options: Those of `propagate` for the features, the search and the graph.
    """
    check_choice("detector", detector, DETECTORS)
    with use_resources(n_jobs, device, client, X):
        setup = set_up(X, y, graph=graph, **options)
        return audit_setup(setup, check_trusted(trusted, len(setup.graph)), detector)


def audit_setup(setup: Setup, is_trusted: np.ndarray | None = None, detector: str = AUTO) -> Audit:
    labels = setup.targets
    assert isinstance(labels, Labels)
    rows, given = labels.rows, labels.codes[labels.rows]
    with stage("audit"):
        problem = setup.problem(np.eye(len(labels.classes))[given])
        scores, rivals, flagged, influence = DETECTORS[detector](
            problem, np.zeros(len(rows), bool) if is_trusted is None else is_trusted[rows]
        )
        order = np.argsort(-scores, kind="stable")
        soundest = order[::-1][np.unique(given[order[::-1]], return_index=True)[1]]
        flagged[soundest] = False
        return Audit(
            rows[order], labels.classes[given[order]], labels.classes[rivals[order]], scores[order], flagged[order],
            _conflicts(setup.graph, rows, given), influence[order][:, order],
        )  # fmt: skip


def _conflicts(graph: Graph, rows: np.ndarray, given: np.ndarray) -> list[np.ndarray]:
    if graph.copies is None:
        return []
    groups = graph.copies[rows]
    kinds = np.bincount(np.unique(groups.astype(np.int64) << 32 | given) >> 32)
    mixed = np.flatnonzero(kinds[groups] > 1)
    mixed = mixed[np.argsort(groups[mixed], kind="stable")]
    return np.split(rows[mixed], np.flatnonzero(np.diff(groups[mixed])) + 1) if len(mixed) else []
