"""A fitted tensor, Θ̂, which can be asked for any cell."""

from __future__ import annotations

import math
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from dask.utils import format_bytes

from dtc import storage
from dtc.data.axes import Axis, shape_of
from dtc.errors import InputError
from dtc.kernels.squares import cp_values, padded
from dtc.kernels.stacks import LevelStack, stack
from dtc.kernels.vectors import LANES
from dtc.model import saving
from dtc.model.intervals import check_coverage
from dtc.model.parameters import Parameters
from dtc.model.queries import to_coords
from dtc.model.tables import PILOT, TRAITS, ModeTables, group_name

if TYPE_CHECKING:
    import dask.array
    from tensorly.cp_tensor import CPTensor

_BATCH = 2**17  # cells estimated together, which bounds the memory for their rows and scores
_CHUNK_CELLS = 2**21
_MOST_CHUNKS = 10**6


class Model:
    """Made by `dtc.fit` and `dtc.load`."""

    def __init__(
        self,
        axes: Sequence[Axis],
        parameters: Parameters,
        tables: Sequence[ModeTables],
        samples: saving.Samples,
    ) -> None:
        self.axes, self._parameters, self._tables = tuple(axes), parameters, tables
        # For reports: some of the cells behind `summary["held_out"]`, and a few observed slices.
        self._samples, self.tested, self.preview = samples, samples["tested"], samples["preview"]
        self.shape, self.value = shape_of(axes), parameters.value
        self.bounds, self.symmetric = parameters.bounds, parameters.symmetric
        self.summary, self.history = parameters.summary, parameters.history
        self.levels = parameters.units.restore(np.array(parameters.reducer.levels))

    def __repr__(self) -> str:
        rank = self.summary["chosen"]["rank"]
        return f"<dtc.Model {self.summary['estimator']}, rank {rank}, shape {self.shape}>"

    @property
    def is_stored(self) -> bool:
        """Whether the factors are so large that they stay in storage."""
        return any(isinstance(a, storage.StoredArray) for a in self._tables[0].arrays.values())

    def predict(self, at: Any, unseen: str = "error") -> np.ndarray:
        """Θ̂ at one index array per mode, or at the rows of a DataFrame of labels.

        A label that the model has not seen is an error, or with unseen="average" the average row.
        """
        coords, shape = to_coords(self.axes, at, unseen)
        return self.estimate(coords).reshape(shape)

    def interval(self, at: Any, coverage: float = 0.9, unseen: str = "error") -> tuple[Any, Any]:
        """(low, high), between which a new observation falls with probability `coverage`."""
        coords, shape = to_coords(self.axes, at, unseen)
        low, high = self.limits(coords, coverage)
        return low.reshape(shape), high.reshape(shape)

    def estimate(self, coords: np.ndarray) -> np.ndarray:
        """Θ̂ at unchecked indices [mode, cell], in which −1 is the average row."""
        return self._restore(self._standard(coords))

    def limits(self, coords: np.ndarray, coverage: float) -> tuple[np.ndarray, np.ndarray]:
        """`interval` at unchecked indices."""
        check_coverage(coverage)
        if self.summary["estimator"] == "paper":
            raise InputError('estimator="paper" holds no cells out, so it has no intervals')
        calibration, reach = self._parameters.calibration, np.full(coords.shape[1], np.inf)
        middle = self._standard(coords)
        if calibration:
            tables = zip(self._tables, coords, strict=True)
            found = (mode.needed(column, [TRAITS]) for mode, column in tables)
            traits = np.array([arrays[TRAITS][rows] for rows, arrays in found])
            sizes = calibration.spread(middle, traits)
            if self.symmetric:
                mirrored = calibration.spread(middle, traits[self._swapped()])
                sizes = (sizes + mirrored) / 2
            reach = calibration.factor(coverage) * sizes
        return self._restore(middle - reach), self._restore(middle + reach)

    def box(self, box: Sequence[slice]) -> np.ndarray:
        """Θ̂ on a box of cells."""
        ranges = [np.arange(*part.indices(n)) for part, n in zip(box, self.shape, strict=True)]
        grid = np.broadcast_arrays(*np.ix_(*ranges))
        coords = np.array(grid).reshape(len(grid), -1)
        standard = self._standard(coords)
        return self._restore(standard).reshape(grid[0].shape)

    def to_dask(self, chunks: Any = "auto") -> dask.array.Array:
        """Θ̂ as a lazy array, each chunk of which is reduced from the factors on its own."""
        import dask.array
        from dask.array.core import normalize_chunks

        if math.prod(self.shape) > _MOST_CHUNKS * _CHUNK_CELLS:
            raise self._too_large("any dense array")
        chunks = normalize_chunks(chunks, self.shape, limit=8 * _CHUNK_CELLS, dtype=np.float64)
        name, meta = f"estimate-{uuid.uuid4().hex}", np.empty((0,) * len(self.shape))
        return dask.array.from_array(
            _Dense(self), chunks, name, asarray=False, fancy=False, meta=meta
        )

    def to_numpy(self) -> np.ndarray:
        """Θ̂, whole."""
        import psutil

        if 8 * math.prod(self.shape) > psutil.virtual_memory().available / 2:
            raise self._too_large("this machine's memory")
        if math.prod(self.shape) <= _CHUNK_CELLS:
            return self.box([slice(None)] * len(self.shape))
        return self.to_dask().compute()

    def level(self, i: int) -> CPTensor:
        """Z for the level `levels[i]`. Its sign estimates that of Θ − `levels[i]`."""
        from tensorly.cp_tensor import CPTensor

        if not -len(self.levels) <= i < len(self.levels):
            raise IndexError(f"there is no level {i}: this model has {len(self.levels)}")
        group, lane = divmod(i % len(self.levels), LANES)
        factors = []
        for size, mode in zip(self.shape, self._tables, strict=True):
            rows = mode.arrays[group_name(group)][:]
            rows = rows[:, :, lane] if rows.ndim == 3 else rows
            factors.append(rows[mode.locate(np.arange(size))].astype(np.float64))
        return CPTensor((np.ones(factors[0].shape[1]), factors))

    def save(self, path: storage.Path, overwrite: bool = False) -> None:
        """Write the model to a folder or fsspec URL. An earlier one there survives any failure."""
        storage.check_target(path, overwrite)
        draft = storage.Draft(path, saving.KIND, uuid.uuid4().hex)
        try:
            saving.write(draft, self.axes, self._parameters, self._tables, self._samples)
        except BaseException:
            draft.discard()
            raise
        if self.is_stored:
            self._tables = saving.read(path)[2]  # their old home may just have been replaced

    def detached(self) -> Model:
        """This model with its factors in memory, so that it needs no storage."""
        return Model(self.axes, self._parameters, saving.in_memory(self._tables), self._samples)

    def _restore(self, standard: np.ndarray) -> np.ndarray:
        return np.clip(self._parameters.units.restore(standard), *self.bounds)

    def _swapped(self) -> list[int]:
        a, b = self.symmetric or (0, 0)
        return [{a: b, b: a}.get(mode, mode) for mode in range(len(self.shape))]

    def _standard(self, coords: np.ndarray) -> np.ndarray:
        """Θ̂ in standard units. A symmetric model averages each cell with its mirror."""
        out = np.empty(coords.shape[1])
        for start in range(0, len(out), _BATCH):
            batch = coords[:, start : start + _BATCH]
            found = self._reduce(batch)
            if self.symmetric:
                found = (found + self._reduce(batch[self._swapped()])) / 2
            out[start : start + _BATCH] = found
        return out

    def _reduce(self, coords: np.ndarray) -> np.ndarray:
        reducer = self._parameters.reducer
        groups = [group_name(g) for g in range(-(-len(self.levels) // LANES)) if reducer.blend < 1]
        names = groups + [PILOT] * (reducer.blend > 0)
        found = [
            mode.needed(column, names) for mode, column in zip(self._tables, coords, strict=True)
        ]
        index = np.array([rows for rows, _ in found])
        pieces = {name: [[arrays[name]] for _, arrays in found] for name in names}
        scores = [LevelStack(pieces[name], range(len(index))).scores(index) for name in groups]
        if PILOT not in pieces:
            return reducer(None, scores)
        width = padded(pieces[PILOT][0][0].shape[1])
        return reducer(cp_values(index, *stack(pieces[PILOT], (width,))), scores)

    def _too_large(self, room: str) -> InputError:
        cells = math.prod(self.shape)
        return InputError(
            f"Θ̂ has {cells:,} cells ({format_bytes(8 * cells)}), too many for {room};"
            " use predict for the cells that you need"
        )


class _Dense:
    """Θ̂ as something that Dask can slice."""

    dtype = np.dtype(np.float64)

    def __init__(self, model: Model) -> None:
        self.model, self.shape, self.ndim = model, model.shape, len(model.shape)

    def __getitem__(self, key: tuple[slice | int, ...]) -> np.ndarray:
        box = [part if isinstance(part, slice) else slice(part, part + 1 or None) for part in key]
        return self.model.box(box)[tuple(slice(None) if isinstance(p, slice) else 0 for p in key)]


def load(path: storage.Path) -> Model:
    """Open a model that `Model.save` or `dtc fit` wrote."""
    return Model(*saving.read(path))
