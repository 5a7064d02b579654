"""The margin losses F(m), on vectors. They take −m, the score's pull to the wrong side."""

from typing import Any, NamedTuple

from dtc.kernels.jit import step
from dtc.kernels.vectors import clip, times_sign, where_less

HINGE, LOGISTIC, PSI = range(3)
CODES = {"hinge": HINGE, "logistic": LOGISTIC, "psi": PSI}


class Loss(NamedTuple):
    code: int
    width: float  # of the parabola that rounds a corner
    levels: Any  # π, as a vector


@step
def _ramp(corner: float, wrong: Any, width: float) -> Any:
    """max(corner − m, 0), with a parabola across `width` at the corner, as slope × run × width."""
    depth = (corner / width + 0.5) + wrong * (1 / width)
    slope = clip(depth, 0, 1)
    return slope, depth + slope * -0.5


@step
def _psi(wrong: Any, width: float) -> Any:
    """ψ = 2 [(1 − m)₊ − (−m)₊], and −ψ′."""
    slope, run = _ramp(1, wrong, width)
    beyond, beyond_run = _ramp(0, wrong, width)
    return (2 * width) * (slope * run - beyond * beyond_run), 2 * (slope - beyond)


@step
def _logistic(wrong: Any) -> Any:
    """log(1 + exp(−m)), and minus its derivative."""
    # LLVM has no vector exp or log. These series are good to about 1e-5 of the result.
    x = clip(times_sign(wrong, wrong), 0, 20) * (-1 / 32)
    tail = 1 + x * (1 / 8)
    for term in range(7, 0, -1):
        tail = 1 + x * (1 / term) * tail
    for _ in range(5):
        tail = tail * tail  # ends as exp(−|m|)
    s = tail / (2 + tail)
    square = s * s
    series = 1 / 11 + square * (1 / 13)
    for power in range(9, 0, -2):
        series = 1 / power + square * series
    value = 2 * s * series + where_less(0, wrong, wrong, 0)  # log(1 + t) = 2 artanh(t / (2 + t))
    return value, where_less(0, wrong, 1, tail) / (1 + tail)


@step
def weighted_losses(loss: Loss, values: Any, seen: Any, size: int, z: Any) -> Any:
    """Σ |y − π| · F(z · sgn(y − π)) over `size` cells. Each z becomes its derivative.

    `seen` is 1 at an entry. At a gap it is 0, and so is the value.
    """
    code, width, pi = loss
    summed = pi * 0
    if code == HINGE:  # the default gets a loop of its own, without the others' constants
        for entry in range(size):
            miss = pi * seen[entry] - values[entry]
            slope, run = _ramp(1, times_sign(z[entry], miss), width)
            derivative = miss * slope
            summed = summed + times_sign(derivative, derivative) * run
            z[entry] = derivative
        return summed * width
    for entry in range(size):
        miss = pi * seen[entry] - values[entry]
        wrong = times_sign(z[entry], miss)
        value, slope = _logistic(wrong) if code == LOGISTIC else _psi(wrong, width)
        summed = summed + times_sign(miss, miss) * value
        z[entry] = miss * slope
    return summed
