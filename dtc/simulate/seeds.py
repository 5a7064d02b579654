"""Independent streams of random numbers from one seed."""

import numpy as np

from dtc.errors import InputError


def generator(seed: int, *stream: int) -> np.random.Generator:
    if seed < 0:
        raise InputError(f"seed must be 0 or more, not {seed}")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=stream))
