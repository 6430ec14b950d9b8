"""`graphssl predict`."""

import argparse
from pathlib import Path
from typing import Any

from graphssl.cli.tables import add_output, labels_path, write_labels
from graphssl.storage.npz import open_npz, read_array
from graphssl.storage.output import check_output
from graphssl.workflows.model import Model

DESCRIPTION = "Label new rows with a model from `graphssl propagate --save-model`."


def register(commands: Any) -> None:
    parser = commands.add_parser("predict", help=DESCRIPTION, description=DESCRIPTION, allow_abbrev=False)
    parser.add_argument("model", type=Path, metavar="MODEL")
    parser.add_argument("input", type=Path, metavar="INPUT", help="an .npz file with the new rows")
    add_output(parser)
    parser.add_argument("--x-key", default="X", metavar="KEY", help="the features' name in the .npz (default: X)")
    parser.add_argument("-j", "--jobs", type=int, dest="n_jobs", metavar="N", help="threads (default: every core)")
    parser.add_argument("-q", "--quiet", action="store_true", help="no progress bar and no summary")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> str:
    output = labels_path(args)
    check_output(output, [args.model, args.input])
    model = Model.load(args.model)
    with open_npz(args.input) as archive:
        features = read_array(archive, args.x_key, "--x-key")
    prediction = model.predict(features, args.n_jobs)
    return prediction.summary() + write_labels(output, prediction)
