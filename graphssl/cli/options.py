"""Options that several commands share."""

import argparse
import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from graphssl.errors import InputError
from graphssl.graphs import Constructor
from graphssl.graphs.weights import WEIGHTINGS
from graphssl.neighbors import BACKENDS, METRICS, Search
from graphssl.runtime.progress import stage
from graphssl.storage.npz import open_npz, read_array

FLAGS = ("k", "weights", "metric", "backend", "recall", "unlabeled", "random_state", "n_jobs")


def add_command(commands: Any, name: str, description: str, example: str) -> argparse.ArgumentParser:
    epilog = f"example:\n  graphssl {name} {example}"
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=description.splitlines()[0], description=description, epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter, usage="%(prog)s INPUT [options]", allow_abbrev=False,
    )  # fmt: skip
    parser.add_argument("input", type=Path, metavar="INPUT", help="an .npz file with features and labels")
    parser.add_argument("-q", "--quiet", action="store_true", help="no progress bar and no summary")
    group = parser.add_argument_group("input")
    group.add_argument("--x-key", default="X", metavar="KEY", help="the features' name in an .npz (default: X)")
    group.add_argument("--y-key", default="y", metavar="KEY", help="the labels' name in an .npz (default: y)")
    group.add_argument(
        "--unlabeled", metavar="VALUE", help="the label that means none (default: blank or NaN, else -1)"
    )
    return parser


def add_search_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("neighbour search")
    group.add_argument("--metric", metavar="NAME", help=", ".join(METRICS))
    group.add_argument("--backend", metavar="NAME", help=", ".join(BACKENDS))
    group.add_argument("--recall", type=float, help=f"share of true neighbours to find (default: {Search.recall})")
    group.add_argument("--seed", type=int, dest="random_state", metavar="N", help="random seed (default: 0)")
    group.add_argument("-j", "--jobs", type=int, dest="n_jobs", metavar="N", help="threads (default: every core)")


def add_graph_options(parser: argparse.ArgumentParser, default: str) -> None:
    group = parser.add_argument_group("graph")
    names = ", ".join(Constructor.registry)
    group.add_argument(
        "--graph", default=default, metavar="NAME", help=f"{names}, or module:Class (default: {default})"
    )
    group.add_argument("-k", type=int, help=f"neighbours per row (default: {Constructor.k})")
    group.add_argument("--weights", metavar="NAME", help=f"{', '.join(WEIGHTINGS)} (default: {Constructor.weights})")
    group.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", dest="settings",
        help="any other option of the graph or the method, as in --set alpha=0.9; repeatable",
    )  # fmt: skip
    add_search_options(parser)


@dataclass
class Input:
    path: Path
    X: Any
    y: Any
    names: list[str]

    def column(self, key: str, option: str) -> Any:
        with open_npz(self.path) as archive:
            return read_array(archive, key, option)


def read_input(args: argparse.Namespace, needs_labels: bool = True) -> Input:
    with stage("read"), open_npz(args.input) as archive:
        is_wanted = needs_labels or args.y_key in archive or args.y_key != "y"
        y = read_array(archive, args.y_key, "--y-key") if is_wanted else None
        return Input(args.input, read_array(archive, args.x_key, "--x-key"), y, list(archive))


def library_options(args: argparse.Namespace, **fixed: Any) -> dict[str, Any]:
    """The keyword arguments for the library: `fixed`, the flags that were given, and each --set."""
    options = fixed | {name: value for name in FLAGS if (value := getattr(args, name, None)) is not None}
    for setting in args.settings:
        name, equals, text = setting.partition("=")
        name = name.strip().replace("-", "_")
        if not equals:
            raise InputError(f"--set takes NAME=VALUE, not {setting!r}.")
        if name in options:
            raise InputError(f"{name} is given twice.")
        options[name] = _parse_value(text.strip())
    return options


def _parse_value(text: str) -> Any:
    for parse in (int, float, lambda text: json.loads(text.lower() if text.isalpha() else text)):
        with suppress(ValueError):
            return parse(text)
    return text
