"""Finished runs, appended to a file so that an interrupted comparison resumes."""

import hashlib
import json
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any

import joblib

from graphssl import __version__
from graphssl.errors import InputError
from graphssl.io.output import check_output

FIRST_LINE = b'{"graphssl": "compare"}\n'


class Checkpoint:
    """A run is keyed by everything that decides it, so a changed setting or data set is run afresh."""

    def __init__(self, path: str | PathLike | None, context: Any) -> None:
        self._path, self._context = path and Path(path), joblib.hash((__version__, context))
        self._done: dict[str, dict[str, float]] = {}
        if not self._path:
            return
        check_output(self._path)
        if not self._path.exists() or not self._path.stat().st_size:
            self._path.write_bytes(FIRST_LINE)
        with self._path.open("rb") as stream:
            if stream.readline(len(FIRST_LINE)) != FIRST_LINE:
                raise InputError(f"{path} exists and is not a checkpoint of compare. Choose another name.")
            for line in stream:
                with suppress(ValueError):  # a line cut short by the interruption
                    self._done.update(json.loads(line))

    def find(self, identity: Any) -> dict[str, float] | None:
        return self._done.get(self._key(identity)) if self._done else None

    def add(self, identity: Any, measures: dict[str, float]) -> None:
        if self._path:
            with self._path.open("a") as stream:
                stream.write("\n" + json.dumps({self._key(identity): measures}))

    def _key(self, identity: Any) -> str:
        return hashlib.sha256((self._context + joblib.hash(identity)).encode()).hexdigest()[:24]
