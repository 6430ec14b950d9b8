"""SVMlight's and LIBSVM's sparse text format."""

from pathlib import Path

from graphssl.data.marks import check_signed_labels, is_rule
from graphssl.io.formats import file_format
from graphssl.io.source import Request, Source
from graphssl.runtime.memory import require_memory


@file_format("svmlight", [".svm", ".libsvm", ".svmlight"])
def read_svmlight(path: Path, request: Request) -> Source:
    from sklearn.datasets import load_svmlight_file

    require_memory(3 * path.stat().st_size, f"Reading {path}", "Use fewer rows.")
    matrix, labels = load_svmlight_file(str(path), zero_based=True)
    if request.schema is not None:
        # The format states no width. A feature past either file's last is zero throughout that file.
        matrix.resize(matrix.shape[0], request.schema.matrix_width or matrix.shape[1])
    elif is_rule(request.unlabeled):
        check_signed_labels(labels, zero_is_usual=True)
    return Source(matrix=matrix, labels=labels if (labels % 1).any() else labels.astype(int))
