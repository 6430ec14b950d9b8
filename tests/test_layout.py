"""Every row of a text file or a sheet is one row of the table, or the message names its line."""

import multiprocessing
import os
import sys
import threading
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from graphssl import InputError
from graphssl.data.labels import encode_labels
from graphssl.io.load import load, load_file
from graphssl.io.source import Request

rng = np.random.default_rng(0)
NUMBERS = [f"{first:.2f},{second:.2f}" for first, second in rng.normal(5, 1, (40, 2))]
LABELS = ["ab"[row % 2] if row < 6 else "" for row in range(40)]
LABELLED = [f"{numbers},{label}" for numbers, label in zip(NUMBERS, LABELS, strict=True)]
SENTENCES = [f"please help with my case number {row}" for row in range(40)]
STORES = [f"{numbers},{['Aldi', 'Costco'][row % 2]}" for row, numbers in enumerate(NUMBERS)]


@pytest.fixture(autouse=True, params=["python", "polars"])
def either_parser(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if request.param == "polars":
        monkeypatch.setattr("graphssl.io.formats.csv.SMALL_CHARACTERS", 0)


def read(lines, name="t.csv", **options):
    Path(name).write_text("\n".join(lines) + "\n")
    return load_file(Path(name), Request(**options))


WHOLE = {
    "unlabelled texts": (
        ["text,label,annotator,notes"] + [f"{t},{y},{y and 'ann'}," for t, y in zip(SENTENCES, LABELS, strict=True)],
        ["text", "label", "annotator", "notes"],
    ),
    "a last text with a colon": (
        ["text,label"] + [f"{t},{y}" for t, y in zip([*SENTENCES[1:], "Re: my card"], LABELS, strict=True)],
        ["text", "label"],
    ),
    "a cell ID": (["sales,staff,state", *STORES[:3], "1.5,2.5,ID", *STORES[4:]], ["sales", "staff", "state"]),
    "a cell Target, first": (["sales,staff,store", "1.5,2.5,Target", *STORES[1:]], ["sales", "staff", "store"]),
    "a cell Target among words": (["city,store", *["Oslo,Aldi", "Rome,Target"] * 20], ["city", "store"]),
    "a last store called Total": (["a,b,store", *STORES[:38], "1,2,Total", "3,4,Total"], ["a", "b", "store"]),
    "units": (["length,mass,label", "mm,kg,", *LABELLED], ["length", "mass", "label"]),
    "units in brackets": (["length,mass,label", "(mm),(-),(-)", *LABELLED], ["length", "mass", "label"]),
    "group names": (["size,size,kind", "length,mass,label", *LABELLED], ["length", "mass", "label"]),
    "export details": (["Exported by,me", "Rows,40", "", "length,mass", *NUMBERS], ["length", "mass"]),
    "years": (["2022,2023", *NUMBERS], ["2022", "2023"]),
    "years and a name": (["2022,2023,store", *STORES], ["2022", "2023", "store"]),
    "years over counts": (
        ["2022,2023", *(f"{row * 37 % 999},{row * 53 % 997}" for row in range(40))],
        ["2022", "2023"],
    ),
    "spaces between numbers": ([line.replace(",", "  ") for line in ["a,b", *NUMBERS]], ["a", "b"]),
    "counted columns": (["0,1", *NUMBERS], ["0", "1"]),
    "no header": (NUMBERS, ["1", "2"]),
    "no header, mostly words": ([f"{n},x{row % 2},y{row % 3},z{row % 5}" for row, n in enumerate(NUMBERS)], [*"12345"]),
    "no header, only words": (["ash,red", "oak,green"] * 20, ["1", "2"]),
    "a header that zlib would claim": (["x^2,b", *NUMBERS], ["x^2", "b"]),
    "two files joined": (["a,b,label", *LABELLED[:20], "a,b,label", *LABELLED[20:]], ["a", "b", "label"]),
    "a code fence": (["```csv", "a,b,label", *LABELLED, "```"], ["a", "b", "label"]),
    "a total with no word": (
        ["a,b", *NUMBERS, ",".join(f"{total:.2f}" for total in np.loadtxt(NUMBERS, delimiter=",").sum(axis=0))],
        ["a", "b"],
    ),
    "a text over several lines": (
        ["text,label", '"Hello,\nmy card is lost",a', *(f"{text}," for text in SENTENCES[1:])],
        ["text", "label"],
    ),
    "one column with a missing value": (["a", *[n.split(",")[0] for n in NUMBERS[:39]], '""'], ["a"]),
}


@pytest.mark.parametrize("case", WHOLE)
def test_every_row_and_the_real_header(case):
    lines, names = WHOLE[case]
    dataset = read(lines)
    assert (len(dataset), dataset.table.names) == (40, names)


def test_what_is_skipped_is_named():
    dataset = read(["Trees of plot 7", "", "a,b,label", "mm,kg,", *LABELLED, "", "Source: the survey"])
    assert dataset.remarks == (
        "Left out above the data: line 1 (Trees of plot 7), line 4 (mm, kg).",
        "Left out below the data: line 46 (Source: the survey).",
    )


UNCLEAR = [
    (["a,b,label", "-,-,", *LABELLED], "line 2 .* --skip 1", {"skip": 1}, {"skip": 0}),
    (["400,900", *NUMBERS], "line 1 .* --header", {"header": 1}, {"header": 0}),
    (["what is wrong with my card", *SENTENCES], "line 1 .* --header", {"header": 1}, {"header": 0}),
    (["a,b,store", *STORES, "1.5,2.5,Total"], "line 42 .* --footer 1", {"footer": 1}, {"footer": 0}),
    (
        ["text,label", *(f"{text}," for text in SENTENCES), "", "Source: our inbox,"],
        "line 43 .* --footer 1",
        {"footer": 1},
        {"footer": 0},
    ),
]


@pytest.mark.parametrize(("lines", "message", "without", "with_it"), UNCLEAR)
def test_an_unclear_row_is_named_with_the_option_that_settles_it(lines, message, without, with_it):
    with pytest.raises(InputError, match=message):
        read(lines)
    assert (len(read(lines, **without)), len(read(lines, **with_it))) == (40, 41)


@pytest.mark.parametrize("quoted", [{20: '"{}', 30: '{}"'}, {20: '"Hi" he said {}'}, {20: '"{}'}])
def test_stray_quotes_in_a_tsv_are_text(quoted):
    texts = [quoted.get(row, "{}").format(text) for row, text in enumerate(SENTENCES)]
    dataset = read(["text\tlabel", *map("\t".join, zip(texts, LABELS, strict=True))], "t.tsv")
    assert dataset.features.values[0].tolist() == texts


def test_stray_quotes_in_a_csv_are_named():
    texts = [{20: '"{}', 30: '{}"'}.get(row, "{}").format(text) for row, text in enumerate(SENTENCES)]
    lines = ["text,label", *map(",".join, zip(texts, LABELS, strict=True))]
    with pytest.raises(InputError, match=r"line 22 .* --quotes text"):
        read(lines)
    assert (len(read(lines, quotes="text")), len(read(lines, quotes="csv"))) == (40, 30)


@pytest.mark.skipif(sys.platform != "linux", reason="uses a named pipe")
def test_a_pipe():
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=["\n".join(["a,b,label", *LABELLED])]).start()
    assert load("pipe").labels.tolist() == LABELS


