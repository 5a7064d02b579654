"""Cutting a grid of cells into boxes."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

Box = tuple[slice, ...]

BOX_CELLS = 2**21  # in one task's part of a dense output


def slab_shape(shape: Sequence[int], cells: int, first: int = 0) -> tuple[int, ...]:
    """The largest box of at most `cells` cells that cuts mode `first`, then the others in turn."""
    lengths = list(shape)
    for mode in sorted(range(len(shape)), key=lambda mode: (mode == first, -mode)):
        lengths[mode] = max(1, min(shape[mode], cells))
        cells //= max(1, shape[mode])
    return tuple(lengths)


def slabs(shape: Sequence[int], cells: int, first: int = 0) -> Iterator[Box]:
    """Boxes of that shape that cover the grid. With `first` 0, they come in C order."""
    return product(
        *(
            [slice(start, min(start + step, size)) for start in range(0, size, step)]
            for size, step in zip(shape, slab_shape(shape, cells, first), strict=True)
        )
    )


def extent(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)


def swapped(per_mode: Any, pair: Sequence[int]) -> tuple[Any, ...]:
    """The mirror image of a box, or of coordinates."""
    a, b = pair
    return tuple(per_mode[{a: b, b: a}.get(mode, mode)] for mode in range(len(per_mode)))
