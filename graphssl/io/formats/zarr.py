"""A Zarr array of features, or a group that names its arrays as an .npz does."""

import json
import re
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from graphssl.errors import InputError, check_choice, import_extra
from graphssl.io.formats import file_format
from graphssl.io.source import Request, Source
from graphssl.runtime.memory import require_memory
from graphssl.runtime.resources import current_resources

if TYPE_CHECKING:
    import zarr

METADATA = (".zarray", ".zmetadata", "zarr.json")
_PICKLE_CODEC = re.compile(r'"(id|name)": "(numcodecs\.)?pickle"')


@file_format("zarr", [".zarr"], ["x_key", "y_key", "label", "id"])
def read_zarr(path: Path, request: Request) -> Source:
    library = import_extra("zarr", "cluster")
    _refuse_pickles(path)
    store = library.open(path, mode="r")
    arrays = {"X": store} if isinstance(store, library.Array) else dict(sorted(store.arrays()))

    def find(name: str) -> "zarr.Array":
        check_choice("array", name, arrays)
        return arrays[name]

    def read(name: str) -> np.ndarray:
        require_memory(find(name).nbytes, f"The array {name!r}", "A cluster's workers can read it in pieces.")
        values = np.asarray(find(name))
        return values.astype(object) if values.dtype.kind == "T" else values

    features = request.x_key or "X"
    return Source(
        matrix=find(features) if current_resources().reads_in_pieces else read(features),
        labels=read(request.y_key or "y") if request.y_key or "y" in arrays else None,
        ids=read("ids") if "ids" in arrays and "id" not in arrays else None,
        extras={name: partial(read, name) for name in arrays},
    )


def _refuse_pickles(store: Path) -> None:
    """Decoding a pickled array would run whatever code it names, so the codecs are read before Zarr sees them."""
    files = (file for name in METADATA for pattern in (name, f"*/{name}") for file in store.glob(pattern))
    for file in files:
        # Written out again, so that no escape in the JSON hides the name.
        if _PICKLE_CODEC.search(json.dumps(json.loads(file.read_bytes()))):
            raise InputError(f"{file.parent} is pickled, which is not safe to load. Store numbers, or text as strings.")
