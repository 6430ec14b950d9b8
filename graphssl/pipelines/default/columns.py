"""The columns that trees and their like are given. They weigh all columns alike, whatever the preparation meant."""

from functools import partial

import numpy as np

from graphssl.features.preparation import Block
from graphssl.features.spectrum import total_variance
from graphssl.features.steps import Centring, TermWeighting, densified
from graphssl.runtime.rows import Matrix, Step
from graphssl.runtime.tensors import to_host

WHOLES = (TermWeighting, Centring)  # the scalings of texts and of embeddings
COMPONENTS = 64  # shared among the texts and embeddings of a table, in proportion to their weight in it


def mixed_columns(blocks: list[Block], sample: Matrix) -> Step | None:
    """For a table with texts or embeddings: its other columns, beside the leading components of each of those.

    None for any other data. `sample` holds some encoded rows.
    """
    is_whole = [block.projection is not None and isinstance(block.scaling, WHOLES) for block in blocks]
    if all(is_whole) or not any(is_whole):
        return None
    variances = np.array([block.weight**2 * total_variance(densified(block.reduced(sample))) for block in blocks])
    counts = np.ceil(COMPONENTS * variances / (variances.sum() or 1)).astype(int)
    return partial(_select, blocks, [count if whole else None for count, whole in zip(counts, is_whole, strict=True)])


def _select(blocks: list[Block], counts: list[int | None], encoded: Matrix) -> np.ndarray:
    rows = to_host(encoded)
    pairs = zip(blocks, counts, strict=True)
    parts = [block.scaled(rows) if count is None else block.reduced(rows)[:, :count] for block, count in pairs]
    return np.hstack([densified(part) for part in parts])
