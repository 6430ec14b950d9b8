"""Published CSVs through the command, beside logistic regression; and the reader's speed on a gigabyte."""

import csv
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.csv
import pyarrow.parquet
from harness import arguments, best_time, header, row
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from graphssl.cli import main
from graphssl.io.load import load

FILES = {
    "penguins-raw": (",", "Species", None),
    "winequality-red": (";", "quality", None),
    "winequality-white": (";", "quality", None),
    "banking77_train": (",", "category", "text"),
}
REPEATS = 5


def baseline_features(frame, text):
    if text:
        return TfidfVectorizer().fit_transform(frame[text])
    numbers = frame.select_dtypes("number")
    scaled = StandardScaler().fit_transform(numbers.fillna(numbers.median()))
    return np.column_stack([scaled, *(pd.get_dummies(frame[name]) for name in frame if name not in numbers)])


def accuracy(folder):
    header("File", "Labels", "graphssl", "Logistic regression")
    for name, (delimiter, label, text) in FILES.items():
        path = folder / "csv" / f"{name}.csv"
        frame = pd.read_csv(path, sep=delimiter, dtype={label: str})
        truth, features = frame[label].to_numpy(), baseline_features(frame.drop(columns=label), text)
        with path.open(newline="", encoding="utf-8") as file:
            names, *cells = csv.reader(file, delimiter=delimiter)
        for budget in ("5 per class", "10% at random"):
            scores = []
            for seed in range(REPEATS):
                is_shown = np.isin(np.arange(len(truth)), datasets.per_class(truth, 5, seed))
                is_shown = is_shown if budget.startswith("5") else np.random.default_rng(seed).random(len(truth)) < 0.1
                with tempfile.TemporaryDirectory() as scratch:
                    with open(source := f"{scratch}/in.csv", "w", newline="", encoding="utf-8") as file:
                        blanked = (
                            [c * bool(shown or n != label) for n, c in zip(names, line, strict=True)]
                            for line, shown in zip(cells, is_shown, strict=True)
                        )
                        csv.writer(file, delimiter=delimiter).writerows([names, *blanked])
                    assert not main(["propagate", source, "-q", "--label", label, *(["--text", text] if text else [])])
                    ours = pd.read_csv(f"{scratch}/in.labels.csv", dtype=str)["label"].to_numpy()
                model = LogisticRegression(C=10 if text else 1, max_iter=1000).fit(features[is_shown], truth[is_shown])
                scores.append([100 * (found == truth)[~is_shown].mean() for found in (ours, model.predict(features))])
            row(name, budget, *(f"{score:.1f}" for score in np.mean(scores, axis=0)))


def reading(_):
    """From a file to typed columns in NumPy, beside the libraries' own tables."""
    rng = np.random.default_rng(0)
    header("File", "GB", "graphssl, s", "Polars, s", "PyArrow, s", "Ratio")
    for form, rows, dtype in (("csv", 1_550_000, np.float32), ("parquet", 2_100_000, float)):
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / f"big.{form}"
            frame = pl.DataFrame(rng.standard_normal((64, rows), dtype).T)
            frame = frame.with_columns(id=pl.row_index(), label=pl.when(pl.row_index() % 999 == 0).then(pl.lit("some")))
            getattr(frame, f"write_{form}")(path)
            del frame
            arrow = pyarrow.csv.read_csv if form == "csv" else pyarrow.parquet.read_table
            readers = (load, getattr(pl, f"read_{form}"), arrow)
            times = [best_time(lambda read=read, path=path: len(read(path)), 3, 8)[0] for read in readers]
            row(form, path.stat().st_size / 1e9, *times, f"{times[0] / min(times[1:]):.2f}×")


if __name__ == "__main__":
    args = arguments(__doc__, ("accuracy", "reading"))
    for case in args.cases:
        globals()[case](args.data)
