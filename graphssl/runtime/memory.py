"""Refuses a job that cannot fit, before it starts."""

import psutil

from graphssl.errors import InputError


def require_memory(size: float, what: str, advice: str) -> None:
    if size > 2**28 and size > (available := psutil.virtual_memory().available):
        raise InputError(f"{what} needs about {size / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB is free. {advice}")
