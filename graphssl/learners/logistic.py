"""Logistic regression with a penalty that does not depend on the unit of the features."""

import warnings

import numpy as np
import scipy.sparse as sp

from graphssl.runtime.rows import Matrix, sample_rows

SCALE_SAMPLE_ROWS = 500  # the scale only sets the strength of the penalty, so a rough one serves
MAX_ITERATIONS = 1000  # scikit-learn's default of 100 can stop short, with a warning


def logistic_probabilities(features: Matrix, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Fit to the labelled rows, with the columns' mean variance scaled to 1, and score all rows.

    Args:
        features: (n, d). Sparse ones are not centred.
        rows: (l,) the labelled rows.
        targets: (l, c) their classes, one-hot.

    Returns:
        (n, c) probabilities.
    """
    from sklearn.linear_model import LogisticRegression

    sample = sample_rows(features, SCALE_SAMPLE_ROWS).astype(float)
    if sp.issparse(features):
        origin = np.zeros(features.shape[1])
        variance = sample.power(2).mean()
        known = features[rows]
    else:
        origin = sample.mean(axis=0)
        variance = np.square(sample - origin).mean()
        known = features[rows] - origin
    scale = np.sqrt(variance) or 1.0
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # one label per class is usual here
        model = LogisticRegression(max_iter=MAX_ITERATIONS).fit(known / scale, targets.argmax(axis=1))

    # The model takes on the scaling, and the features' precision, so that the features need no copy.
    model.coef_ = (model.coef_ / scale).astype(np.result_type(features.dtype, np.float32))
    model.intercept_ = model.intercept_ - model.coef_ @ origin
    return np.asarray(model.predict_proba(features), float)
