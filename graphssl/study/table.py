"""A comparison's results as a table, as text and as a figure."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from graphssl.errors import check_choice
from graphssl.plots.intervals import Interval, draw_intervals

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_GRAPH = "none"  # in the columns graph and weights; k is then 0
SETTING = ["labels", "noise", "method", "graph", "k", "weights"]
# The measures that have a margin, and their titles in text.
ESTIMATES = {"accuracy": "accuracy, %", "balanced_accuracy": "balanced, %", "difference": "difference"}
CONFIDENCE_LEVEL = 0.95


class Comparison(pd.DataFrame):
    """A DataFrame with a row per setting.

    `accuracy`, `balanced_accuracy` and `difference` are means over the repeats, each with the half-width of
    its 95% interval in a `_margin` column. `difference` is paired: the accuracy, less that of the first graph with the
    same method, split, and choice of k and weights. Rows that use no graph are paired with the first method on the
    very first graph. Components that would have the same name are told apart by "#2" and so on.

    Attributes:
        runs: A DataFrame with a row per repeat.

    Examples:
        >>> import graphssl
        >>> X = [[row] for row in [*range(10), *range(50, 60)]]
        >>> table = graphssl.compare(X, [0] * 10 + [1] * 10, graphs="knn", methods="wnll", k=4, labels_per_class=1)
        >>> table[["method", "accuracy"]].values.tolist()
        [['wnll', 1.0], ['logistic', 1.0], ['nearest-label', 1.0]]
    """

    _metadata: ClassVar[list[str]] = ["runs"]
    runs: pd.DataFrame

    @classmethod
    def from_runs(cls, runs: pd.DataFrame) -> "Comparison":
        """Sum up runs that have the columns of a setting, `repeat`, the measures, and the `group` of their graph."""
        runs = runs.reindex(columns=runs.columns.union(["edges", "graph_seconds"], sort=False))
        reference_method = runs["method"].where(runs["graph"] != NO_GRAPH, runs["method"].iloc[0])
        paired = runs.groupby([reference_method, "group", "labels", "noise", "repeat"])
        runs["difference"] = runs["accuracy"] - paired["accuracy"].transform("first")

        by_setting = runs.groupby(SETTING, sort=False)
        repeats = by_setting.size()
        student_quantile = stdtrit(repeats - 1, (1 + CONFIDENCE_LEVEL) / 2)
        columns = {"repeats": repeats}
        for name in ESTIMATES:
            columns[name] = by_setting[name].mean()
            columns[f"{name}_margin"] = by_setting[name].sem() * student_quantile
        for name in ("coverage", "edges", "graph_seconds", "solve_seconds"):
            columns[name] = by_setting[name].mean()
        summary = pd.DataFrame(columns).reset_index()

        method_order, _ = pd.factorize(summary["method"])
        order = np.lexsort((method_order, summary["noise"], summary["labels"]))
        table = cls(summary.iloc[order].reset_index(drop=True))
        table.runs = runs.drop(columns="group")
        return table

    def to_markdown(self) -> str:
        """The table in %, without the columns of the setting that never vary."""
        return self._as_text("pipe")

    def to_latex(self) -> str:
        """The same as a booktabs `tabular`."""
        return self._as_text("latex_booktabs").replace("±", r"$\pm$")

    def plot(self, measure: str = "accuracy") -> "Figure":
        """Each setting's mean and interval, in a panel per label budget and noise level.

        Args:
            measure: "accuracy", "balanced_accuracy" or "difference".
        """
        check_choice("measure", measure, ESTIMATES)
        shows_weights = self._varies_among_graphs("weights")
        panels: dict[str, list[Interval]] = {}
        for (noise, labels), panel in self.groupby(["noise", "labels"]):
            title = f"{labels} labels, {100 * noise:g}% wrong" if noise else f"{labels} labels"
            panels[title] = [_interval(row, measure, shows_weights) for _, row in panel.iterrows()]
        return draw_intervals(panels, self["labels"].nunique(), f"{measure.replace('_', ' ')}, %")

    def _varies_among_graphs(self, name: str) -> bool:
        return bool(self.loc[self["graph"] != NO_GRAPH, name].nunique() > 1)

    def _as_text(self, style: str) -> str:
        from tabulate import tabulate

        cells = {}
        for name in ("labels", "noise", "method"):
            if self[name].nunique() > 1:
                cells[name] = self[name].astype(str).tolist()
        cells["graph"] = self["graph"].tolist()
        for name in ("k", "weights"):
            if self._varies_among_graphs(name):
                cells[name] = self[name].astype(str).where(self["k"] > 0, "").tolist()
        for name, title in ESTIMATES.items():
            cells[title] = list(map(_with_margin, 100 * self[name], 100 * self[f"{name}_margin"]))
        cells["coverage, %"] = _formatted(100 * self["coverage"], ".1f")
        cells["edges"] = _formatted(self["edges"], ",.0f")
        cells["graph, s"] = _formatted(self["graph_seconds"], ".3f")
        cells["solve, s"] = _formatted(self["solve_seconds"], ".3f")
        return str(tabulate(cells, "keys", style, disable_numparse=True))


def _interval(row: pd.Series, measure: str, shows_weights: bool) -> Interval:
    mean = 100 * row[measure]
    margin = 100 * np.nan_to_num(row[f"{measure}_margin"])
    if row["graph"] == NO_GRAPH:
        return Interval(row["method"], None, mean, margin)
    parts = [row["graph"]]
    if row["k"]:
        parts.append(f"k={row['k']}")
    if shows_weights:
        parts.append(row["weights"])
    return Interval(", ".join(parts), row["method"], mean, margin)


def _with_margin(mean: float, margin: float) -> str:
    """A single repeat has no margin."""
    return f"{mean:.1f}" if np.isnan(margin) else f"{mean:.1f} ± {margin:.1f}"


def _formatted(values: pd.Series, form: str) -> list[str]:
    return ["" if np.isnan(value) else format(value, form) for value in values]
