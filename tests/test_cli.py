import csv
import io
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp

from graphssl import propagate
from graphssl.cli import main
from graphssl.io.output import write_whole
from graphssl.io.write import write_table


@pytest.fixture
def data(digits, tmp_path):
    np.savez(tmp_path / "data.npz", X=digits[0], y=digits[1])
    return tmp_path / "data.npz"


def read(text):
    return list(csv.DictReader(io.StringIO(text)))


def test_main_job(digits, data, capsys):
    assert main(["propagate", str(data), "--graph", "mutual-knn"]) == 0
    rows, expected = read(data.with_name("data.labels.csv").read_text()), propagate(*digits[:2], graph="mutual-knn")
    assert list(rows[0]) == ["id", "label", "confidence", "status"]
    assert [(int(row["id"]), int(row["label"])) for row in rows] == list(enumerate(expected.labels))
    printed = capsys.readouterr()
    assert not printed.out
    assert "mutual-knn" in printed.err


def test_options_and_standard_output(digits, tmp_path, capsys):
    X = sp.csr_matrix(digits[0])
    np.savez(tmp_path / "s.npz", A_data=X.data, A_indices=X.indices, A_indptr=X.indptr, A_shape=X.shape, t=digits[1])
    flags = "-o - -q --x-key A --y-key t --method spreading --set alpha=0.5 -k 5 --metric cosine --unlabeled -1"
    assert main(["propagate", str(tmp_path / "s.npz"), *flags.split()]) == 0
    printed, expected = (
        capsys.readouterr(),
        propagate(X, digits[1], method="spreading", alpha=0.5, k=5, metric="cosine"),
    )
    assert [int(row["label"]) for row in read(printed.out)] == expected.labels.tolist()
    assert not printed.err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("{folder}/missing.npz", "No such file"),
        ("{folder}/cut.npz", "not a whole .npz"),
        ("{folder}/objects.npz", "Python objects"),
        ("{data} --y-key labels", "it holds: X, y"),
        ("{data} --text X", "does not apply"),
        ("{data} -o {folder}/out.xlsx", "End its name in"),
        ("{data} -o {data}", "will not be overwritten"),
        ("{data} --save-graph {data}", "will not be overwritten"),
        ("{data} -o {folder}/nowhere/out.csv", "Cannot write"),
        ("{data} --graph nkk", "Unknown graph"),
        ("{data} --set alpha", "NAME=VALUE"),
        ("{data} -k 3 --set k=4", "twice"),
    ],
)
def test_bad_input_gets_one_message(data, flags, cause, capsys):
    before = data.read_bytes()
    data.with_name("cut.npz").write_bytes(before[:5000])
    np.savez(data.with_name("objects.npz"), X=np.eye(3), y=np.array(["a", None, "b"]))
    assert main(["propagate", *flags.format(data=data, folder=data.parent).split()]) == 2
    message = capsys.readouterr().err
    assert cause in message
    assert message.count("\n") == 1
    assert data.read_bytes() == before


def test_text_stays_text_in_a_spreadsheet(tmp_path):
    write_table(tmp_path / "out.csv", {"label": np.array(["=1+1", "@x", "-1", "+1.5e3", "-a", 'é, "b"'])})
    cells = [row["label"] for row in read((tmp_path / "out.csv").read_text("utf-8-sig"))]
    assert cells == ["'=1+1", "'@x", "-1", "+1.5e3", "'-a", 'é, "b"']


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), write_whole(tmp_path / "out.csv") as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_terminal_gets_a_progress_bar(data):
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    reader, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    subprocess.run([sys.executable, "-m", "graphssl", "propagate", data], stderr=terminal, check=True)
    assert b"neighbours   0%" in os.read(reader, 2**16)
