"""Cutting a grid of cells into boxes."""

from collections.abc import Iterator, Sequence
from itertools import product

Box = tuple[slice, ...]


def slab_shape(shape: Sequence[int], cells: int) -> tuple[int, ...]:
    """The largest box of at most `cells` cells that is contiguous in C order."""
    lengths = []
    for size in reversed(shape):
        lengths.append(max(1, min(size, cells)))
        cells //= max(1, size)
    return tuple(reversed(lengths))


def slabs(shape: Sequence[int], cells: int) -> Iterator[Box]:
    """Boxes of at most `cells` cells that cover `shape` in C order."""
    return product(
        *(
            [slice(start, min(start + step, size)) for start in range(0, size, step)]
            for size, step in zip(shape, slab_shape(shape, cells), strict=True)
        )
    )


def extent(box: Box) -> tuple[int, ...]:
    return tuple(side.stop - side.start for side in box)
