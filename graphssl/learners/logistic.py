"""Logistic regression with a penalty that does not depend on the unit of the features."""

import warnings

import numpy as np
import scipy.sparse as sp

from graphssl.runtime.rows import Matrix, sample_rows


def logistic_probabilities(features: Matrix, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Fit to the labelled rows, with the columns' mean variance scaled to 1, and score all rows."""
    from sklearn.linear_model import LogisticRegression

    sample = sample_rows(features, 500).astype(float)
    origin = np.zeros(features.shape[1]) if sp.issparse(features) else sample.mean(axis=0)
    spread = sample.power(2).mean() if sp.issparse(features) else np.square(sample - origin).mean()
    scale = np.sqrt(spread) or 1.0
    known = features[rows] if sp.issparse(features) else features[rows] - origin
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # one label per class is usual here
        model = LogisticRegression(max_iter=1000).fit(known / scale, targets.argmax(axis=1))
    model.coef_ = (model.coef_ / scale).astype(np.result_type(features.dtype, np.float32))  # spares a wider copy
    model.intercept_ = model.intercept_ - model.coef_ @ origin
    return np.asarray(model.predict_proba(features), float)
