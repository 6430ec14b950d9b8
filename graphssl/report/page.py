"""The HTML report. It has no script and loads nothing, and every value in it is escaped by the template."""

from dataclasses import dataclass
from importlib.resources import files

import jinja2
import numpy as np

from graphssl.active import Suggestions
from graphssl.audit import Audit
from graphssl.confidence.status import GIVEN, STATUSES
from graphssl.graphs import Graph
from graphssl.graphs.layout import lay_out, map_rows
from graphssl.plots.colours import class_colours, confidence_colour
from graphssl.runtime.rows import Matrix, sample_rows

# Limits that keep the page light and quick to read, however large the data is.
SUGGESTED = 10
LISTED = 20
CLASSES_LISTED = 30
COPIES_LISTED = 10
GIVEN_ON_MAP = 200
BINS = 20
HEALTH_ROWS = 20_000

MAP_SIZE = 1000  # the template's viewBox
MAP_MARGIN = 20

Entry = dict[str, object]


@dataclass(frozen=True, eq=False, kw_only=True)
class Report:
    """What the page shows. `ids`, `labels`, `codes`, `status_codes` and `confidence` have one entry per row."""

    title: str
    summary: list[tuple[str, str]]
    ids: np.ndarray
    classes: np.ndarray
    labels: np.ndarray
    codes: np.ndarray
    status_codes: np.ndarray
    confidence: np.ndarray
    graph: Graph
    features: Matrix | None  # only 2-D ones are used, as the map
    audit: Audit
    suggestions: Suggestions


def render_page(report: Report) -> str:
    suspects = np.flatnonzero(report.audit.flagged)[:LISTED]
    upcoming, reasons = report.suggestions
    next_rows = zip(report.ids[upcoming], report.labels[upcoming], report.confidence[upcoming], reasons, strict=True)
    context = {
        "title": report.title,
        "summary": report.summary,
        "dots": _dots(report, report.audit.rows[suspects]),
        "rows": len(report.ids),
        "classes": _class_shares(report),
        "more_classes": max(0, len(report.classes) - CLASSES_LISTED),
        "bins": _histogram(report.confidence[report.status_codes != GIVEN]),
        "health": _health(report.graph, report.codes),
        "audit": report.audit.summary(),
        "suspects": [_suspect(report.audit, place, report.ids) for place in suspects],
        "conflicts": [report.ids[group[:COPIES_LISTED]] for group in report.audit.conflicts[:LISTED]],
        "upcoming": list(next_rows),
        "scale": [confidence_colour(0), confidence_colour(1)],
    }
    template = files("graphssl.report").joinpath("page.html").read_text("utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True).from_string(template).render(context)


def _suspect(audit: Audit, place: int, ids: np.ndarray) -> tuple[object, ...]:
    witnesses = audit.witnesses[place]
    named = ids[witnesses[witnesses >= 0]]
    return ids[audit.rows[place]], audit.given[place], audit.suggested[place], audit.score[place], named


def _dots(report: Report, suspects: np.ndarray) -> list[Entry]:
    """Marked dots come last, so that they are drawn on top."""
    given = sample_rows(np.flatnonzero(report.status_codes == GIVEN), GIVEN_ON_MAP)
    upcoming = report.suggestions.rows
    marks = dict.fromkeys(given, "given") | dict.fromkeys(upcoming, "next") | dict.fromkeys(suspects, "suspect")
    rows = map_rows(len(report.ids), np.concatenate([given, suspects, upcoming]))
    positions = MAP_MARGIN + (MAP_SIZE - 2 * MAP_MARGIN) * lay_out(report.graph.weights, rows, report.features)
    colours = class_colours(len(report.classes))
    dots = [
        {
            "x": round(x),
            "y": round(MAP_SIZE - y),
            "mark": marks.get(row, ""),
            "id": report.ids[row],
            "label": report.labels[row],
            "status": STATUSES[report.status_codes[row]],
            "confidence": report.confidence[row],
            "colour": colours[report.codes[row]],
            "heat": confidence_colour(report.confidence[row]),
        }
        for row, (x, y) in zip(rows, positions, strict=True)
    ]
    return sorted(dots, key=lambda dot: dot["mark"])


def _class_shares(report: Report) -> list[Entry]:
    codes = report.codes
    colours = class_colours(len(report.classes))
    counts = np.bincount(codes[codes >= 0], minlength=len(report.classes))
    given = np.bincount(codes[report.status_codes == GIVEN], minlength=len(report.classes))
    return [
        {
            "name": report.classes[code],
            "colour": colours[code],
            "share": counts[code] / len(codes),
            "bar": counts[code] / counts.max(),
            "given": given[code],
        }
        for code in np.sort(np.argsort(-counts, kind="stable")[:CLASSES_LISTED])
    ]


def _histogram(confidence: np.ndarray) -> list[Entry]:
    counts, edges = np.histogram(confidence, BINS, (0, 1))
    return [
        {
            "count": count,
            "height": count / max(1, counts.max()),
            "low": low,
            "high": low + 1 / BINS,
            "colour": confidence_colour(0.85 * low),
        }
        for count, low in zip(counts, edges[:-1], strict=True)
    ]


def _health(graph: Graph, codes: np.ndarray) -> list[tuple[str, str]]:
    degrees = np.diff(graph.weights.indptr)
    rows = sample_rows(np.arange(len(graph)), HEALTH_ROWS)
    edges = graph.weights[rows].tocoo()
    crossing_share = (codes[rows][edges.row] != codes[edges.col]).sum() / max(1, edges.nnz)
    return [
        ("Edges per row", f"{degrees.mean():.1f} on average, from {degrees.min():,} to {degrees.max():,}"),
        ("Components", f"{graph.n_components:,}; the largest has {np.bincount(graph.components).max():,} rows"),
        ("Rows with no edge", f"{(degrees == 0).sum():,}"),
        ("Edges between classes", f"{crossing_share:.1%}; the fewer, the more the graph can help"),
    ]
