"""Lee and Wang's four models."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dtc.errors import InputError
from dtc.simulate.seeds import generator

# The noise of each model: the half width of a uniform law, or the deviation of a normal one.
_NOISE = {
    "blocks": ("uniform", 0.3),
    "bands": ("normal", 0.15),
    "max": ("uniform", 0.1),
    "min": ("normal", 0.15),
}
MODELS = tuple(_NOISE)
_LARGEST_SIZE = 500


class Simulated(NamedTuple):
    observed: np.ndarray  # with noise, and NaN in the gaps
    truth: np.ndarray


def paper_model(name: str, size: int = 40, seen: float = 1.0, seed: int = 0) -> Simulated:
    """One of `MODELS` on a cube of side `size`, with the share `seen` of its cells observed."""
    if name not in MODELS:
        raise InputError(f"the model must be one of {', '.join(MODELS)}, not {name!r}")
    if not 3 <= size <= _LARGEST_SIZE:
        raise InputError(f"size must be from 3 to {_LARGEST_SIZE}, not {size}")
    if not 0 < seen <= 1:
        raise InputError(f"seen must be above 0 and at most 1, not {seen}")
    random = generator(seed)
    truth = np.broadcast_to(_signal(name, size, random), (size,) * 3).copy()
    law, width = _NOISE[name]
    draw = partial(random.uniform, -1, 1) if law == "uniform" else random.standard_normal
    observed = truth + width * draw(size=truth.shape)
    observed.flat[random.permutation(truth.size)[max(round(seen * truth.size), 1) :]] = np.nan
    return Simulated(observed, truth)


def _signal(name: str, size: int, random: np.random.Generator) -> np.ndarray:
    i, j, k = np.ix_(*[np.linspace(0, 1, size)] * 3)
    if name == "bands":
        return np.abs(i - j)
    if name == "max":
        return np.log(0.5 + np.maximum(np.maximum(i, j), k))
    if name == "min":
        return 2.5 - np.exp(np.cbrt(np.minimum(np.minimum(i, j), k)))
    means, block = random.standard_normal((3, 3, 3)), 3 * np.arange(size) // size
    return ((means - means.min()) / np.ptp(means))[np.ix_(block, block, block)]
