"""What useless columns, a change of unit and the preparation's thresholds cost, at five labels per class.

    python benchmarks/robustness.py DATA [--sets chosen|judged] [--only useless|wide|text|thresholds]

The weights in graphssl/features were chosen with useless columns added to the "chosen" sets, and none to the "judged"
ones. The statistics that tell kinds apart were read from all the sets as they are.
Points are the mean of accuracy and balanced accuracy on the unlabelled rows, in %. A negative cost is a gain, but
at a threshold either sign is a step.
"""

import argparse
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.sparse as sp

import graphssl

TABLES = {
    "chosen": "pendigits vehicle dermatology ecoli pima house_votes college_private cell_segmentation solar_flare",
    "judged": "letter vowel yeast ionosphere auto_origin abalone_sex orange_juice mushroom shuttle covertype15k magic",
}
WIDE = {"chosen": "mnist agnews chapelle_digit1", "judged": "chapelle_usps snips swedish_leaf japanese_vowels"}
SPARSE = {"chosen": "chapelle_text", "judged": "basehock m10_titles"}
TEXTS = {"chosen": "snips", "judged": "stackoverflow_titles trec"}
ROWS = 1000
LABELS_PER_CLASS = 5
DRAWS = 3
ADDED = 5

Features = np.ndarray | sp.csr_matrix | pd.DataFrame
Case = tuple[str, str, Features, Features, np.ndarray]  # the change, the set, the features before and after, the truth


def load(folder: Path, name: str, most: int = ROWS) -> tuple[Features, np.ndarray]:
    file = np.load(folder / f"{name}.npz")
    if "X" in file:
        X = file["X"]
    else:
        X = sp.csr_matrix((file["X_data"], file["X_indices"], file["X_indptr"]), tuple(file["X_shape"]))
    rows = np.random.default_rng(0).permutation(X.shape[0])[:most]
    return X[rows].astype(float), np.unique(file["y_true"][rows], return_inverse=True)[1]


