"""What the estimators are given, and what they hand back."""

from typing import Any, NamedTuple

import numpy as np

from dtc.execution.tensor import Factors, Tensor
from dtc.model.intervals import Calibration
from dtc.model.reducer import Reducer
from dtc.model.units import Units
from dtc.options import Options
from dtc.solver.budget import Budget
from dtc.solver.pilot import Pilot


class Problem(NamedTuple):
    tensor: Tensor
    units: Units
    sampled: np.ndarray  # standard values
    options: Options
    budget: Budget


class Tested(NamedTuple):
    """The TEST fold, in standard units."""

    coords: np.ndarray
    observed: np.ndarray
    model: np.ndarray
    pilot: np.ndarray
    spread: np.ndarray  # the expected size of each error


class Fitted(NamedTuple):
    reducer: Reducer
    pilot: Pilot | None
    groups: list[Factors]
    chosen: dict[str, Any]
    history: dict[str, list]  # the losses along the way
    calibration: Calibration | None = None
    tested: Tested | None = None
