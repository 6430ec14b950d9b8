"""Files that hold a matrix."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from graphssl.errors import InputError, check_choice, import_extra
from graphssl.graphs import Graph
from graphssl.io.archive import HEADER
from graphssl.io.npz import open_npz, read_array
from graphssl.readers.dataset import Dataset, Request, no_extras
from graphssl.runtime.memory import require_memory
from graphssl.runtime.placement import placement


def read_npz(path: Path, form: str, request: Request) -> Dataset:
    """Named arrays, a SciPy sparse matrix of features, or a saved graph."""
    request.allow("an .npz", "x_key", "y_key", "id")

    def extra(key: str) -> Any:
        with open_npz(path) as archive:
            return read_array(archive, key, "the option")

    with open_npz(path) as archive:
        if HEADER in archive:
            graph = Graph.load(path)
            return Dataset(graph, None, np.array(list(map(str, graph.nodes))) if graph.nodes else None, no_extras)
        if "format" in archive and "shape" in archive and not request.x_key:
            X = sp.load_npz(path)
            getattr(X, "check_format", bool)()
        else:
            X = read_array(archive, request.x_key or "X", "--x-key")
        y = read_array(archive, request.y_key or "y", "--y-key") if request.y_key or "y" in archive else None
        has_ids = request.id and (request.id in archive or not request.labels)
        id_key = request.id if has_ids else next((key for key in ("id", "ids") if key in archive), None)
        data = Dataset(
            _matrix(X, path), y, read_array(archive, id_key, "--id") if id_key else None, extra, list(archive)
        )
    if data.ids is not None and data.ids.shape != (len(data),):
        raise InputError(f"The ids in {id_key!r} have shape {data.ids.shape}, but there are {len(data):,} rows.")
    return data


def load_npy(path: Path) -> np.ndarray:
    try:
        return np.asarray(np.lib.format.open_memmap(path, "r"))
    except ValueError as error:
        is_pickled = "Python objects" in str(error)
        cause = (
            "holds Python objects, which are not safe to load" if is_pickled else f"is not a whole .npy file: {error}"
        )
        raise InputError(f"{path} {cause}.") from None


def read_npy(path: Path, form: str, request: Request) -> Dataset:
    request.allow("an .npy")
    return Dataset(_matrix(load_npy(path), path), None, None, no_extras)


def read_zarr(path: Path, form: str, request: Request) -> Dataset:
    """An array of features, or a group that names its arrays as an .npz does. Only a cluster reads it in pieces."""
    zarr = import_extra("zarr", "cluster")
    request.allow("a Zarr store", "x_key", "y_key", "id")
    store = zarr.open(path, mode="r")
    arrays = {"X": store} if isinstance(store, zarr.Array) else dict(store.arrays())

    def find(name: str) -> Any:
        check_choice("array", name, sorted(arrays))
        return arrays[name]

    def extra(name: str) -> np.ndarray:
        require_memory(find(name).nbytes, f"The array {name!r}", "A cluster's workers can read it in pieces.")
        values = np.asarray(find(name))
        return values.astype(object) if values.dtype.kind == "T" else values

    def optional(asked: str | None, usual: str) -> np.ndarray | None:
        return extra(asked or usual) if asked or usual in arrays else None

    X = (extra if placement().client is None else find)(request.x_key or "X")
    ids = optional(None if request.labels and request.id not in arrays else request.id, "id")
    return Dataset(_matrix(X, path), optional(request.y_key, "y"), ids, extra, sorted(arrays))


def _matrix(X: Any, path: Path) -> Any:
    if X.ndim != 2:
        raise InputError(f"The features in {path} must be 2-D, rows by columns, but their shape is {X.shape}.")
    return X


def read_svmlight(path: Path, form: str, request: Request) -> Dataset:
    from sklearn.datasets import load_svmlight_file

    request.allow("an svmlight file")
    require_memory(3 * path.stat().st_size, f"Reading {path}", "Use fewer rows.")
    X, y = load_svmlight_file(str(path), zero_based=True)
    return Dataset(X, y if (y % 1 != 0).any() else y.astype(int), None, no_extras)


def read_h5ad(path: Path, form: str, request: Request) -> Dataset:
    request.allow("an .h5ad", "label", "id", "layer")
    anndata = import_extra("anndata", "anndata")
    require_memory(path.stat().st_size, f"Reading {path}", "Save the layer that you need as .npy.")
    try:
        cells = anndata.read_h5ad(path)
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not an AnnData file: {error}.") from None
    layers = {"X": cells.X, **{name: layer for name, layer in cells.layers.items() if name}, **cells.obsm}
    check_choice("layer", request.layer or "X", [name for name, layer in layers.items() if layer is not None])

    def extra(name: str) -> np.ndarray:
        check_choice("column of obs", name, list(cells.obs))
        return np.asarray(cells.obs[name], object)

    def if_present(name: str | None) -> np.ndarray | None:
        return extra(name) if name and (name in cells.obs or not request.labels) else None

    X, ids = layers[request.layer or "X"], if_present(request.id)
    return Dataset(
        X if sp.issparse(X) else np.asarray(X), if_present(request.label),
        np.asarray(cells.obs_names, object) if ids is None else ids, extra, list(cells.obs),
        lambda: {name: extra(name) for name in cells.obs},
    )  # fmt: skip
