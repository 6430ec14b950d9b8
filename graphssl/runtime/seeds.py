"""Turns whatever a caller gives as `random_state` into one whole number."""

import numpy as np

from graphssl.errors import InputError

RandomState = int | np.integer | np.random.Generator | np.random.RandomState | None

SEED_LIMIT = 2**31  # scikit-learn, faiss and pynndescent all accept a seed below this


def as_seed(random_state: RandomState) -> int:
    """A whole number as it is, one drawn from a generator, or for None a fresh one.

    Call it once, at the entry point, so that every stage of a run and its saved model share the seed.
    """
    if random_state is None:
        random_state = np.random.default_rng()
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(SEED_LIMIT))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(SEED_LIMIT, dtype=np.int64))
    if isinstance(random_state, bool) or not isinstance(random_state, int | np.integer) or random_state < 0:
        raise InputError(
            f"random_state must be a whole number of at least 0, a NumPy generator or None, not {random_state!r}."
        )
    return int(random_state)
