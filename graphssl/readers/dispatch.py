"""Chooses the reader by the file's extension."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphssl.errors import InputError, check_choice
from graphssl.readers import arrays, graphs, tables
from graphssl.readers.dataset import Dataset, Request
from graphssl.readers.labels import attach_labels, clean_labels
from graphssl.runtime.progress import stage

FORMATS = {
    "npz": arrays.read_npz,
    "npy": arrays.read_npy,
    "zarr": arrays.read_zarr,
    "svmlight": arrays.read_svmlight,
    "h5ad": arrays.read_h5ad,
    "csv": tables.read_table,
    "parquet": tables.read_table,
    "xlsx": tables.read_table,
    "edges": graphs.read_edge_list,
    "graphml": graphs.read_graphml,
}
ALIASES = {
    "tsv": "csv",
    "tab": "csv",
    "txt": "csv",
    "pq": "parquet",
    "svm": "svmlight",
    "libsvm": "svmlight",
    "edgelist": "edges",
}


def format_of(path: Path) -> str:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix[1:]
    form = "parquet" if path.is_dir() and suffix != "zarr" else ALIASES.get(suffix, suffix)
    if form not in FORMATS:
        raise InputError(f"Cannot tell what kind of file {path} is. Give --format: {', '.join(FORMATS)}.")
    return form


def read_dataset(path: Path, request: Request) -> Dataset:
    with stage("read"):
        with _reading(path):
            form = request.format or format_of(path)
            check_choice("format", form, FORMATS)
            data = FORMATS[form](path, form, request)
        if request.labels:
            with _reading(request.labels):
                attach_labels(data, request.labels, format_of(request.labels), request)
        if data.y is not None:
            data.y = clean_labels(data.y, request.label_case, data.remarks)
    return data


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        if not path.is_dir() and not path.stat().st_size:
            raise InputError(f"{path} is empty.")
        yield
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Name its encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except (OSError, EOFError, ValueError, SyntaxError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"Cannot read {path}: {cause}.") from None
