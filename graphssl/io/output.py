"""Writes files whole or not at all."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from graphssl.errors import InputError

STANDARD_OUTPUT = Path("-")
UNFINISHED: set[Path] = set()  # for the command to remove when it is interrupted


def check_output(path: Path, inputs: Sequence[Path] = ()) -> None:
    """Fail now, before the work, if `path` cannot or must not be written."""
    if path == STANDARD_OUTPUT or _is_stream(path):
        return
    if any(_is_same_file(place, other) for other in inputs for place in (path, *path.resolve().parents)):
        raise InputError(f"{path} is an input or another output, and will not be overwritten. Choose another name.")
    folder = path.resolve().parent
    if path.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        cause = "it is a folder" if path.is_dir() else f"{folder} is not a writable folder"
        raise InputError(f"Cannot write {path}: {cause}.")


def _is_same_file(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


@contextmanager
def write_whole(path: Path) -> Iterator[BinaryIO]:
    """A stream whose content replaces `path` only once all of it is on disk."""
    if path == STANDARD_OUTPUT:
        yield sys.stdout.buffer
        sys.stdout.flush()
        return
    if _is_stream(path):
        with path.open("wb") as stream:
            yield stream
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name[:100]}.{os.urandom(4).hex()}.partial")
    UNFINISHED.add(partial)
    try:
        with partial.open("xb") as stream:
            if path.exists():
                partial.chmod(path.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
        UNFINISHED.discard(partial)
