"""What a user may say about how to read data."""

from __future__ import annotations

import codecs
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from dtc.errors import InputError


@dataclass(frozen=True)
class Reading:
    """The options of `dtc.observations`. None means "as the data itself says"."""

    modes: tuple[str, ...] | None = None
    value: str | None = None
    missing: tuple[float | str, ...] = ()
    shape: tuple[int, ...] | None = None
    variable: str | None = None
    absent: str | None = None
    base: int | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"

    @classmethod
    def of(cls, **given: Any) -> Reading:
        """From keywords as users write them: lists, single sentinels, None for a default."""
        given = {name: value for name, value in given.items() if value is not None}
        if "modes" in given:
            modes = given["modes"]
            given["modes"] = tuple(map(str, modes.split(",") if isinstance(modes, str) else modes))
        if "value" in given:
            given["value"] = str(given["value"])
        if "missing" in given:
            given["missing"] = tuple(map(_sentinel, _several(given["missing"])))
        if "shape" in given:
            if not all(isinstance(n, Integral) and int(n) > 0 for n in _several(given["shape"])):
                raise InputError(f"shape must be whole numbers above 0, not {given['shape']!r}")
            given["shape"] = tuple(map(int, _several(given["shape"])))
        return cls(**given)

    def __post_init__(self) -> None:
        for name, allowed in ("absent", ("missing", "zero")), ("base", (0, 1)), ("decimal", ".,"):
            if (chosen := getattr(self, name)) not in (None, *allowed):
                raise InputError(f"{name} must be {allowed[0]!r} or {allowed[1]!r}, not {chosen!r}")
        if self.delimiter is not None and len(self.delimiter.encode()) != 1:
            raise InputError(f"delimiter must be one ASCII character, not {self.delimiter!r}")
        if self.absent == "zero" and 0 in self.missing:
            raise InputError("absent='zero' says that zeros are real, and missing=0 that none is")
        if self.modes and len(set(self.modes)) < len(self.modes):
            raise InputError(f"modes must differ from each other, unlike {', '.join(self.modes)}")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise InputError(f"unknown encoding {self.encoding!r}") from None

    def mode_names(self, order: int, name: str) -> tuple[str, ...]:
        """Names for the modes of data that has none of its own."""
        if order < 2:
            raise InputError(f"a tensor has at least 2 modes, but {name} has {order}")
        for option, given in ("modes", self.modes), ("shape", self.shape):
            if given is not None and len(given) != order:
                raise InputError(f"{name} has {order} modes, but {option} lists {len(given)}")
        return self.modes or default_modes(order)

    def gaps(self, values: np.ndarray) -> np.ndarray:
        """Where `values` holds NaN or a sentinel."""
        found = np.isnan(values)
        for sentinel in self.missing:
            if not isinstance(sentinel, str):
                found |= values == sentinel
        return found


def default_modes(order: int) -> tuple[str, ...]:
    return tuple(f"mode_{mode}" for mode in range(order))


def value_type(dtype: np.dtype, name: str) -> np.dtype:
    """The plain numeric type that holds values of `dtype`."""
    if dtype.kind not in "biuf":
        raise InputError(f"{name} holds {dtype} values, but dtc completes real numbers")
    if dtype.kind == "b":
        return np.dtype(np.uint8)
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64)
    return dtype.newbyteorder("=")


def _several(given: Any) -> list[Any]:
    return list(given) if np.iterable(given) and not isinstance(given, str) else [given]


def _sentinel(given: Any) -> float | str:
    # Python numbers, unlike NumPy's, are compared in the array's type: -999.9 finds a float32.
    if isinstance(given, Integral):
        return int(given)
    try:
        return int(given) if str(given).lstrip("-").isdecimal() else float(given)
    except ValueError:
        return str(given)
