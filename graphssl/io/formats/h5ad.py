"""AnnData's file. Only the one matrix that is used is read."""

from pathlib import Path
from typing import TYPE_CHECKING

from graphssl.errors import InputError, check_choice, import_extra
from graphssl.io.formats import file_format
from graphssl.io.objects import layer_name, source_of_cells
from graphssl.io.source import Request, Source
from graphssl.runtime.memory import require_memory

if TYPE_CHECKING:
    import h5py


@file_format("h5ad", [".h5ad"], ["label", "id", "layer"])
def read_h5ad(path: Path, request: Request) -> Source:
    read_element = import_extra("anndata.io", "anndata").read_elem
    with import_extra("h5py", "anndata").File(path, "r") as file:
        if "obs" not in file or "var" not in file:
            raise InputError(f"{path} is not an AnnData file: it lacks obs or var.")
        name = layer_name(request)
        embeddings = dict(file.get("obsm", {}))
        layers = {"X": file.get("X"), **file.get("layers", {}), **embeddings}
        check_choice("layer", name, [name for name, element in layers.items() if element is not None])
        advice = "Use a smaller matrix, such as --layer X_pca, or save the one that you need as .npy."
        require_memory(_unpacked_size(layers[name]) + _unpacked_size(file["obs"]), f"Reading {path}", advice)
        genes = None if name in embeddings else read_element(file["var"]).index
        return source_of_cells(read_element(layers[name]), name, read_element(file["obs"]), genes)


def _unpacked_size(element: "h5py.Group | h5py.Dataset") -> int:
    """The bytes in memory, which for a compressed file are many times those on disk."""
    if hasattr(element, "nbytes"):
        return int(element.nbytes)
    return sum(map(_unpacked_size, element.values()))
