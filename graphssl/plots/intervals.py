"""Means with error bars, in panels that share their lines."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from graphssl.plots.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SERIES_SPREAD = 0.5  # of the distance between two lines, so that the dots of one line stay together


class Interval(NamedTuple):
    """One dot with its error bar."""

    line: str  # its name on the vertical axis
    series: str | None  # its name in the legend; None is drawn in grey, without one
    mean: float
    margin: float


def draw_intervals(panels: Mapping[str, Sequence[Interval]], n_columns: int, axis_label: str) -> "Figure":
    """A panel for each title, filled in row by row. Lines and series come in the order that they first appear."""
    everything = [interval for intervals in panels.values() for interval in intervals]
    lines = list(dict.fromkeys(interval.line for interval in everything))
    series = list(dict.fromkeys(interval.series for interval in everything if interval.series is not None))
    n_rows = math.ceil(len(panels) / n_columns)
    figure = new_figure(3 + 3.2 * n_columns, n_rows * (1.2 + 0.35 * len(lines)))
    all_axes = figure.subplots(n_rows, n_columns, sharey=True, squeeze=False).ravel()

    for axes, (title, intervals) in zip(all_axes, panels.items(), strict=False):
        for number, name in enumerate([*series, None]):
            members = [interval for interval in intervals if interval.series == name]
            offset = 0 if name is None else SERIES_SPREAD * ((number + 0.5) / len(series) - 0.5)
            axes.errorbar(
                [interval.mean for interval in members],
                [lines.index(interval.line) + offset for interval in members],
                xerr=[interval.margin for interval in members],
                fmt="o",
                markersize=4,
                color="grey" if name is None else f"C{number}",
                label=name,
            )
        axes.set(title=title, xlabel=axis_label, yticks=range(len(lines)), yticklabels=lines)
        axes.grid(alpha=0.3)
    all_axes[0].invert_yaxis()
    if series:
        figure.legend(*all_axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    return figure
