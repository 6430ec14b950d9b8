"""Keeps text from being run as a formula when a spreadsheet opens our CSV, and undoes that when we read one."""

import re

# Text that a spreadsheet would run, after any apostrophes of its own. Plain numbers are left alone.
_FORMULA = re.compile(r"'*(?![+-]?(\d+[.,]?\d*|\.\d+)([eE][+-]?\d+)?\Z)\s*[=+\-@\t\r]")


def guard(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unguard(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