def count_rows(path):
    return len(load(path))


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_files_are_read_after_a_fork():
    read(["a,b,label", *LABELLED])
    Path("parts").mkdir()
    pd.read_csv("t.csv").to_parquet("parts/0.parquet")
    assert count_rows("parts") == 40
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(count_rows, ["t.csv", "parts"]).get(60) == [40, 40]


def sheet_of_trees():
    book = openpyxl.Workbook()
    for row in [["Trees"], ["site", "a", "b", "label"]]:
        book.active.append(row)
    for row, line in enumerate(LABELLED):
        first, second, label = line.split(",")
        book.active.append([["north", "south"][row // 20], float(first), float(second), label or None])
    return book, book.active


def test_a_sheets_errors_are_missing_and_its_merged_cells_filled():
    book, sheet = sheet_of_trees()
    sheet["B5"], sheet["D20"] = "#DIV/0!", "#REF!"
    for cells in ("A1:D1", "A3:A22", "A23:A42"):
        sheet.merge_cells(cells)
    book.save("t.xlsx")
    dataset = load("t.xlsx")
    site, first, _ = dataset.features.values
    assert [site.levels[code] for code in site.codes] == ["north"] * 20 + ["south"] * 20
    assert np.flatnonzero(np.isnan(first)).tolist() == [2]
    assert encode_labels(dataset.labels).classes.tolist() == ["a", "b"]


def test_a_formula_with_no_stored_value_is_named():
    book, sheet = sheet_of_trees()
    sheet["C7"] = "=B7*2"
    book.save("t.xlsx")
    with pytest.raises(InputError, match=r"Cell C7 .* formula with no stored value"):
        load("t.xlsx")
