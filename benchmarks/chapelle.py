"""The constructors on Chapelle's benchmarks, over the twelve official splits of 10 and of 100 labels.

Under each table, the leading graph is tested against `knn` in two ways. The test over splits asks whether it leads on
these data sets; the test over data sets asks whether it would on others. The leader is picked after seeing the results,
so both p-values flatter it.
"""

import datasets
import pandas as pd
from harness import arguments
from scipy import stats

import graphssl
from graphssl.graphs import Constructor

SETS = ("digit1", "usps", "coil", "bci", "g241c", "g241d", "text")
BUDGETS = (10, 100)
REFERENCE = "knn"


def runs_on(folder, name):
    """A row for each graph or baseline, budget and split."""
    X, truth = datasets.load(folder, f"chapelle_{name}")
    splits = [rows for labels in BUDGETS for rows in datasets.splits(folder, f"chapelle_{name}", labels)]
    graphs = [REFERENCE, *(graph for graph in Constructor.registry if graph != REFERENCE)]
    metric = "cosine" if name == "text" else "euclidean"
    runs = graphssl.compare(X, truth, graphs=graphs, methods="wnll", splits=splits, connect=True, metric=metric).runs
    names = runs["graph"].where(runs["graph"] != "none", runs["method"])
    return runs.assign(data=name, name=names, accuracy=100 * runs["accuracy"])


def print_lead(runs, leader):
    accuracy = runs.pivot(index=["data", "repeat"], columns="name", values="accuracy")
    differences = (accuracy[leader] - accuracy[REFERENCE]).unstack("data")  # (splits, data sets)
    print(f"{leader} less {REFERENCE}, paired t-tests:")
    for unit, means in {"splits": differences.mean(axis=1), "data sets": differences.mean(axis=0)}.items():
        if len(means) > 1:
            test = stats.ttest_1samp(means, 0)
            low, high = test.confidence_interval()
            interval = f"95% interval {low:+.2f} to {high:+.2f}"
            print(f"- over {len(means)} {unit}: {means.mean():+.2f} points, {interval}, p = {test.pvalue:.2g}")
    print()


def main():
    args = arguments(__doc__, SETS)
    all_runs = pd.concat([runs_on(args.data, name) for name in args.cases], ignore_index=True)
    for labels, runs in all_runs.groupby("labels"):
        table = runs.pivot_table(index="name", columns="data", values="accuracy")[args.cases]
        table["mean"] = table.mean(axis=1)
        table = table.sort_values("mean", ascending=False)
        print(table.rename_axis(f"{labels} labels").to_markdown(floatfmt=".1f"), end="\n\n")
        rivals = [name for name in table.index if name in Constructor.registry and name != REFERENCE]
        print_lead(runs, rivals[0])


if __name__ == "__main__":
    main()
