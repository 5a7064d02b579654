"""Refusing a whole grid that cannot fit, before any time is spent on it."""

import math
from collections.abc import Sequence

from dtc.errors import InputError

MOST_GRID_ROWS = 50_000_000
MOST_DENSE_BYTES = 2**41


def check_rows(shape: Sequence[int]) -> None:
    if (cells := math.prod(shape)) > MOST_GRID_ROWS:
        raise InputError(
            f"every combination of {_sides(shape)} labels makes {cells:,} rows, over the limit of "
            f"{MOST_GRID_ROWS:,}; fill only the table's own rows with --fill rows (fill='rows'), "
            "or fit a model and predict the cells you need"
        )


def check_memory(shape: Sequence[int], cell_bytes: int) -> None:
    import psutil

    check_size(shape, cell_bytes, psutil.virtual_memory().available, "of free memory")


def check_dense(shape: Sequence[int]) -> None:
    check_size(shape, 8, MOST_DENSE_BYTES, "that dtc allows one array")


def check_size(shape: Sequence[int], cell_bytes: int, room: int, of_what: str) -> None:
    from dask.utils import format_bytes

    if (needed := math.prod(shape) * cell_bytes) > room:
        raise InputError(
            f"the whole {_sides(shape)} tensor takes {format_bytes(needed)}, more than the "
            f"{format_bytes(room)} {of_what}; with a fitted model, predict the cells you need"
        )


def _sides(shape: Sequence[int]) -> str:
    return " × ".join(f"{size:,}" for size in shape)
