"""Linear algebra on [row, component, lane] arrays, in which no lane sees another."""

import numpy as np

from dtc.kernels.jit import kernel
from dtc.kernels.vectors import LANES, clip, slots, sqrt, total

_SHORT_SUM = 64  # terms summed in float32 before they move to float64


@kernel
def add_scaled(out: np.ndarray, scale: np.ndarray, x: np.ndarray) -> None:
    """out += scale[lane] · x"""
    target, source, factor = slots(out, LANES), slots(x, LANES), slots(scale, LANES)[0]
    for i in range(x.size // LANES):
        target[i] = target[i] + factor * source[i]


@kernel
def dot(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    left, right, count = slots(x, LANES), slots(y, LANES), x.size // LANES
    sums, recent = np.zeros(LANES), np.zeros(LANES, np.float32)
    for start in range(0, count, _SHORT_SUM):
        short = left[start] * right[start]
        for i in range(start + 1, min(start + _SHORT_SUM, count)):
            short = short + left[i] * right[i]
        slots(recent, LANES)[0] = short
        for lane in range(LANES):
            sums[lane] += recent[lane]
    return sums


@kernel
def add_product(out: np.ndarray, x: np.ndarray, matrix: np.ndarray) -> None:
    """out[row, a] += Σ_b matrix[a, b] · x[row, b]"""
    target, source, weights = slots(out, LANES), slots(x, LANES), slots(matrix, LANES)
    rank = x.shape[1]
    for first in range(0, len(x) * rank, rank):
        for a in range(rank):
            value = target[first + a]
            for b in range(rank):
                value = value + weights[a * rank + b] * source[first + b]
            target[first + a] = value


@kernel
def whiten(
    out: np.ndarray, x: np.ndarray, counts: np.ndarray, slope: np.ndarray, floor: np.ndarray
) -> None:
    """out[row, a] = x[row, a] / √(counts[row] · slope[a] + floor[a])"""
    target, source, rank = slots(out, LANES), slots(x, LANES), x.shape[1]
    for row in range(len(x)):
        for a in range(rank):
            curvature = counts[row] * slots(slope, LANES)[a] + slots(floor, LANES)[a]
            target[row * rank + a] = source[row * rank + a] / sqrt(curvature)


@kernel
def add_soft_signs(out: np.ndarray, scores: np.ndarray, weights: np.ndarray, gain: float) -> None:
    """out[entry] += Σ_lane weights[lane] · clip(gain · scores[entry, lane], −1, 1)"""
    z, weight = slots(scores, LANES), slots(weights, LANES)[0]
    for entry in range(len(scores)):
        out[entry] += total(weight * clip(z[entry] * gain, -1, 1))
