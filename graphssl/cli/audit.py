"""`graphssl audit`."""

import argparse
from typing import Any

from graphssl.audit import DETECTORS
from graphssl.cli.inputs import as_flags, read_input
from graphssl.cli.options import add_command, add_graph_options, workflow_options
from graphssl.cli.outputs import add_output, check_outputs, finish, ids_of, write_rows
from graphssl.pipelines.labelling import audit_labels

DESCRIPTION = """Rank the given labels by how wrong they look.

Writes one line per labelled row, most suspect first, with the columns id, given, suggested, score, flagged,
witnesses (labelled rows that speak against it) and conflicts_with (identical rows with another label)."""


def register(commands: Any) -> None:
    parser = add_command(commands, "audit", DESCRIPTION, "table.csv --label species")
    add_output(parser, "audit")
    parser.add_argument("--detector", default="auto", choices=DETECTORS, help="the others are published filters")
    parser.add_argument("--trusted", metavar="COLUMN", help="marks labels that are known to be right")
    add_graph_options(parser, "auto")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> str:
    output, data = check_outputs(args), read_input(args)
    trusted = as_flags(data.extra(args.trusted), "--trusted") if args.trusted else None
    audit = audit_labels(data.X, data.y, **workflow_options(args, detector=args.detector, trusted=trusted))
    write_rows(args, output, audit.columns(ids_of(data)) | {"score": audit.score.round(6)}, data, audit.rows)
    facts = {"labels": len(audit.rows), "flagged": audit.flagged.sum(), "conflicts": len(audit.conflicts)}
    return finish(args, output, audit.summary(), facts)
