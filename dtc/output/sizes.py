"""Refusing a whole grid that cannot fit, before any time is spent on it."""

import math
import shutil
from collections.abc import Sequence

from dtc.data.readers.files import File
from dtc.errors import InputError
from dtc.output.publish import local_folder

MAX_GRID_ROWS = 50_000_000
MAX_DENSE_BYTES = 2**41


def check_rows(shape: Sequence[int]) -> None:
    if (cells := math.prod(shape)) > MAX_GRID_ROWS:
        raise InputError(
            f"every combination of {_sides(shape)} labels makes {cells:,} rows, over the limit of "
            f"{MAX_GRID_ROWS:,}; fill only the table's own rows with --fill rows (fill='rows'), "
            "or fit a model and predict the cells you need"
        )


def check_memory(shape: Sequence[int], cell_bytes: int) -> None:
    import psutil

    _check(shape, cell_bytes, psutil.virtual_memory().available, "of free memory")


def check_space(shape: Sequence[int], cell_bytes: int, file: File | None = None) -> None:
    if file and (folder := local_folder(file)):
        _check(shape, cell_bytes, shutil.disk_usage(folder).free, f"free in {folder}")
    _check(shape, cell_bytes, MAX_DENSE_BYTES, "that dtc allows one array")


def _check(shape: Sequence[int], cell_bytes: int, room: int, of_what: str) -> None:
    from dask.utils import format_bytes

    if (needed := math.prod(shape) * cell_bytes) > room:
        raise InputError(
            f"the whole {_sides(shape)} tensor takes {format_bytes(needed)}, more than the "
            f"{format_bytes(room)} {of_what}; fit a model and predict the cells you need"
        )


def _sides(shape: Sequence[int]) -> str:
    return " × ".join(f"{size:,}" for size in shape)
