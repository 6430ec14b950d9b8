"""Matplotlib figures of rows on a 2-D map."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from graphssl.errors import import_extra
from graphssl.plots.colours import class_colours

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_LEGEND_ENTRIES = 20  # a longer legend is taller than the figure
DOT_AREA = 6  # in points²: small enough that a few thousand dots stay apart


def new_figure(width: float, height: float) -> Figure:
    """An empty figure, in inches. It is not registered with pyplot, so it needs no display and is freed after use."""
    return import_extra("matplotlib.figure", "plot").Figure(figsize=(width, height), layout="constrained")


def draw_graph(
    positions: np.ndarray, edge_pairs: np.ndarray, codes: np.ndarray, classes: np.ndarray, title: str
) -> Figure:
    """The rows coloured by class, over their edges.

    Args:
        positions: (n, 2).
        edge_pairs: (m, 2) places in `positions`.
        codes: (n,) places in `classes`, or -1 for a row without a label.
        classes: The names for the legend.
        title: Shown above the map.
    """
    figure = new_figure(7, 6)
    from matplotlib.collections import LineCollection  # only now: `new_figure` explains a missing matplotlib

    axes = figure.subplots()
    axes.add_collection(LineCollection(list(positions[edge_pairs]), color="#0003", linewidth=0.4))
    _scatter_classes(axes, positions, codes, classes)
    axes.set_title(title)
    return figure


def draw_classes(
    positions: np.ndarray,
    codes: np.ndarray,
    confidence: np.ndarray,
    classes: np.ndarray,
    inferred_confidence: np.ndarray,
) -> Figure:
    """Three panels: the rows by class, the rows by confidence, and a histogram of confidence.

    Args:
        positions: (n, 2).
        codes: (n,) places in `classes`, or -1 for a row without a label.
        confidence: (n,) from 0 to 1.
        classes: The names for the legend.
        inferred_confidence: The confidence of every row without a given label, whether on the map or not.
    """
    figure = new_figure(13, 4.5)
    by_label, by_confidence, histogram = figure.subplots(1, 3)

    _scatter_classes(by_label, positions, codes, classes)
    by_label.set_title("Label")

    dots = by_confidence.scatter(*positions.T, c=confidence, s=DOT_AREA, cmap="RdYlBu", vmin=0, vmax=1)
    figure.colorbar(dots, shrink=0.7)
    by_confidence.set_title("Confidence")
    by_confidence.set_axis_off()

    histogram.hist(inferred_confidence, bins=20, range=(0, 1))
    histogram.set(xlabel="confidence", ylabel="rows without a given label")
    return figure


def draw_values(positions: np.ndarray, values: np.ndarray) -> Figure:
    """The rows at `positions` (n, 2), coloured by `values`: (n,), or the first column of (n, outputs)."""
    figure = new_figure(13, 4.5)
    axes = figure.subplots()
    first_output = values.reshape(len(values), -1)[:, 0]
    dots = axes.scatter(positions[:, 0], positions[:, 1], c=first_output, s=DOT_AREA)
    figure.colorbar(dots, label="first output")
    axes.set_axis_off()
    return figure


def _scatter_classes(axes: Axes, positions: np.ndarray, codes: np.ndarray, classes: np.ndarray) -> None:
    colours = class_colours(len(classes))
    order = np.argsort(codes >= 0, kind="stable")  # labelled rows are drawn last, on top
    axes.scatter(positions[order, 0], positions[order, 1], c=colours[codes[order]], s=DOT_AREA, zorder=2)
    axes.set_axis_off()
    if 0 < len(classes) <= MOST_LEGEND_ENTRIES:
        markers = [axes.scatter([], [], c=colour) for colour in colours[:-1]]
        names = [str(name) for name in classes]
        legend = axes.legend(markers, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)  # a class may be called "$5-$10"
