import numpy as np
import pandas as pd
import pytest
from helpers import blobs
from scipy.stats import ttest_rel

from graphssl import InputError, build_graph, compare, propagate
from graphssl.cli import main
from graphssl.methods import Harmonic
from graphssl.neighbors import Search
from graphssl.study.trials import draw_splits, make_trials


@pytest.fixture(scope="module")
def data():
    return blobs([100, 60, 40], gap=3, columns=4)


def test_the_grid_shares_one_search(data, monkeypatch):
    searches, run = [], Search.run
    monkeypatch.setattr(Search, "run", lambda *args: searches.append(args) or run(*args))
    options = {"k": [5, 20], "weights": ["binary", "gaussian"], "noise": [0, 0.2], "repeats": 2}
    table = compare(*data, graphs=["knn", "rgcli"], methods=["harmonic", "s3vm"], **options)
    assert len(searches) == 1
    assert len(table) == (2 * 2 * 2 + 3) * 2 * 2
    assert set(table["method"]) == {"harmonic", "s3vm", "logistic", "nearest-label"}
    assert isinstance(table, pd.DataFrame)


def test_figures_equal_those_computed_by_hand(data):
    X, truth = data
    splits = draw_splits(truth, 2, 4, 7)
    table = compare(X, truth, graphs=["knn", "mutual-knn"], methods="harmonic", k=4, splits=splits)
    measured = {}
    for name in ("knn", "mutual-knn"):
        for rows in splits:
            y = np.where(np.isin(np.arange(200), rows), truth, -1)
            labels = propagate(build_graph(X, name, k=4), y, method="harmonic").labels
            recalls = [(labels == c)[(y < 0) & (truth == c)].mean() for c in range(3)]
            measured.setdefault(name, []).append(
                [(labels == truth)[y < 0].mean(), np.mean(recalls), (labels >= 0)[y < 0].mean()]
            )
    knn, mutual = np.array(measured["knn"]), np.array(measured["mutual-knn"])
    row = table.iloc[1]
    assert row[["accuracy", "balanced_accuracy", "coverage"]].tolist() == pytest.approx(mutual.mean(axis=0))
    assert row["coverage"] < 1
    interval = ttest_rel(mutual[:, 0], knn[:, 0]).confidence_interval()
    assert [row["difference"] + sign * row["difference_margin"] for sign in (-1, 1)] == pytest.approx(interval)


@pytest.mark.parametrize("kind", ["uniform", "pair"])
def test_noise_moves_its_share(data, kind):
    truth = data[1]
    for trial in make_trials(truth, draw_splits(truth, 10, 3, 0), [0.2], kind, 0):
        shifts = ((trial.codes - truth) % 3)[trial.codes >= 0]
        assert np.count_nonzero(shifts) == 6
        assert kind == "uniform" or shifts.max() == 1


def test_matching_by_edge_count(data):
    graphs = ["knn", "mutual-knn", "b-matching", "epsilon", "rgcli"]
    table = compare(*data, graphs=graphs, methods="poisson", k=[20], labels_per_class=2, repeats=1, match_edges=True)
    np.testing.assert_allclose(table["edges"][1:4], table["edges"][0], rtol=0.04)


class Interrupting(Harmonic):
    def solve(self, problem):
        CALLS.append(1)
        if len(CALLS) == 5:
            raise KeyboardInterrupt
        return super().solve(problem)


CALLS = []


def test_an_interrupted_run_resumes(data, tmp_path):
    options = {"methods": Interrupting(), "repeats": 2, "checkpoint": tmp_path / "runs"}
    with pytest.raises(KeyboardInterrupt):
        compare(*data, **options)
    with options["checkpoint"].open("a") as file:
        file.write('\n{"cut sho')
    resumed = compare(*data, **options)
    assert len(CALLS) == 9
    assert resumed["accuracy"].tolist() == compare(*data, methods="harmonic", repeats=2)["accuracy"].tolist()
    compare(data[0] + 1, data[1], **options)
    assert len(CALLS) == 17


def test_a_checkpoint_never_replaces_another_file(data, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not a checkpoint"):
        compare(*data, checkpoint=tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize(("suffix", "mark"), [("md", "| knn"), ("tex", r"\toprule"), ("csv", "accuracy_margin")])
def test_command(data, tmp_path, monkeypatch, suffix, mark):
    monkeypatch.chdir(tmp_path)
    np.savez("d.npz", X=data[0], y_true=data[1], official=draw_splits(data[1], 3, 2, 0))
    assert main(f"compare d.npz --graphs knn mst --splits official -o t.{suffix} --plot p.png".split()) == 0
    assert mark in (tmp_path / f"t.{suffix}").read_text()
    assert (tmp_path / "p.png").read_bytes().startswith(b"\x89PNG")
