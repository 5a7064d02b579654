"""What a user may set about a fit, checked before any data is read."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

from dtc.errors import InputError

ESTIMATORS = ("anchored", "paper", "cp")
LOSSES = ("hinge", "logistic", "psi")
SCALES = ("linear", "root", "log")
MAX_RANK = 256
MAX_RESOLUTION = 512


@dataclass(frozen=True)
class Options:
    """The statistical options of `dtc.fit`. None means "choose it from the data"."""

    estimator: str = "anchored"
    rank: int | None = None
    resolution: int | None = None
    loss: str = "hinge"
    ridge: float | None = None
    bounds: tuple[float, float] | None = None
    symmetric: tuple[int | str, int | str] | Literal[False] | None = None
    scale: str | None = None
    anchor: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        _one_of("estimator", self.estimator, ESTIMATORS)
        _one_of("loss", self.loss, LOSSES)
        _whole("seed", self.seed, 0, 2**63 - 1)
        if self.scale is not None:
            _one_of("scale", self.scale, SCALES)
        if self.rank is not None:
            _whole("rank", self.rank, 1, MAX_RANK)
        if self.resolution is not None:
            _whole("resolution", self.resolution, 1, MAX_RESOLUTION)
        for name, strength in ("ridge", self.ridge), ("anchor", self.anchor):
            if strength is not None and not (_is_finite(strength) and strength >= 0):
                raise InputError(f"{name} must be a finite number, 0 or more, not {strength!r}")
        if self.bounds is not None and not (
            _is_pair(self.bounds)
            and all(map(_is_finite, self.bounds))
            and self.bounds[0] < self.bounds[1]
        ):
            raise InputError(f"bounds must be two finite numbers, low < high, not {self.bounds!r}")
        if not (self.symmetric is None or self.symmetric is False or _is_pair(self.symmetric)):
            raise InputError(f"symmetric must be two modes, like (0, 1), not {self.symmetric!r}")
        for name, value in vars(self).items():
            if hasattr(value, "tolist"):  # NumPy's numbers would not go into a saved model
                object.__setattr__(self, name, value.tolist())


def _one_of(name: str, value: str, allowed: tuple[str, ...]) -> None:
    if value not in allowed:
        raise InputError(f"{name} must be one of {', '.join(allowed)}, not {value!r}")


def _whole(name: str, value: Any, low: int, high: int) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} must be a whole number from {low} to {high}, not {value!r}")


def _is_finite(value: Any) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _is_pair(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str) and len(value) == 2
