"""Superseded by `graphssl.runtime.resources`, and removed once nothing imports it."""

from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from graphssl.runtime.resources import Resources, current_resources, use_resources
from graphssl.runtime.threads import thread_count

__all__ = ["Placement", "placed", "placement", "use_resources"]


class Placement(NamedTuple):
    device: Any = None
    client: Any = None


def placement() -> Placement:
    return Placement(current_resources().device, current_resources().client)


def placed(where: Placement) -> AbstractContextManager:
    return Resources(thread_count(), *where).active()
