"""The colours that the page and the figures share."""

from colorsys import hls_to_rgb

import numpy as np

# Tableau's ten, without its grey, which marks rows with no label.
FIRST = ("#4e79a7", "#f28e2b", "#e15759", "#76b7b2", "#59a14f", "#edc948", "#b07aa1", "#ff9da7", "#9c755f", "#17375e")
UNLABELLED = "#b8b8b8"
UNSURE, SURE = (215, 48, 39), (200, 220, 235)


def class_colours(count: int) -> np.ndarray:
    """One per class, then one for code -1."""
    hues = (hls_to_rgb(0.618 * i % 1, 0.35 + 0.12 * (i % 3), 0.65) for i in range(count - len(FIRST)))
    return np.array([*FIRST[:count], *(_hex(255 * np.array(rgb)) for rgb in hues), UNLABELLED])


def confidence_colour(confidence: float) -> str:
    return _hex(np.array(UNSURE) + np.nan_to_num(confidence) * (np.array(SURE) - UNSURE))


def _hex(channels: np.ndarray) -> str:
    return "#" + bytes(channels.round().astype(np.uint8)).hex()
