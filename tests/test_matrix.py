"""Matrices that would crash or stall NumPy, SciPy or a kernel are refused first."""

import numpy as np
import pytest
import scipy.sparse as sp

from graphssl import InputError, find_neighbors
from graphssl.data.matrix import check_features

DENSE = np.arange(24.0).reshape(6, 4) % 5


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "lil", "dok", "dia"])
@pytest.mark.parametrize("kind", [sp.csr_matrix, sp.csr_array])
def test_every_sound_sparse_format_is_taken(kind, form):
    np.testing.assert_array_equal(check_features(kind(DENSE).asformat(form)).toarray(), DENSE)
    assert check_features(kind((6, 4)).asformat(form)).nnz == 0


@pytest.mark.parametrize(
    ("form", "part", "place", "value", "cause"),
    [
        ("csr", "indices", 3, 4, "index 4, outside 0 to 3"),
        ("csr", "indices", 3, -1, "index -1"),
        ("csc", "indices", 3, 6, "index 6, outside 0 to 5"),
        ("bsr", "indices", 1, 10**8, "index 100,000,000"),
        ("coo", "row", 3, 6, "index 6"),
        ("coo", "col", 3, -2, "index -2"),
        ("csr", "indptr", 0, 1, "indptr must rise"),
        ("csr", "indptr", 2, 10**8, "indptr must rise"),
        ("csc", "indptr", -1, 10**8, "indptr must rise"),
    ],
)
def test_an_index_out_of_range_is_refused(form, part, place, value, cause):
    X = sp.csr_matrix(DENSE).asformat(form)
    getattr(X, part)[place] = value
    with pytest.raises(InputError, match=f"malformed {form.upper()} matrix: .*{cause}"):
        find_neighbors(X, 2)


@pytest.mark.parametrize("part", ["indptr", "indices", "data"])
def test_arrays_of_the_wrong_length_are_refused(part):
    X = sp.csr_matrix(DENSE)
    setattr(X, part, getattr(X, part)[:-1])
    with pytest.raises(InputError, match="malformed CSR"):
        find_neighbors(X, 2)


class Endless:
    """Each item is another such sequence, as each row of some containers is."""

    def __len__(self):
        return 1000

    def __getitem__(self, place):
        pytest.fail("it was read item by item")


@pytest.mark.parametrize("X", [Endless(), [Endless(), Endless()], {1: 2}, iter(DENSE)])
def test_an_unknown_type_is_refused_unread(X):
    with pytest.raises(InputError, match=r"is of type \w+, which cannot be read as a table of numbers"):
        find_neighbors(X)


def test_whatever_offers_an_array_is_taken():
    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return DENSE

    for X in (Wrapper(), DENSE.tolist(), list(DENSE), memoryview(DENSE)):
        np.testing.assert_array_equal(check_features(X), DENSE)
