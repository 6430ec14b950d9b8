"""Matplotlib figures."""

from typing import Any

import numpy as np

from graphssl.confidence.status import GIVEN
from graphssl.data.labels import encode_labels
from graphssl.errors import import_extra
from graphssl.graphs import Edges, Graph
from graphssl.graphs.layout import lay_out, map_rows
from graphssl.pipelines.result import Result
from graphssl.plots.colours import class_colours

LEGEND_CLASSES = 20


def plot_result(result: Result) -> Any:
    figure = import_extra("matplotlib.figure", "plot").Figure(figsize=(13, 4.5), layout="constrained")
    rows, points = map_rows(len(result.labels)), result.setup.points
    places, is_given = lay_out(result.graph.weights, rows, points and points.features), result.status_codes == GIVEN
    if result.codes is None:
        axis, values = figure.subplots(), result.labels.reshape(len(result.labels), -1)[rows, 0]
        figure.colorbar(axis.scatter(*places.T, c=values, s=6), label="first output")
        axis.set_axis_off()
        return figure
    by_label, by_confidence, histogram = figure.subplots(1, 3)
    _scatter_classes(by_label, places, result.codes[rows], result.classes)
    by_label.set_title("Label")
    dots = by_confidence.scatter(*places.T, c=result.confidence[rows], s=6, cmap="RdYlBu", vmin=0, vmax=1)
    figure.colorbar(dots, shrink=0.7)
    by_confidence.set_title("Confidence")
    by_confidence.set_axis_off()
    histogram.hist(result.confidence[~is_given], bins=20, range=(0, 1))
    histogram.set(xlabel="confidence", ylabel="rows without a given label")
    return figure


def plot_graph(graph: Graph, labels: Any) -> Any:
    figure = import_extra("matplotlib.figure", "plot").Figure(figsize=(7, 6), layout="constrained")
    axis, rows = figure.subplots(), map_rows(len(graph))
    places, edges = lay_out(graph.weights, rows), Edges.from_matrix(graph.weights[rows][:, rows])
    lines = np.stack([places[edges.heads], places[edges.tails]], axis=1)
    axis.add_collection(import_extra("matplotlib.collections", "plot").LineCollection(lines, color="#0003", lw=0.4))
    known = encode_labels(np.full(len(graph), -1) if labels is None else labels, len(graph), min_classes=0)
    _scatter_classes(axis, places, known.codes[rows], known.classes)
    axis.set_title(
        f"{len(graph):,} rows, {graph.n_edges:,} edges" + f" ({len(rows):,} rows shown)" * (len(rows) < len(graph))
    )
    return figure


def _scatter_classes(axis: Any, places: np.ndarray, codes: np.ndarray, classes: np.ndarray) -> None:
    colours, order = class_colours(len(classes)), np.argsort(codes >= 0, kind="stable")
    axis.scatter(*places[order].T, c=colours[codes[order]], s=6, zorder=2)
    axis.set_axis_off()
    if 0 < len(classes) <= LEGEND_CLASSES:
        marks = [axis.scatter([], [], c=colour) for colour in colours[:-1]]
        legend = axis.legend(marks, map(str, classes), loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
        for text in legend.get_texts():
            text.set_parse_math(False)  # a class may be called "$5-$10"
