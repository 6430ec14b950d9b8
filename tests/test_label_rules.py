"""Marks for "unlabelled", lists of labels, and numbers that are not classes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, refusal, reveal, run_command
from sklearn.datasets import dump_svmlight_file

from graphssl import GraphSSLWarning, InputError, propagate

X, TRUTH = blobs([30, 30, 30], gap=9, columns=3)
Y = reveal(TRUTH, 3)
FRAME = pd.DataFrame(X, columns=[*"abc"])

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.mark.parametrize(
    ("mark", "names"), [("Unknown", "TBN"), ("unlabelled", "TBN"), ("To do", "TBN"), ("0", "123"), ("-999", "123")]
)
def test_a_mark_on_most_rows_is_no_class(capsys, mark, names):
    FRAME.assign(label=np.array([*names, mark])[Y]).to_csv("t.csv", index=False)
    assert "--unlabeled" in refusal(capsys, "t.csv")
    assert run_command("propagate", "t.csv", f"--unlabeled={mark}")["label"].tolist() == [names[c] for c in TRUTH]
    assert set(run_command("propagate", "t.csv", "--unlabeled", "")["status"]) == {"given"}


def test_zero_on_most_rows_is_pointed_out_in_python():
    with pytest.warns(GraphSSLWarning, match="unlabeled=0"):
        propagate(X, Y + 1)


@pytest.mark.parametrize("shown", [3, 20])
def test_svmlights_zero_beside_signs(capsys, shown):
    dump_svmlight_file(X[:60], np.array([-1, 1, 0])[reveal(TRUTH[:60], shown)], "d.svm")
    assert "--unlabeled=0" in refusal(capsys, "d.svm")
    assert run_command("propagate", "d.svm", "--unlabeled", "0")["label"].tolist() == ["-1"] * 30 + ["1"] * 30


def test_several_marks():
    FRAME.assign(label=np.where(Y >= 0, Y.astype(str), ["?", "todo"] * 45)).to_csv("t.csv", index=False)
    found = run_command("propagate", "t.csv", "--unlabeled", "?", "--unlabeled", "todo")
    assert found["label"].astype(int).tolist() == TRUTH.tolist()


@pytest.mark.parametrize("write", [int, "{}".format, "${:,}".format])
def test_prices_are_not_classes(write):
    y = [write(round(1000 + 40 * value)) if row % 2 else None for row, value in enumerate(X[:, 0])]
    with pytest.raises(InputError, match="task='regression'"):
        propagate(X, y)
    assert len(propagate(X, y, task="classification").classes) > 30


def test_many_numbered_classes_with_one_label_each_are_classes():
    assert len(propagate(X, np.where(np.arange(90) % 2, np.arange(90) // 2, -1)).classes) == 45


def save(frame, name):
    if name.endswith("jsonl"):
        frame.to_json(name, orient="records", lines=True)
    else:
        getattr(frame, f"to_{Path(name).suffix[1:]}")(name, index=False)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
def test_lists_of_one_label_are_classes(name):
    save(FRAME.assign(label=[[f"c{code}"] if code >= 0 else [] for code in Y]), name)
    assert run_command("propagate", name)["label"].tolist() == [f"c{code}" for code in TRUTH]


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl"])
def test_lists_of_several_are_tags_and_can_be_read_back(name):
    tags = [["red"], ["big", "red"], ["big"], []]
    save(FRAME.assign(label=[tags[code] for code in Y]), name)
    found = run_command("propagate", name)
    assert found[["label_big", "label_red"]].astype(int).to_numpy().tolist() == [
        [[0, 1], [1, 1], [1, 0]][c] for c in TRUTH
    ]
    Path("out.csv").rename("answer.csv")
    again = run_command("propagate", name, "--labels", "answer.csv")
    pd.testing.assert_frame_equal(again.iloc[:, :3], found.iloc[:, :3])
