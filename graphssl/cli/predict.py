"""`graphssl predict`."""

import argparse
from typing import Any

from graphssl.cli.inputs import read_input
from graphssl.cli.options import add_command
from graphssl.cli.outputs import add_output, check_outputs, finish, label_columns, write_rows
from graphssl.pipelines.model import Model

DESCRIPTION = "Label new rows with a model from `graphssl propagate --save-model`."


def register(commands: Any) -> None:
    parser = add_command(commands, "predict", DESCRIPTION, "model.npz new.csv", takes_model=True)
    add_output(parser, "labels")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> str:
    output = check_outputs(args)
    model, data = Model.load(args.model), read_input(args, needs_labels=False)
    prediction = model.predict(data.X)
    write_rows(args, output, label_columns(args, prediction, data), data)
    return finish(args, output, prediction.summary(), prediction.facts())
