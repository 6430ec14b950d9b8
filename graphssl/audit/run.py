"""Runs a detector on a problem's labels, and ranks them."""

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np
import numpy.typing as npt
import scipy.sparse as sp

from graphssl.audit import published
from graphssl.audit.evidence import weigh_evidence
from graphssl.graphs import Graph
from graphssl.methods import Problem
from graphssl.runtime.lazy import lazy
from graphssl.runtime.progress import stage
from graphssl.runtime.readonly import ReadOnlyArrays, read_only

if TYPE_CHECKING:
    import pandas

DETECTORS = {
    "auto": weigh_evidence,
    "lgc-lvo": published.lgc_lvo,
    "ldst": published.ldst,
    "reliability": published.reliability,
}
WITNESSES = 3  # few enough to read in one cell of a table


@dataclass(frozen=True, eq=False, repr=False)
class Audit(ReadOnlyArrays):
    """All labelled rows, most suspect first. The arrays are aligned, and read-only.

    Attributes:
        rows: Row numbers.
        given: The labels.
        suggested: The class that the other labels favour.
        score: Higher is more suspect. With the default detector, the probability that the label is wrong.
        flagged: Whether it should be checked. Some label of every class is always left unflagged.
        conflicts: Groups of identical rows that carry different labels.
        influence: (l, l) the weight of each label in the judgement of each other.
        ids: The names of all the data's rows, if they have any.

    Examples:
        >>> import graphssl
        >>> X = [[row] for row in [*range(10), *range(50, 60)]]
        >>> audit = graphssl.audit_labels(X, list("aaaabaaaaabbbbbbbbbb"), k=4)
        >>> audit.to_frame().loc[0, ["given", "suggested"]].tolist()
        ['b', 'a']
    """

    rows: np.ndarray
    given: np.ndarray
    suggested: np.ndarray
    score: np.ndarray
    flagged: np.ndarray
    conflicts: list[np.ndarray]
    influence: sp.csr_matrix
    ids: np.ndarray | None = field(default=None, kw_only=True)

    @lazy
    def witnesses(self) -> np.ndarray:
        """(l, 3) the rows with the suggested label that weigh most against each one, padded with -1."""
        entries = self.influence.tocoo()
        is_disputed = self.suggested != self.given
        is_against = is_disputed[entries.row] & (self.given[entries.col] == self.suggested[entries.row])
        order = np.flatnonzero(is_against)
        order = order[np.lexsort((-entries.data[order], entries.row[order]))]
        accused = entries.row[order]
        ranks = np.arange(len(accused)) - np.searchsorted(accused, accused)
        is_shown = ranks < WITNESSES
        witnesses = np.full((len(self.rows), WITNESSES), -1)
        witnesses[accused[is_shown], ranks[is_shown]] = self.rows[entries.col[order[is_shown]]]
        return read_only(witnesses)

    def columns(self, ids: npt.ArrayLike | None = None) -> dict[str, np.ndarray]:
        """`id`, `given`, `suggested`, `score`, `flagged`, `witnesses` and `conflicts_with`.

        Rows are named by `ids`, or else by the data's own ids, or else by number.
        """
        names = self.ids if ids is None else np.asarray(ids)
        if names is None:
            names = np.arange(self.rows.max() + 1)
        return {
            "id": names[self.rows],
            "given": self.given,
            "suggested": self.suggested,
            "score": self.score,
            "flagged": self.flagged,
            "witnesses": self._name_witnesses(names),
            "conflicts_with": self._name_conflicts(names),
        }

    def to_frame(self) -> "pandas.DataFrame":
        """The `columns` as a table."""
        import pandas

        return pandas.DataFrame(self.columns())

    def summary(self) -> str:
        """One line: how many labels look wrong."""
        conflicts = f"; {len(self.conflicts):,} groups of identical rows disagree" if self.conflicts else ""
        return f"{self.flagged.sum():,} of {len(self.rows):,} labels look wrong{conflicts}"

    def __repr__(self) -> str:
        return f"Audit({self.summary()})"

    def _name_witnesses(self, names: np.ndarray) -> np.ndarray:
        cells = np.full(len(self.rows), "", object)
        for place in np.flatnonzero(self.witnesses[:, 0] >= 0):
            cells[place] = "; ".join(str(names[row]) for row in self.witnesses[place] if row >= 0)
        return cells

    def _name_conflicts(self, names: np.ndarray) -> np.ndarray:
        cells = np.full(len(self.rows), "", object)
        by_row = np.argsort(self.rows)
        for group in self.conflicts:
            places = by_row[np.searchsorted(self.rows, group, sorter=by_row)]
            for label in set(self.given[places]):
                has_label = self.given[places] == label
                cells[places[has_label]] = "; ".join(map(str, names[group[~has_label][:WITNESSES]]))
        return cells


def audit_problem(
    problem: Problem,
    classes: np.ndarray,
    is_trusted: np.ndarray | None = None,
    detector: str = "auto",
    ids: np.ndarray | None = None,
) -> Audit:
    """Judge each label by the others. A soft label counts as its most probable class.

    Args:
        problem: The graph, the labels and any features.
        classes: (c,) the names of the problem's columns.
        is_trusted: (n,) marks the labels that are known to be right.
        detector: A name in `DETECTORS`.
        ids: (n,) the rows' names.
    """
    rows = problem.rows
    given = problem.targets.argmax(axis=1)
    points = problem.points.with_labelled(problem.is_labelled) if problem.points else None
    hard_labels = replace(problem, targets=np.eye(len(classes))[given], points=points)
    is_safe = np.zeros(len(rows), bool) if is_trusted is None else is_trusted[rows]
    with stage("audit"):
        scores, rivals, flagged, influence = DETECTORS[detector](hard_labels, is_safe)
        order = np.argsort(-scores, kind="stable")
        soundest_first = order[::-1]
        flagged[soundest_first[np.unique(given[soundest_first], return_index=True)[1]]] = False
        return Audit(
            rows=rows[order],
            given=classes[given[order]],
            suggested=classes[rivals[order]],
            score=scores[order],
            flagged=flagged[order],
            conflicts=_conflicts(problem.graph, rows, given),
            influence=influence[order][:, order],
            ids=ids,
        )


def _conflicts(graph: Graph, rows: np.ndarray, given: np.ndarray) -> list[np.ndarray]:
    """The groups of identical rows that hold more than one class."""
    if graph.copies is None:
        return []
    groups = graph.copies[rows]
    classes = given.max() + 1
    classes_per_group = np.bincount(np.unique(groups.astype(np.int64) * classes + given) // classes)
    mixed = np.flatnonzero(classes_per_group[groups] > 1)
    if not len(mixed):
        return []
    mixed = mixed[np.argsort(groups[mixed], kind="stable")]
    return np.split(read_only(rows[mixed]), np.flatnonzero(np.diff(groups[mixed])) + 1)
