"""The constructors on Chapelle's benchmarks, over the twelve official splits of 10 and of 100 labels."""

import datasets
import pandas as pd
from harness import arguments

import graphssl
from graphssl.graphs import Constructor

SETS = ("digit1", "usps", "coil", "bci", "g241c", "g241d", "text")


def main():
    args = arguments(__doc__, SETS)
    graphs, tables = sorted(Constructor.registry, key=lambda name: name != "knn"), {}
    for name in args.cases:
        X, truth = datasets.load(args.data, f"chapelle_{name}")
        splits = [rows for labels in (10, 100) for rows in datasets.splits(args.data, f"chapelle_{name}", labels)]
        metric = "cosine" if name == "text" else "euclidean"
        table = graphssl.compare(X, truth, graphs=graphs, methods="wnll", splits=splits, connect=True, metric=metric)
        table["name"] = table["graph"].where(table["graph"] != "none", table["method"])
        tables[name] = 100 * table.set_index(["labels", "name"])["accuracy"]
    for labels, part in pd.DataFrame(tables).groupby("labels"):
        part = part.droplevel("labels").assign(mean=lambda frame: frame.mean(axis=1))
        print(
            part.sort_values("mean", ascending=False).rename_axis(f"{labels} labels").to_markdown(floatfmt=".1f"), "\n"
        )


if __name__ == "__main__":
    main()
