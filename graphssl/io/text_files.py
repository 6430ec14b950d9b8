"""Opens a text file."""

import codecs
import gzip
from pathlib import Path
from typing import TextIO

from graphssl.errors import InputError
from graphssl.runtime.memory import require_memory

# Bytes of memory for each character of a file whose cells become Python strings: 60 for a cell of about 6.
BYTES_PER_CHARACTER = 10
BLOCK = 2**24


def open_text(path: Path, encoding: str | None) -> TextIO:
    """Line ends of every kind become "\\n", and a byte-order mark is dropped."""
    try:
        name = codecs.lookup(encoding or "utf-8").name
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Common ones are cp1252, latin-1 and utf-16.") from None
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig" if name == "utf-8" else name)


def read_text(path: Path, encoding: str | None, bytes_per_character: float = BYTES_PER_CHARACTER) -> str:
    """The whole text, refused as soon as it shows that it will not fit in memory."""
    advice = "Save the features as .npy, which is not read whole."
    require_memory(bytes_per_character * path.stat().st_size, f"Reading {path}", advice)
    blocks = []
    with open_text(path, encoding) as stream:
        while block := stream.read(BLOCK):
            blocks.append(block)
            require_memory(bytes_per_character * sum(map(len, blocks)), f"Reading {path}", advice)
    return "".join(blocks)
