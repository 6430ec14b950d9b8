import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from graphssl import InputError, propagate
from graphssl.data.labels import encode_labels
from graphssl.data.matrix import check_features


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        ([3, -1, 7], [3, 7]),
        (np.array([3, np.nan, 7]), [3, 7]),
        ([-1, None, 1], [-1, 1]),
        (np.array([-1, np.nan, 1]), [-1, 1]),
        ([False, None, True], [False, True]),
        (["a", None, "b"], ["a", "b"]),
        (["a", float("nan"), "b"], ["a", "b"]),
        (["a", -1, "b"], ["a", "b"]),
        (np.array(["a", " ", "b"]), ["a", "b"]),
        (np.array(["a", "-1", "b"]), ["a", "b"]),
        (np.array(["a", "NA", "b"]), ["a", "b"]),
        (np.array(["a", np.nan, "b"]), ["a", "b"]),
        (np.array([b"a", b"", b"b"]), ["a", "b"]),
        (pd.Series(["a", pd.NA, "b"], dtype="string"), ["a", "b"]),
        (pd.Series([2**60, pd.NA, 2**60 + 1], dtype="Int64"), [2**60, 2**60 + 1]),
        (pd.Series(["a", None, "b"], dtype="category"), ["a", "b"]),
        (np.ma.array([1, 5, 2], mask=[0, 1, 0]), [1, 2]),
        (np.array([[0], [-1], [1]]), [0, 1]),
    ],
)
def test_unlabelled_marks(y, classes):
    labels = encode_labels(y)
    assert labels.codes.tolist() == [0, -1, 1]
    assert labels.classes.tolist() == classes


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        ([0, 1, -1, None], "unlabeled=-1"),
        (["a", "b", "-1", ""], "unlabeled='-1'"),
        (np.array([0, 1, -1]).astype(np.uint8), "unlabeled=255"),
        ([1, -1, -1], "only one class, 1.*-1 was read as unlabelled"),
        ([-1, -1], "No row is labelled"),
        (["a", 2, None], "mixes text"),
        (np.linspace(0, 1, 30), "continuous"),
        ([0, 1, np.inf], "finite"),
        (None, "missing"),
    ],
)
def test_bad_labels_name_the_cause(y, cause):
    with pytest.raises(InputError, match=cause):
        encode_labels(y)


def test_unlabeled_overrides():
    assert encode_labels([0, 1, -1, None], unlabeled=None).codes.tolist() == [1, 2, 0, -1]
    assert encode_labels([0, 1, -1, None], unlabeled=-1).codes.tolist() == [0, 1, -1, -1]
    assert encode_labels([0, 1, -1], unlabeled=0).codes.tolist() == [-1, 1, 0]


@pytest.mark.parametrize("y", [[3, -1, 7], ["long name", "", "b"], [True, None, False], [1.0, np.nan, 2.0]])
def test_decoding_restores_the_callers_values(y):
    labels = encode_labels(y)
    assert list(map(str, labels.decode(labels.codes))) == list(map(str, y))


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        (np.array([[0, 1], [2, np.nan]]), "nan at row 1, column 1"),
        (sp.csr_matrix([[0, 1], [np.inf, 0]]), "inf at row 1, column 0"),
        (np.arange(5), "2-D"),
        (np.ones((1, 3)), "rows"),
        (np.ones((3, 0)), "column"),
        ([[1, 2], [3]], "equal length"),
        (np.array([["a"], ["b"]]), "real numbers"),
        (np.ones((2, 2), complex), "real numbers"),
    ],
)
def test_bad_features_name_the_cause(X, cause):
    with pytest.raises(InputError, match=cause):
        check_features(X)


@pytest.mark.parametrize("form", ["float16", "float64", "uint8", "int64", ">f4", "fortran", "memmap", "list", "frame"])
def test_storage_does_not_change_the_result(digits, form, tmp_path):
    X, y = digits[0] * 15, digits[1]
    np.save(tmp_path / "X.npy", X)
    forms = {
        "fortran": np.asfortranarray,
        "memmap": lambda _: np.load(tmp_path / "X.npy", mmap_mode="r"),
        "list": np.ndarray.tolist,
        "frame": pd.DataFrame,
    }
    stored = forms[form](X) if form in forms else X.astype(form)
    np.testing.assert_array_equal(propagate(stored, y).labels, propagate(X, y).labels)


def test_unsorted_sparse_input_is_not_written_to():
    X = sp.csr_matrix(([1.0, 2, 3, 1, 1], [5, 0, 5, 0, 5], [0, 3, 4, 5]), shape=(3, 99))
    propagate(X, [0, 1, -1])
    assert X.indices.tolist() == [5, 0, 5, 0, 5]
    assert X.data.tolist() == [1, 2, 3, 1, 1]
