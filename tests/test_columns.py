"""Each column's kind, and its cells as people write them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from graphssl import InputError, Table
from graphssl.io.load import load

rng = np.random.default_rng(0)
SIZES = rng.permutation(90)[:30] * 7 + 1


def column(cells, name="x", **options):
    """The kind and the values."""
    table = load(Table({name: cells}, **options)).features
    return table.schema.columns[0].kind, table.values[0]


@pytest.mark.parametrize(
    ("cells", "options", "numbers"),
    [
        (["1,5", "1.234,5", "1.234"], {}, [1.5, 1234.5, 1234]),
        (["1,234.5", "1,234", "$ 7", "(3)", "−2", "1e-3"], {}, [1234.5, 1234, 7, -3, -2, 0.001]),
        (["1,234", "999"], {"decimal": "."}, [1234, 999]),
        (["1,234", "1 234,5"], {}, [1.234, 1234.5]),
        (["12k", "45K", "900", "1.5M"], {}, [12e3, 45e3, 900, 1.5e6]),
        (["7 kg", "7,5kg", "0", "n/a", "#REF!"], {}, [7, 7.5, 0, np.nan, np.nan]),
        (["5%", "7.5 %"], {}, [5, 7.5]),
        ([Decimal("1.5"), None, Decimal(2)], {}, [1.5, np.nan, 2]),
    ],
)
def test_numbers_as_typed(cells, options, numbers):
    np.testing.assert_array_equal(column(cells, **options)[1], numbers)


@pytest.mark.parametrize(
    "cells",
    [
        ["1970-02-01", "1970-01-14"],
        ["01/02/1970", "14/01/1970"],
        ["2/1/70", "1/14/1970"],
        ["2/1/70", "1/14/70"],
        ["1-Feb-70", "14.01.70"],
        pd.to_datetime(["1970-02-01 01:00+01:00", "1970-01-14 01:00+01:00"]).to_series(),
    ],
)
def test_dates_as_typed(cells):
    assert column(cells)[1].tolist() == [31, 13]


def test_two_digit_years_keep_their_order_across_a_century():
    assert (np.diff(column([f"13/01/{year % 100:02}" for year in range(1931, 2012, 4)])[1]) > 0).all()


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1,234", "999", "5"], "decimal comma or a thousands separator"),
        (["01/02/2024", "03/04/2024"], "day or the month first"),
        ([f"13/01/{year:02}" for year in range(0, 100, 5)], "century of '13/01/00'"),
        ([*map(str, SIZES), "1O"], "data row 31 has '1O'"),
        ([*(f"{size} kg" for size in SIZES), "300 g"], "numbers in kg, but data row 31 has '300 g'"),
        ([*(f"{size}%" for size in SIZES), "0.5"], "data row 31 has '0.5'"),
        (["$5", "€7"], "mixes currencies"),
        ([1.0, np.inf], "inf in data row 2"),
        ([[1, 2], [1, 2], [3]], "data row 3 has 1"),
        (["[1, 2]", "[3, 4]", "[5 ... 6]"], "data row 3 was shortened"),
        ([f"S{number}" for number in range(30)], r"x \(ids\). Name a column of text"),
    ],
)
def test_unclear_columns_name_the_cause(cells, cause):
    with pytest.raises(InputError, match=cause):
        column(cells)


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("x", pd.Series([10115, 80331] * 15, dtype="category"), "category"),
        ("x", ["02134", "10115"] * 15, "category"),
        ("zip", [10115, 80331] * 15, "category"),
        ("x", [f"{row}{letter}" for row in range(5) for letter in "ABCDEF"] * 3, "category"),
        ("x", [f"my card number {number} is lost" for number in SIZES] * 9, "text"),
        ("x", [f"我的卡丢了请帮忙{number}" for number in SIZES], "text"),
        ("x", [["red", f"tag{number}"] for number in SIZES], "text"),
        ("x", [str(row.tolist()) for row in rng.normal(size=(30, 4))], "embedding"),
        ("x", [str(row) for row in rng.normal(size=(30, 20))], "embedding"),
        ("x", pl.Series([[1.0, 2.0], None, [3.0, 4.0]]), "embedding"),
        ("x", pa.chunked_array([[[1, 2]], [[3, 4]]]), "embedding"),
    ],
)
def test_kinds(name, cells, kind):
    assert column(cells, name)[0] == kind


def test_a_column_that_only_labelled_rows_have_is_left_out():
    frame = pd.DataFrame({"a": [1.5, 2.5, 3.5], "annotator": ["ann", "bo", None], "label": ["x", "y", None]})
    assert load(frame, "label").schema.left_out == ["annotator (filled only on labelled rows)"]


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_structs_become_columns(convert):
    data = convert({"meta": [{"a": 1.5, "b": {"c": "x"}}, {"a": 2.5, "b": {"c": "y"}}, None]})
    assert [(found.name, found.kind) for found in load(data).schema.columns] == [
        ("meta.a", "number"),
        ("meta.b.c", "category"),
    ]


def test_parquet_keeps_pandas_index_and_categories(tmp_path):
    frame = pd.DataFrame({"a": SIZES / 2, "area": pd.Categorical(SIZES % 3)}, index=SIZES)
    for saved in (frame, frame.rename_axis("customer")):
        saved.to_parquet(tmp_path / "t.parquet")
        dataset = load(tmp_path / "t.parquet")
        assert (dataset.schema.describe(), dataset.ids.tolist()) == ("1 number, 1 category", SIZES.tolist())


def test_new_rows_are_read_as_the_fitted_ones_were():
    fitted = {"mass": ["7 kg", "8,5 kg"], "day": ["13/01/2024", "01/02/2024"], "class": [1.5, 2.5]}
    schema = load(fitted).schema
    new = load({"Class": [9], "other": ["?"], "day": ["02/01/70"], "mass": ["1,250 kg"]}, schema=schema)
    assert [values.tolist() for values in new.features.values] == [[1.25], [36526], [9]]
    with pytest.raises(InputError, match="numbers in kg, but data row 1 has '7 g'"):
        load({"class": [9], "day": ["02/01/2024"], "mass": ["7 g"]}, schema=schema)
    with pytest.raises(InputError, match="should hold dates, but it holds numbers"):
        load({"class": [9], "day": [45000], "mass": [7]}, schema=schema)
