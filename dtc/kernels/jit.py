"""How every kernel is compiled: serial, without the GIL, and cached where that is possible."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.codegen import get_host_cpu_features
from numba.extending import register_jitable

_FLAGS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
_INNER: dict[str, Any] = dict(_FLAGS, no_cfunc_wrapper=True, _nrt=False)


def has_avx512() -> bool:
    """Whether the CPU for which Numba compiles has it. Numba's cache keeps such CPUs apart."""
    chosen = getattr(numba.config, "CPU_FEATURES", None)
    return "+avx512f" in (get_host_cpu_features() if chosen is None else chosen)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile an entry point. After editing a step in another file, delete `__pycache__`."""
    try:
        return numba.njit(cache=True, **_FLAGS)(function)
    except RuntimeError:  # no folder is writable, as in a read-only container
        return numba.njit(**_FLAGS)(function)


def step(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel. It is inlined, allocates nothing and counts no references."""
    return register_jitable(forceinline=True, **_INNER)(function)


def template(function: Callable[..., Any]) -> Any:
    """A step that is compiled again for each constant that callers pass, and so unrolls by it."""
    flags: dict[str, Any] = dict(_INNER, forceinline=True, no_cpython_wrapper=True)
    return numba.njit(**flags)(function)


def part(function: Callable[..., Any]) -> Any:
    """A step that is called and not inlined, so that it has all the registers to itself."""
    return register_jitable(**_INNER)(function)
