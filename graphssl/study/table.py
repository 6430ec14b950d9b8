"""A comparison's results as a table, as text and as a figure."""

from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from graphssl.errors import check_choice, import_extra

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NO_GRAPH = {"graph": "none", "k": 0, "weights": "none"}
SETTING = ["labels", "noise", "method", "graph", "k", "weights"]
LEVEL = 0.95


class Comparison(pd.DataFrame):
    """A DataFrame with a row per setting; `runs` has a row per repeat.

    `accuracy`, `balanced_accuracy` and `difference` are means over the repeats, each with the half-width of
    its 95% interval in a `_margin` column. `difference` is paired: accuracy less that of the first graph
    with the same method and split (with the first method, for the rows that use no graph).
    """

    _metadata: ClassVar[list[str]] = ["runs"]
    runs: pd.DataFrame

    @classmethod
    def from_runs(cls, runs: pd.DataFrame) -> "Comparison":
        runs = runs.reindex(columns=runs.columns.union(["edges", "graph_seconds"], sort=False))
        paired_with = runs["method"].where(runs["graph"] != NO_GRAPH["graph"], runs["method"].iloc[0])
        pairs = runs.groupby([paired_with, "labels", "noise", "repeat"])
        runs["difference"] = runs["accuracy"] - pairs["accuracy"].transform("first")
        groups = runs.groupby(SETTING, sort=False)
        repeats = groups.size()
        columns = {"repeats": repeats}
        for name in ("accuracy", "balanced_accuracy", "difference"):
            columns[name] = groups[name].mean()
            columns[f"{name}_margin"] = groups[name].sem() * stdtrit(repeats - 1, (1 + LEVEL) / 2)
        columns |= {name: groups[name].mean() for name in ("coverage", "edges", "graph_seconds", "solve_seconds")}
        summary = pd.DataFrame(columns).reset_index()
        summary["order"] = pd.factorize(summary["method"])[0]
        table = cls(
            summary.sort_values(["labels", "noise", "order"], kind="stable", ignore_index=True).drop(columns="order")
        )
        table.runs = runs
        return table

    def to_markdown(self) -> str:
        return self._text("pipe")

    def to_latex(self) -> str:
        """A booktabs `tabular`."""
        return self._text("latex_booktabs").replace("±", r"$\pm$")

    def _text(self, style: str) -> str:
        from tabulate import tabulate

        shown = {name: self[name].astype(str) for name in SETTING if name == "graph" or self[name].nunique() > 1}
        for name in ("k", "weights"):
            if name in shown:
                shown[name] = shown[name].where(self["graph"] != NO_GRAPH["graph"], "")
                if shown[name].nunique() <= 2:
                    del shown[name]
        for name, title in (
            ("accuracy", "accuracy, %"),
            ("balanced_accuracy", "balanced, %"),
            ("difference", "difference"),
        ):
            pairs = zip(100 * self[name], 100 * self[f"{name}_margin"], strict=True)
            shown[title] = [f"{mean:.1f}" + ("" if np.isnan(margin) else f" ± {margin:.1f}") for mean, margin in pairs]
        shown["coverage, %"] = [f"{100 * share:.1f}" for share in self["coverage"]]
        for name, title, form in (
            ("edges", "edges", ",.0f"),
            ("graph_seconds", "graph, s", ".3f"),
            ("solve_seconds", "solve, s", ".3f"),
        ):
            shown[title] = ["" if np.isnan(value) else format(value, form) for value in self[name]]
        return str(tabulate(shown, "keys", style, disable_numparse=True))

    def plot(self, measure: str = "accuracy") -> "Figure":
        """Each setting's mean and interval, in a panel per label budget and noise level."""
        check_choice("measure", measure, ("accuracy", "balanced_accuracy", "difference"))
        rows, columns = self["noise"].nunique(), self["labels"].nunique()
        names = self["graph"] + self["k"].map(lambda k: f", k={k}" if k else "")
        if self["weights"].nunique() > 2:
            names += ", " + self["weights"]
        places, titles = pd.factorize(names.where(self["k"] > 0, self["method"]))
        size = 3 + 3.2 * columns, rows * (1.2 + 0.35 * len(titles))
        figure: Any = import_extra("matplotlib.figure", "plot").Figure(figsize=size, layout="constrained")
        axes = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
        methods = list(self.loc[self["k"] > 0, "method"].unique())
        for axis, ((noise, labels), panel) in zip(axes, self.groupby(["noise", "labels"]), strict=True):
            for method, part in panel.groupby("method", sort=False):
                place = methods.index(method) if method in methods else None
                offset = 0 if place is None else 0.5 * ((place + 0.5) / len(methods) - 0.5)
                style = {"color": "grey"} if place is None else {"color": f"C{place}", "label": method}
                x, margin = 100 * part[measure], 100 * part[f"{measure}_margin"].fillna(0)
                axis.errorbar(x, places[part.index] + offset, xerr=margin, fmt="o", markersize=4, **style)
            axis.set_title(f"{labels} labels" + (f", {noise:.0%} wrong" if noise else ""))
            axis.set(xlabel=f"{measure.replace('_', ' ')}, %", yticks=range(len(titles)), yticklabels=titles)
            axis.grid(alpha=0.3)
        axes[0].invert_yaxis()
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
        return figure
