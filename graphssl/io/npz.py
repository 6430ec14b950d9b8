"""Reads NumPy .npz files. Nothing is unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import scipy.sparse as sp
from numpy.lib.npyio import NpzFile

from graphssl.data.matrix import check_sparse_indices
from graphssl.errors import InputError
from graphssl.runtime.memory import require_memory
from graphssl.runtime.rows import Matrix

CSR_PARTS = ("data", "indices", "indptr", "shape")


@contextmanager
def open_npz(path: Path) -> Iterator[NpzFile]:
    try:
        with path.open("rb") as stream, NpzFile(stream) as archive:
            yield archive
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, TokenError) as error:
        if "allow_pickle" in str(error):
            raise InputError(
                f"{path} holds Python objects, which are not safe to load. Save numbers, or text with "
                'astype(str) and "" for a missing label.'
            ) from None
        raise InputError(f"{path} is not a whole .npz file: {error}.") from None


def unpacked_size(archive: NpzFile, prefixes: tuple[str, ...] = ("",)) -> int:
    """The bytes of the entries whose names start with one of the prefixes."""
    assert archive.zip is not None
    return sum(entry.file_size for entry in archive.zip.infolist() if entry.filename.startswith(prefixes))


def read_array(archive: NpzFile, key: str, option: str) -> Matrix:
    """The array under `key`, or the CSR matrix under `key_data`, `key_indices`, `key_indptr` and `key_shape`."""
    size = unpacked_size(archive, (f"{key}.", f"{key}_"))
    require_memory(size, f"The array {key!r}", "Save it as .npy, which is not read whole.")
    if key in archive:
        return archive[key]
    if not all(f"{key}_{part}" in archive for part in CSR_PARTS):
        raise InputError(f"The file has no array {key!r}; it holds: {', '.join(archive)}. Name one with {option}.")
    *parts, shape = (archive[f"{key}_{part}"] for part in CSR_PARTS)
    matrix = sp.csr_matrix(tuple(parts), shape=tuple(shape))
    check_sparse_indices(matrix, key)
    return matrix
