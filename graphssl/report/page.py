"""The HTML report. It has no script and loads nothing, and every value in it is escaped by the template."""

from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from graphssl.active import suggest_with_reasons
from graphssl.confidence.status import GIVEN, STATUSES
from graphssl.errors import InputError
from graphssl.graphs.layout import lay_out, map_rows
from graphssl.pipelines.result import Result
from graphssl.plots.colours import class_colours, confidence_colour
from graphssl.runtime.rows import sample_rows
from graphssl.runtime.threads import use_threads

LISTED = 20
CLASSES_LISTED = 30
SUGGESTED = 10
BINS = 20


def render_page(result: Result, ids: Any, title: str) -> str:
    if result.codes is None:
        raise InputError("The report is for class labels, not for tags or regression.")
    ids = np.asarray(result.columns()["id"] if ids is None else ids)
    if len(ids) != len(result.codes):
        raise InputError(f"There are {len(ids):,} ids for {len(result.codes):,} rows.")
    with use_threads(result.n_jobs):
        upcoming, reasons = suggest_with_reasons(result.setup, SUGGESTED, result=result)
        audit, colours = result.audit, class_colours(len(result.classes))
        suspects = np.flatnonzero(audit.flagged)[:LISTED]
        context = {
            "title": title,
            "summary": result.summary_lines(),
            "dots": _dots(result, ids, audit.rows[suspects], upcoming),
            "rows": len(ids),
            "classes": _class_shares(result, colours),
            "more_classes": max(0, len(result.classes) - CLASSES_LISTED),
            "bins": _histogram(result.confidence[result.status_codes != GIVEN]),
            "health": _health(result),
            "audit": audit.summary(),
            "suspects": [
                (
                    ids[audit.rows[i]],
                    audit.given[i],
                    audit.suggested[i],
                    audit.score[i],
                    ids[audit.witnesses[i][audit.witnesses[i] >= 0]],
                )
                for i in suspects
            ],
            "conflicts": [ids[group[:10]] for group in audit.conflicts[:LISTED]],
            "upcoming": list(
                zip(ids[upcoming], result.labels[upcoming], result.confidence[upcoming], reasons, strict=True)
            ),
            "scale": [confidence_colour(end) for end in (0, 1)],
        }
    template = files("graphssl.report").joinpath("page.html").read_text("utf-8")
    return jinja2.Environment(autoescape=True, trim_blocks=True).from_string(template).render(context)


def _dots(result: Result, ids: np.ndarray, suspects: np.ndarray, upcoming: np.ndarray) -> list[dict[str, Any]]:
    assert result.codes is not None
    given, points = sample_rows(np.flatnonzero(result.status_codes == GIVEN), 200), result.setup.points
    rows = map_rows(len(ids), np.r_[given, suspects, upcoming])
    places, colours = (
        20 + 960 * lay_out(result.graph.weights, rows, points and points.features),
        class_colours(len(result.classes)),
    )
    marks = dict.fromkeys(given, "given") | dict.fromkeys(upcoming, "next") | dict.fromkeys(suspects, "suspect")
    dots = [
        {
            "x": round(x), "y": round(1000 - y), "mark": marks.get(row, ""),
            "id": ids[row], "label": result.labels[row],
            "status": STATUSES[result.status_codes[row]], "confidence": result.confidence[row],
            "colour": colours[result.codes[row]], "heat": confidence_colour(result.confidence[row]),
        }
        for row, (x, y) in zip(rows, places, strict=True)
    ]  # fmt: skip
    return sorted(dots, key=lambda dot: dot["mark"])


def _class_shares(result: Result, colours: np.ndarray) -> list[dict[str, Any]]:
    assert result.codes is not None
    counts = np.bincount(result.codes[result.codes >= 0], minlength=len(result.classes))
    given = np.bincount(result.codes[result.status_codes == GIVEN], minlength=len(result.classes))
    return [
        {
            "name": result.classes[c],
            "colour": colours[c],
            "share": counts[c] / len(result.codes),
            "bar": counts[c] / counts.max(),
            "given": given[c],
        }
        for c in np.sort(np.argsort(-counts, kind="stable")[:CLASSES_LISTED])
    ]


def _histogram(confidence: np.ndarray) -> list[dict[str, Any]]:
    counts, edges = np.histogram(confidence, BINS, (0, 1))
    return [
        {
            "count": count,
            "height": count / max(1, counts.max()),
            "low": low,
            "high": low + 1 / BINS,
            "colour": confidence_colour(0.85 * low),
        }
        for count, low in zip(counts, edges, strict=False)
    ]


def _health(result: Result) -> list[tuple[str, str]]:
    graph, degrees = result.graph, np.diff(result.graph.weights.indptr)
    sample = graph.weights[sample_rows(np.arange(len(graph)), 20_000)].tocoo()
    assert result.codes is not None
    crossing = result.codes[sample_rows(np.arange(len(graph)), 20_000)][sample.row] != result.codes[sample.col]
    return [
        ("Edges per row", f"{degrees.mean():.1f} on average, from {degrees.min():,} to {degrees.max():,}"),
        ("Components", f"{graph.n_components:,}; the largest has {np.bincount(graph.components).max():,} rows"),
        ("Rows with no edge", f"{(degrees == 0).sum():,}"),
        (
            "Edges between classes",
            f"{crossing.sum() / max(1, len(crossing)):.1%}; the fewer, the more the graph can help",
        ),
    ]
