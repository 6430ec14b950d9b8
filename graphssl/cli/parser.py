"""An argument parser under which no option is silently overridden."""

import argparse
from collections.abc import Sequence
from typing import TypeAlias

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


class StoreOnce(argparse.Action):
    """Stores an option's value. A list grows when the option is repeated, and a second single value is refused."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[object] | None,
        option_string: str | None = None,
    ) -> None:
        seen = vars(namespace).setdefault("seen", set())
        earlier = getattr(namespace, self.dest)
        if self.dest in seen and isinstance(values, list):
            values = [*earlier, *values]
        elif self.dest in seen and values != earlier:
            parser.exit(2, f"graphssl: error: {option_string} is given twice: as {earlier} and as {values}.\n")
        seen.add(self.dest)
        setattr(namespace, self.dest, values)


def new_command(commands: Commands, name: str, description: str, usage: str, example: str) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name,
        help=description.splitlines()[0],
        description=description,
        usage=f"%(prog)s {usage} [options]",
        epilog=f"example:\n  graphssl {name} {example}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.register("action", None, StoreOnce)
    return parser
