"""Fit and fill in one step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from dtc import storage
from dtc.api.fitting import fitted
from dtc.data import sizes
from dtc.data.readers import Observations, Reading, observations
from dtc.data.readers.files import File
from dtc.errors import InputError
from dtc.options import Options
from dtc.output import kinds, publish
from dtc.output.arrays import write_array
from dtc.output.filling import Grid, RowFiller, check_exact, float_type

if TYPE_CHECKING:
    from dtc.data.blocks import Blocks
    from dtc.model.model import Model
    from dtc.output.tables import Written

FILLS = ("grid", "rows")


def complete(
    data: Any,
    denoise: bool = False,
    fill: str = "grid",
    *,
    workdir: storage.Path | None = None,
    **options: Any,
) -> Any:
    """`data` with its gaps filled, as the same kind of object.

    Observed cells come back exactly, unless `denoise` asks for the estimate there too.
    For a long table, `fill="grid"` gives every combination of its labels, and `fill="rows"`
    fills the table's own empty values; a column `filled` marks the cells that were gaps.
    `options` are those of `dtc.fit` and of `dtc.observations`.
    """
    how = {
        field.name: options.pop(field.name) for field in fields(Reading) if field.name in options
    }
    chosen = Options(**options)
    read = observations(data, **how)
    inspect = _inspection(read, denoise, fill, partial(kinds.check_grid, read))
    with fitted(read, chosen, workdir, inspect=inspect) as (blocks, model):
        if fill == "rows":
            return kinds.filled_rows(read, _row_filler(read, blocks, model, denoise))
        return kinds.whole_grid(read, Grid(blocks, model, denoise))


class Completion(NamedTuple):
    """A checked request to complete `data` into `file`."""

    data: Observations
    file: File
    denoise: bool
    fill: str
    inspect: Callable[[Blocks], None]

    @classmethod
    def checked(
        cls, data: Observations, path: storage.Path, denoise: bool, fill: str, overwrite: bool
    ) -> Completion:
        file = publish.output_file(path, publish.TABLES if fill == "rows" else publish.ANY)
        publish.check_output(file, overwrite, data.paths)
        check_grid: Callable[[tuple[int, ...]], None] = sizes.check_rows
        if file.format not in publish.TABLES:
            check_grid = partial(publish.check_space, file=file)
        return cls(data, file, denoise, fill, _inspection(data, denoise, fill, check_grid))

    def run(
        self, options: Options, workdir: storage.Path | None, spreadsheet: bool = False
    ) -> tuple[Model, Written | None]:
        """The model, of which only the axes and the summary outlive this call, and any table."""
        data, file = self.data, self.file
        with fitted(data, options, workdir, inspect=self.inspect) as (blocks, model):
            grid = Grid(blocks, model, self.denoise)
            if file.format not in publish.TABLES:
                write_array(grid, file, data.array)
                return model, None
            from dtc.output.tables import grid_rows, own_rows, write_table

            if self.fill == "rows" and data.table:
                filler = _row_filler(data, blocks, model, self.denoise)
                pieces = data.table.tasks(partial(own_rows, filler))
            else:
                pieces = grid.tasks(grid_rows, c_order=True)
            return model, write_table(pieces, file, spreadsheet)


def _inspection(
    data: Observations, denoise: bool, fill: str, check_grid: Callable[[tuple[int, ...]], None]
) -> Callable[[Blocks], None]:
    """Check what is known before reading, and return the check for what is known after."""
    if fill not in FILLS:
        raise InputError(f"fill must be 'grid' or 'rows', not {fill!r}")
    if fill == "rows" and data.table is None:
        raise InputError("fill='rows' fills a table's own rows, but this data is not a table")
    if fill == "grid" and data.listed.shape:
        check_grid(data.listed.shape)

    def inspect(blocks: Blocks) -> None:
        if fill == "grid":
            check_grid(blocks.shape)
        if not denoise:
            check_exact(blocks)

    return inspect


def _row_filler(data: Observations, blocks: Blocks, model: Model, denoise: bool) -> RowFiller:
    mirrors = blocks if model.symmetric and not denoise else None
    return RowFiller(model, data.reading, denoise, float_type(blocks.dtype), mirrors)