def load_texts(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    frame = pd.read_csv(folder / "csv" / f"{name}.csv.gz").sample(ROWS, random_state=0)
    return frame["text"].to_numpy(), pd.factorize(frame["label"])[0]


def points(X: Features, truth: np.ndarray) -> float:
    scores = []
    for seed in range(DRAWS):
        rng = np.random.default_rng(seed)
        y = np.full(len(truth), -1)
        for label in np.unique(truth):
            members = np.flatnonzero(truth == label)
            y[rng.permutation(members)[: min(LABELS_PER_CLASS, len(members) // 2)]] = label
        is_right = pd.Series(graphssl.propagate(X, y, n_jobs=1).labels == truth)[y < 0]
        scores.append(50 * (is_right.mean() + is_right.groupby(truth[y < 0]).mean().mean()))
    return float(np.mean(scores))


def as_frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("x")


def made_up_words(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.array(["".join(rng.choice(list("bcdfgklmprstaeiou"), 6)) for _ in range(count)])


def useless_columns(rows: int, scale: float, sentences: np.ndarray) -> dict[str, dict[str, object]]:
    """Columns of each kind that say nothing of the class. `scale` is that of the table's own numbers."""
    rng = np.random.default_rng(1)
    words = made_up_words(500, rng)

    def several(make: Callable[[int], object]) -> dict[str, object]:
        return {f"extra{place}": make(place) for place in range(ADDED)}

    kinds = {
        "5 numbers on the table's scale": several(lambda _: scale * rng.normal(size=rows)),
        "5 numbers, scales 0.001 to 100,000": several(lambda place: 100.0**place / 1000 * rng.random(rows)),
        "5 categories, 2 to 10 levels": several(lambda place: rng.choice(words[: 2 + 2 * place], rows)),
        "5 categories, 100 levels": several(lambda _: rng.choice(words[:100], rows)),
        "5 dates": several(lambda _: np.datetime64("2020-01-01") + rng.integers(1500, size=rows).astype("m8[D]")),
        "random words": {"note": [" ".join(rng.choice(words, rng.integers(4, 15))) for _ in range(rows)]},
        "unrelated sentences": {"note": rng.choice(sentences, rows, replace=False)},
        "a random embedding": {"vector": list(rng.normal(size=(rows, 64)))},
    }
    mixed = [kinds[name] for name in ("5 numbers on the table's scale", "5 categories, 100 levels", "5 dates")]
    one_of_each = {f"extra{place}": columns["extra0"] for place, columns in enumerate(mixed)}
    return kinds | {"one of each kind": one_of_each | kinds["random words"] | kinds["a random embedding"]}


def rescaled(X: np.ndarray, factor: float) -> np.ndarray:
    """With another unit for the column of the largest variance."""
    return X * np.where(np.arange(X.shape[1]) == X.var(axis=0).argmax(), factor, 1)


def useless_cases(folder: Path, names: str) -> Iterator[Case]:
    sentences = load_texts(folder, "hwu64")[0]
    for name in names.split():
        X, truth = load(folder, name)
        frame = as_frame(X)
        useless = useless_columns(len(X), np.median(X.std(axis=0)), sentences)
        for change, columns in useless.items():
            yield change, name, frame, frame.assign(**columns), truth
        for factor in (0.001, 3, 1000):
            yield f"a column × {factor:,}", name, frame, as_frame(rescaled(X, factor)), truth
        yield "an array, not a data frame", name, frame, X, truth
        for change in (
            "5 numbers, scales 0.001 to 100,000",
            "5 categories, 2 to 10 levels",
            "5 categories, 100 levels",
        ):
            written_out = pd.get_dummies(frame.assign(**useless[change])).to_numpy(float)
            yield f"{change}, in an array", name, frame, written_out, truth


def text_cases(folder: Path, sets: str) -> Iterator[Case]:
    rng = np.random.default_rng(2)
    for name in TEXTS[sets].split():
        texts, truth = load_texts(folder, name)
        frame = pd.DataFrame({"text": texts})
        for change, columns in useless_columns(ROWS, 1.0, load_texts(folder, "hwu64")[0]).items():
            yield change, name, frame, frame.assign(**columns), truth
        centres = rng.normal(size=(truth.max() + 1, 3))
        numbers = as_frame(centres[truth] + rng.normal(size=(ROWS, 3)))
        yield "3 informative numbers", name, frame, numbers.assign(text=texts), truth
    for name in SPARSE[sets].split():
        X, truth = load(folder, name)
        for change, column in (("an age", rng.integers(18, 80, ROWS)), ("a share", rng.random(ROWS))):
            yield f"{change} beside a sparse matrix", name, X, sp.hstack([X, column[:, None]], "csr"), truth


def threshold_cases(folder: Path, sets: str) -> Iterator[Case]:
    """Pairs of inputs that differ by a hair, on either side of a threshold or of an end of a ramp."""
    rng = np.random.default_rng(3)
    for name in WIDE[sets].split():
        X, truth = load(folder, name)
        X = X[:, rng.permutation(np.flatnonzero(X.std(axis=0) > 0.3 * X.std(axis=0).mean()))]
        for width in (32, 47, 55):
            yield f"{width} to {width + 1} columns", name, X[:, :width], X[:, : width + 1], truth
        sizes = np.abs(X - np.median(X))
        for share in (0.08, 0.1, 0.16):
            thinner, fuller = (sizes * (sizes > np.quantile(sizes, 1 - share * step)) for step in (0.99, 1.01))
            yield f"{share:.0%} filled", name, thinner, fuller, truth
        many, many_truth = load(folder, name, 1200)
        spread = many @ rng.normal(size=(many.shape[1], 1025)) / np.sqrt(many.shape[1])
        spread += 2 * spread.std(axis=0).mean() * rng.normal(size=spread.shape)
        if len(spread) > 1025:
            yield "1,024 to 1,025 columns", name, spread[:, :1024], spread, many_truth
    for name in TABLES[sets].split():
        X, truth = load(folder, name)
        X = X[:, np.ptp(X, axis=0) > 0]
        X = X / np.ptp(X, axis=0)
        for ratio in (2, 6, 8, 16):
            yield (
                f"one range {ratio} times the others",
                name,
                rescaled(X, 0.99 * ratio),
                rescaled(X, 1.01 * ratio),
                truth,
            )


def few_rows_costs(folder: Path, names: str) -> Iterator[tuple[str, str, float]]:
    """The same 19 rows of two classes, with and without a twentieth, and the same two labels per class."""
    classes = np.arange(20) // 10
    y = np.where(np.arange(20) % 10 < 2, classes, -1)
    for name in names.split():
        X, truth = load(folder, name)
        first, second = (np.flatnonzero(truth == label) for label in np.argsort(-np.bincount(truth))[:2])
        costs = []
        for start in range(0, min(50, len(second) - 9), 10):
            rows = np.r_[first[start : start + 10], second[start : start + 10]]
            more, fewer = (graphssl.propagate(X[rows[:count]], y[:count], n_jobs=1).labels for count in (20, 19))
            is_scored = y[:19] < 0
            costs.append(100 * np.mean(1.0 * (more[:19] == classes[:19]) - (fewer == classes[:19]), where=is_scored))
        yield "20 to 19 rows", name, float(np.mean(costs))


def costs_of(cases: Iterator[Case]) -> Iterator[tuple[str, str, float]]:
    last = None
    for change, name, before, after, truth in cases:
        if before is not last:
            last = before
            base = points(before, truth)
        yield change, name, base - points(after, truth)


def print_table(title: str, costs: list[tuple[str, str, float]]) -> None:
    print(f"\n| {title} | Mean cost | Worst | On |\n|---|---|---|---|")
    for change, runs in pd.DataFrame(costs, columns=["change", "name", "cost"]).groupby("change", sort=False):
        worst = runs.loc[runs["cost"].idxmax()]
        print(f"| {change} | {runs['cost'].mean():.1f} | {worst['cost']:.1f} | {worst['name']} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", choices=list(TABLES), default="judged")
    parser.add_argument("--only", choices=["useless", "wide", "text", "thresholds"])
    arguments = parser.parse_args()
    folder = arguments.data
    sets = arguments.sets
    if arguments.only in (None, "useless"):
        print_table("Added to a table", list(costs_of(useless_cases(folder, TABLES[sets]))))
    if arguments.only in (None, "wide"):
        print_table("Added to pixels or embeddings", list(costs_of(useless_cases(folder, WIDE[sets]))))
    if arguments.only in (None, "text"):
        print_table("Added to text", list(costs_of(text_cases(folder, sets))))
    if arguments.only in (None, "thresholds"):
        print_table("Crossed", [*costs_of(threshold_cases(folder, sets)), *few_rows_costs(folder, TABLES[sets])])


if __name__ == "__main__":
    main()
