"""NumPy's files: named arrays, a SciPy sparse matrix or a saved graph in an .npz, and one matrix in an .npy."""

from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp

from graphssl.data.marks import check_signed_labels, is_rule
from graphssl.errors import InputError
from graphssl.io.archive import HEADER
from graphssl.io.formats import file_format
from graphssl.io.npz import open_npz, read_array, unpacked_size
from graphssl.io.saved_graph import read_saved_network
from graphssl.io.source import Request, Source
from graphssl.runtime.memory import require_memory


@file_format("npz", [".npz"], ["x_key", "y_key", "label", "id"])
def read_npz(path: Path, request: Request) -> Source:
    with open_npz(path) as archive:
        if HEADER in archive:
            return Source(network=read_saved_network(path))
        if "format" in archive and "shape" in archive and not request.x_key:
            require_memory(unpacked_size(archive), f"Reading {path}", "Use fewer rows.")
            return Source(matrix=sp.load_npz(path))
        matrix = read_array(archive, request.x_key or "X", "--x-key")
        labels = read_array(archive, request.y_key or "y", "--y-key") if request.y_key or "y" in archive else None
        ids = read_array(archive, "ids", "--id") if "ids" in archive and "id" not in archive else None
        extras = {name: partial(_read_again, path, name) for name in archive}
    if labels is not None and is_rule(request.unlabeled):
        check_signed_labels(labels, zero_is_usual=False)
    return Source(matrix=matrix, labels=labels, ids=ids, extras=extras)


def _read_again(path: Path, name: str) -> np.ndarray:
    with open_npz(path) as archive:
        return np.asarray(read_array(archive, name, "the option"))


@file_format("npy", [".npy"])
def read_npy(path: Path, request: Request) -> Source:
    try:
        return Source(matrix=np.asarray(np.lib.format.open_memmap(path, "r")))
    except ValueError as error:
        if "Python objects" in str(error):
            raise InputError(f"{path} holds Python objects, which are not safe to load.") from None
        raise InputError(f"{path} is not a whole .npy file: {error}.") from None
