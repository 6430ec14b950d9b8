"""The one exception for bad input, and the checks that several packages share."""

from collections.abc import Collection
from difflib import get_close_matches
from importlib import import_module
from itertools import islice
from numbers import Integral, Real
from types import ModuleType

import numpy as np


class InputError(ValueError):
    """The data or an option cannot be used. The message names the cause."""


class GraphSSLWarning(UserWarning):
    """The call succeeded, but with something that the caller should know."""


def check_choice(what: str, name: object, choices: Collection[str]) -> None:
    if isinstance(name, str) and name in choices:
        return
    nearest = get_close_matches(str(name), choices, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise InputError(f"Unknown {what} {name!r}.{hint} Choose from: {name_some(choices, 30)}.")


def check_count(name: str, value: object, minimum: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")


def check_number(name: str, value: object, low: float = 0, high: float = np.inf, ends: str = "()") -> None:
    """Require a number in an interval; `ends` says which are included, as in "[)"."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        is_above = number >= low if ends[0] == "[" else number > low
        is_below = number <= high if ends[1] == "]" else number < high
        if is_above and is_below:
            return
    raise InputError(f"{name} must be a number in {ends[0]}{low:g}, {high:g}{ends[1]}, not {value!r}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """A module that an extra installs; the message says how, if it is missing."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise InputError(f'This needs {error.name}. In the graphssl folder, run: pip install ".[{extra}]"') from None


def name_some(values: Collection[object], most: int = 5) -> str:
    """List the first few values for a message."""
    shown = ", ".join(map(str, islice(values, most)))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"
