"""Everything about a model but its axes and factors, as plain values."""

from typing import Any, NamedTuple

from dtc.model.intervals import Calibration, Spread
from dtc.model.reducer import Reducer
from dtc.model.units import Units, Warp


class Parameters(NamedTuple):
    value: str  # the name of what is estimated
    units: Units
    bounds: tuple[float, float]
    reducer: Reducer
    symmetric: tuple[int, int] | None
    calibration: Calibration | None
    summary: dict[str, Any]
    history: dict[str, list]

    def to_json(self) -> dict[str, Any]:
        return _plain(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Parameters":
        reducer, calibration = saved["reducer"], saved["calibration"]
        return cls(
            saved["value"],
            Units(**saved["units"]),
            tuple(saved["bounds"]),
            Reducer(**reducer | {"ends": tuple(reducer["ends"]), "warp": Warp(**reducer["warp"])}),
            saved["symmetric"] and tuple(saved["symmetric"]),
            calibration
            and Calibration(**calibration | {"spread": Spread(**calibration["spread"])}),
            saved["summary"],
            saved["history"],
        )


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(item) for name, item in value._asdict().items()}
    return value
