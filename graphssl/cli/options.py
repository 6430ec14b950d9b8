"""Options that several commands share."""

import argparse
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from graphssl.cli.inputs import add_input
from graphssl.cli.resources import add_resources
from graphssl.errors import InputError
from graphssl.graphs import Constructor, Graph
from graphssl.graphs.weights import WEIGHTINGS
from graphssl.neighbors import BACKENDS, METRICS, Search

FLAGS = ("k", "weights", "metric", "backend", "recall", "unlabeled", "random_state")


def add_command(
    commands: Any, name: str, description: str, example: str, takes_model: bool = False
) -> argparse.ArgumentParser:
    epilog, usage = f"example:\n  graphssl {name} {example}", f"%(prog)s {'MODEL ' * takes_model}INPUT [options]"
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=description.splitlines()[0], description=description, epilog=epilog, usage=usage,
        formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False,
    )  # fmt: skip
    if takes_model:
        parser.add_argument("model", type=Path, metavar="MODEL")
    add_input(parser)
    parser.add_argument("-q", "--quiet", action="store_true", help="no progress bar and no summary")
    add_resources(parser, may_move=not takes_model)
    return parser


def add_search_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("neighbour search")
    group.add_argument("--metric", metavar="NAME", help=", ".join(METRICS))
    group.add_argument("--backend", metavar="NAME", help=", ".join(BACKENDS))
    group.add_argument("--recall", type=float, help=f"share of true neighbours to find (default: {Search.recall})")
    group.add_argument("--seed", type=int, dest="random_state", metavar="N", help="random seed (default: 0)")


def add_graph_options(parser: argparse.ArgumentParser, default: str) -> None:
    group = parser.add_argument_group("graph")
    names = ", ".join(Constructor.registry)
    if default == "auto":
        names += ", a saved .npz"
        group.add_argument("--features", default="auto", choices=("auto", "raw"), help="raw uses them as they are")
        group.add_argument(
            "--no-connect", action="store_false", dest="connect", help="leave components without a label unreached"
        )
    group.add_argument(
        "--graph", default=default, metavar="NAME", help=f"{names}, or module:Class (default: {default})"
    )
    group.add_argument("-k", type=int, help="neighbours per row")
    group.add_argument("--weights", metavar="NAME", help=f"{', '.join(WEIGHTINGS)}")
    group.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", dest="settings",
        help="any other option of the graph or the method, as in --set alpha=0.9; repeatable",
    )  # fmt: skip
    add_search_options(parser)


def workflow_options(args: argparse.Namespace, **fixed: Any) -> dict[str, Any]:
    is_saved = args.graph not in (*Constructor.registry, "auto") and (
        args.graph.lower().endswith(".npz") or Path(args.graph).is_file()
    )
    graph = Graph.load(args.graph) if is_saved else args.graph
    return library_options(args, features=args.features, graph=graph, connect=args.connect, **fixed)


def library_options(args: argparse.Namespace, **fixed: Any) -> dict[str, Any]:
    """The keyword arguments for the library: `fixed`, the flags that were given, and each --set."""
    options = fixed | {name: value for name in FLAGS if (value := getattr(args, name, None)) is not None}
    for setting in args.settings:
        name, equals, text = setting.partition("=")
        name = name.strip().replace("-", "_")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {setting!r}.")
        if name in options or name in ("X", "y", "job", "min_classes", "neighbors", "client"):
            raise InputError(f"{name} is given twice.")
        options[name] = _parse_value(text.strip())
    return options


def _parse_value(text: str) -> Any:
    for parse in (int, float, lambda text: json.loads(text.lower() if text.isalpha() else text)):
        with suppress(ValueError):
            return parse(text)
    return text
