"""Fits the calibration of the default, and writes it to graphssl/confidence/fitted.py. Run fit_priors.py first.

Each set is answered under the priors that were fitted without its group. β maximises the likelihood of which rows are
right: first alone, and then beside each run's shift from its held-out labels, as it is used. The fit is repeated with
each group left out, for the figures that are printed and for WORK/confidence.json.
"""

import argparse
import json
import pickle
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from fit_priors import linked_rows, pipeline_for, write
from harness import header, row
from scipy.optimize import minimize
from scipy.special import expit
from scoreboard import constants_for, honesty
from scoreboard_sets import GROUPS, read_cases, shapes

from graphssl.confidence import fitted
from graphssl.confidence.accuracy import HitRate, hit_rate, wilson_interval
from graphssl.confidence.calibration import chance_of, posterior_shift
from graphssl.confidence.features import CalibrationFeatures
from graphssl.confidence.status import INFERRED
from graphssl.pipelines.scores import score_classes
from graphssl.runtime.resources import use_resources
from graphssl.runtime.rows import sample_rows

KEPT_ROWS = 1000
FITTED_ROWS = 250  # rows of one run say much the same, so more would only take longer
ROUNDS = 3
PENALTY = 1e-4


class Run(NamedTuple):
    kind: str
    group: int
    budget: str
    classes: int
    features: np.ndarray
    is_right: np.ndarray
    hits: HitRate

    def shift(self, coefficients):
        return posterior_shift(self.features[:FITTED_ROWS] @ coefficients, self.hits, self.classes)


def answer(case, budget, labelled):
    scores = score_classes(linked_rows(case, labelled), pipeline_for(case))
    rows = np.flatnonzero(scores.status_codes == INFERRED)
    features = CalibrationFeatures(
        scores.probabilities(), scores.codes, rows, scores.problem, scores.fit.second_opinion()
    )
    kept = np.random.default_rng(0).permutation(sample_rows(np.arange(len(rows)), KEPT_ROWS))
    columns = np.column_stack(np.broadcast_arrays(*features.columns(kept)))
    is_right = (scores.codes == case.truth)[rows[kept]]
    hits = hit_rate(scores.fit.checks, scores.problem, scores.codes[rows])
    return case.kind, case.group, budget, case.truth.max() + 1, columns, is_right, hits


def collect(folder, work):
    for case in chain(read_cases(folder), shapes()):
        if case.task != "classification":
            continue
        path = work / f"confidence - {case.name}.pickle"
        if not path.exists():
            with constants_for(case, work):
                path.write_bytes(pickle.dumps([answer(case, *draw) for draw in case.draws()]))
        yield from (Run(*fields) for fields in pickle.loads(path.read_bytes()))  # written just above, by this script


def fit(runs):
    sizes = [len(run.is_right[:FITTED_ROWS]) for run in runs]
    features = np.vstack([run.features[:FITTED_ROWS] for run in runs])
    is_right = np.concatenate([run.is_right[:FITTED_ROWS] for run in runs])
    blind = np.repeat([1 / run.classes for run in runs], sizes)

    def loss(coefficients, shifts):
        known = expit(features @ coefficients + shifts).clip(1e-6, 1 - 1e-6)
        chances = blind + (1 - blind) * known
        likelihoods = np.where(is_right, chances, 1 - chances)
        slopes = np.where(is_right, -1, 1) / likelihoods * (1 - blind) * known * (1 - known)
        value = -np.log(likelihoods).mean() + PENALTY * coefficients @ coefficients
        return value, slopes @ features / len(slopes) + 2 * PENALTY * coefficients

    coefficients = np.zeros(features.shape[1])
    for number in range(ROUNDS):
        shifts = np.repeat([run.shift(coefficients) for run in runs], sizes) if number else 0
        coefficients = minimize(loss, coefficients, (shifts,), jac=True, method="BFGS", tol=1e-4).x
    return {"with opinion": coefficients.round(2).tolist()}


def main(folder, work):
    runs = list(collect(folder, work))
    left_out = [fit([run for run in runs if run.group != group]) for group in range(GROUPS)]
    (work / "confidence.json").write_text(json.dumps(left_out))
    write(fitted, "β for the default's answers.", "dict[str, list[float]]", fit(runs))
    figures = []
    for run in runs:
        coefficients = np.array(left_out[run.group]["with opinion"])
        confidence = chance_of(run.features @ coefficients + run.shift(coefficients), run.classes)
        figures.append(honesty(confidence, run.is_right, wilson_interval(run.hits), run.budget))
    table = pd.DataFrame(figures, index=[run.kind for run in runs])
    header("Kind, left out", *table.columns)
    for kind, part in [*table.groupby(level=0), ("all but shapes", table.drop("shapes"))]:
        row(kind, *(f"{mean:.3f}" for mean in part.mean()))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder; see benchmarks/README.md")
    parser.add_argument("work", type=Path, help="the folder that fit_priors.py used")
    args = parser.parse_args()
    with use_resources(None):
        main(args.data, args.work)
