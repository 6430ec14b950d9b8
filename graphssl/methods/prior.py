"""Scores from another classifier, which `grf` and `correct-and-smooth` can start from."""

import numpy as np
import numpy.typing as npt

from graphssl.errors import InputError
from graphssl.methods.method import Problem


def check_prior(scores: npt.ArrayLike, problem: Problem) -> np.ndarray:
    """An (n, c) float copy of the scores."""
    prior = np.asarray(scores)
    shape = (len(problem.graph), problem.targets.shape[1])
    if prior.shape != shape or prior.dtype.kind not in "biuf" or not (np.isfinite(prior) & (prior >= 0)).all():
        raise InputError(f"prior must hold finite, non-negative scores of shape {shape}; its shape is {prior.shape}.")
    return prior.astype(float)
