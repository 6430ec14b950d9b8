"""Thresholds without cliffs: each has two ends, and between them the answer is a share."""

import numpy as np

Ends = tuple[float, float]  # where the share is 0, and where it is 1


def ramps(values: np.ndarray, ends: Ends) -> np.ndarray:
    """From 0 to 1, linear in the values between the ends, which may descend."""
    start, stop = ends
    return np.asarray(np.clip((values - start) / (stop - start), 0, 1))


def ramp(value: float, ends: Ends) -> float:
    return float(ramps(np.array(value), ends))


def ratio_ramp(ratio: float, ends: Ends) -> float:
    """`ramp` on a logarithmic scale."""
    start, stop = ends
    return ramp(np.log(max(ratio, 1e-300)), (np.log(start), np.log(stop)))
