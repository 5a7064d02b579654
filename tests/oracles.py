"""The same mathematics in plain NumPy, and tensors whose truth is known."""

import numpy as np


def cp(factors):
    """The dense tensor Σ_r ⊗_k factors[k][:, r]."""
    operands = [x for mode, factor in enumerate(factors) for x in (factor, [mode, len(factors)])]
    return np.einsum(*operands, list(range(len(factors))))


def ramp(excess, width):
    rounded = (excess + width / 2) ** 2 / (2 * width)
    return np.where(np.abs(excess) < width / 2, rounded, np.maximum(excess, 0))


LOSSES = {
    "hinge": lambda margin, width: ramp(1 - margin, width),
    "logistic": lambda margin, width: np.logaddexp(0, -margin),
    "psi": lambda margin, width: 2 * (ramp(1 - margin, width) - ramp(-margin, width)),
}


def level_loss(factors, index, values, level, loss, width):
    gap = values - level
    return np.sum(np.abs(gap) * LOSSES[loss](cp(factors)[tuple(index)] * np.sign(gap), width))


def slope_along(function, point, direction, step=1e-6):
    """Central differences of a function of a list of arrays."""
    ahead, behind = (
        [x + s * d for x, d in zip(point, direction, strict=True)] for s in (step, -step)
    )
    return (function(ahead) - function(behind)) / (2 * step)


def low_rank(shape, rank, seed=0, mean=0.5):
    random = np.random.default_rng(seed)
    tensor = cp([random.normal(mean, 1, (size, rank)) for size in shape])
    return tensor / tensor.std()


def hide(truth, share, noise=0.0, seed=1):
    """`truth` plus noise, with NaN in about `share` of the cells."""
    random = np.random.default_rng(seed)
    noisy = truth + noise * random.normal(size=truth.shape)
    return np.where(random.random(truth.shape) < share, np.nan, noisy)


def rmse(estimates, truth):
    return float(np.sqrt(np.mean((estimates - truth) ** 2)))
