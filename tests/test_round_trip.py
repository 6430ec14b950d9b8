"""Random typed tables, with awkward ids, names and cells, keep their rows, ids and labels in every format."""

import contextlib
import tempfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from graphssl import propagate
from graphssl.cli import main
from graphssl.io.formulas import guard, unguard

AWKWARD = [
    "+ve",
    "-ve",
    "@u",
    "=A1",
    "a,b",
    'a "b"',
    "a;b",
    "é ü",
    "猫",
    "#7",
    "it's",
    "a\nb",
    "ID",
    "Total",
    "007",
    "1e5",
]
NAMES = ["x^2", "a b", "size, cm", 'the "mass"', "2023", "é", "=x", "Total", "a;b", "#", "y"]
WORDS = ["card", "late,", '"fee"', "van;", "ID", "Target", "Total", "why?", "-", "=", "é"]

KINDS = {
    "number": lambda rng, count: rng.normal(size=count).round(3),
    "gappy number": lambda rng, count: np.where(rng.random(count) < 0.3, np.nan, rng.integers(999, size=count)),
    "category": lambda rng, count: rng.choice(np.array([*AWKWARD, None], object), count),
    "date": lambda rng, count: pd.Timestamp("1999-01-01") + pd.to_timedelta(rng.integers(999, size=count), "D"),
    "text": lambda rng, count: [" ".join(["my", *rng.choice(WORDS, 4)]) for _ in range(count)],
    "embedding": lambda rng, count: rng.normal(size=(count, 3)).round(3).tolist(),
}
IDS = {
    "padded": "{:05}".format,
    "long": lambda row: str(2**60 + row),
    "awkward": lambda row: f"{AWKWARD[row % len(AWKWARD)]}{row // len(AWKWARD) or ''}",
}


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    count = draw(st.integers(24, 50))
    kinds = [*draw(st.lists(st.sampled_from(sorted(KINDS)), max_size=4)), draw(st.sampled_from(["number", "text"]))]
    classes = draw(st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=4, unique=True))
    labels = np.full(count, None)
    labels[np.arange(8) if draw(st.booleans()) else rng.permutation(count)[:8]] = (classes * 4)[:8]
    columns = {name: KINDS[kind](rng, count) for name, kind in zip(rng.permutation(NAMES), kinds, strict=False)}
    columns |= {"id": list(map(IDS[draw(st.sampled_from(sorted(IDS)))], rng.permutation(count))), "label": labels}
    assume(columns["id"][-1] != "Total")  # which may be a total, and is refused
    return pd.DataFrame(columns)[draw(st.permutations(list(columns)))]


def write_xlsx(frame, path):
    with pd.ExcelWriter(path) as writer:
        frame.to_excel(writer, index=False)
        for cell in (cell for row in writer.book.active for cell in row if cell.data_type == "f"):
            cell.data_type = "s"  # typed as text, not as a formula


def write_folder(frame, path):
    path.mkdir()
    frame[:9].to_parquet(path / "part.2.parquet", index=False)
    frame[9:].to_parquet(path / "part.10.parquet", index=False)


WRITERS = {
    "t.csv": lambda frame, path: frame.to_csv(path, index=False),
    "large.csv": lambda frame, path: frame.to_csv(path, index=False),
    "european.csv": lambda frame, path: frame.to_csv(
        path, index=False, sep=";", decimal=",", lineterminator="\r\n", encoding="utf-8-sig"
    ),
    "t.tsv.gz": lambda frame, path: frame.to_csv(path, index=False, sep="\t"),
    "t.xlsx": write_xlsx,
    "t.parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "folder": write_folder,
    "t.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
}


def read_answer(path):
    if path.suffix == ".npz":
        return pd.DataFrame(dict(np.load(path)))
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path, dtype=str, keep_default_na=False).map(unguard)


def assert_kept(answer, frame):
    is_given = frame["label"].notna().to_numpy()
    assert answer["id"].tolist() == frame["id"].tolist()
    assert (answer["status"] == "given").tolist() == is_given.tolist()
    assert answer["label"][is_given].tolist() == frame["label"][is_given].tolist()


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15)
@given(tables(), st.sampled_from([".csv", ".parquet", ".npz"]))
def test_files_keep_rows_ids_and_labels(name, frame, extension):
    by_polars = mock.patch("graphssl.io.formats.csv.SMALL_CHARACTERS", 0)
    with tempfile.TemporaryDirectory() as folder, by_polars if name == "large.csv" else contextlib.nullcontext():
        source, first, second = (Path(folder, file) for file in (name, f"1{extension}", f"2{extension}"))
        WRITERS[name](frame, source)
        command = ["propagate", str(source), "-q", "--method", "harmonic"]
        assert main([*command, "-o", str(first)]) == 0
        assert_kept(read_answer(first), frame)
        assert main([*command, "--labels", str(first), "-o", str(second)]) == 0
        pd.testing.assert_frame_equal(read_answer(second)[["id", "label"]], read_answer(first)[["id", "label"]])


@settings(max_examples=15)
@given(tables())
def test_data_frames_keep_rows_ids_and_labels(frame):
    for convert in (pd.DataFrame.convert_dtypes, pl.from_pandas, pa.Table.from_pandas):
        assert_kept(propagate(convert(frame), "label", method="harmonic").to_frame(), frame)


@given(st.text("'=+-@ a1"))
def test_the_guard_against_formulas_can_be_undone(text):
    assert unguard(guard(text)) == text
