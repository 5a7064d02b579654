"""Fill the gaps in multiway data and remove its noise."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dtc.errors import ClusterError, DtcError, InputError, StorageError
from dtc.version import VERSION as __version__

if TYPE_CHECKING:
    from dtc.api.completing import complete
    from dtc.api.evaluating import evaluate
    from dtc.api.fitting import fit, ingest, plan
    from dtc.data.readers import observations
    from dtc.display import show_progress
    from dtc.model.model import Model, load

# Imported on first use, so that `dtc --help` loads neither Numba nor Dask.
_HOMES = {
    "Model": "dtc.model.model",
    "complete": "dtc.api.completing",
    "evaluate": "dtc.api.evaluating",
    "fit": "dtc.api.fitting",
    "ingest": "dtc.api.fitting",
    "load": "dtc.model.model",
    "observations": "dtc.data.readers",
    "plan": "dtc.api.fitting",
    "show_progress": "dtc.display",
}

__all__ = [
    "ClusterError",
    "DtcError",
    "InputError",
    "Model",
    "StorageError",
    "__version__",
    "complete",
    "evaluate",
    "fit",
    "ingest",
    "load",
    "observations",
    "plan",
    "show_progress",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dtc' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
