"""A fitted tensor, Θ̂, which can be asked for any cell."""

from __future__ import annotations

import math
import uuid
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dtc import storage
from dtc.data.axes import Axis, shape_of
from dtc.data.boxes import BOX_CELLS, Box, slabs
from dtc.data.sizes import check_dense, check_memory
from dtc.errors import InputError
from dtc.execution.cluster import active_client
from dtc.execution.runner import DaskRunner, Runner, Threads
from dtc.kernels.ordering import sort_order
from dtc.kernels.vectors import LANES
from dtc.model import saving
from dtc.model.intervals import check_coverage
from dtc.model.parameters import Parameters
from dtc.model.queries import to_coords
from dtc.model.scoring import BATCH, Scorer
from dtc.model.tables import ModeTables, group_name

if TYPE_CHECKING:
    import dask.array
    from tensorly.cp_tensor import CPTensor

_STORED_CELLS = 2**17  # whose rows are read from storage together, which bounds their memory
_WORTH_SENDING = 2**26  # cells; fewer are computed here sooner than workers could send them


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
        return self._tables[0].is_stored

    def predict(self, at: Any, unseen: str = "error") -> np.ndarray:
        """Θ̂ at one index array per mode, or at the rows of a DataFrame of labels.

        A label that the model has not seen is an error, or with unseen="average" the average row.
        """
        coords, shape = to_coords(self.axes, at, unseen)
        return self.answers(coords, threads=True)[0].reshape(shape)

    def interval(self, at: Any, coverage: float = 0.9, unseen: str = "error") -> tuple[Any, Any]:
        """(low, high), between which a new observation falls with probability `coverage`."""
        coords, shape = to_coords(self.axes, at, unseen)
        _, low, high = self.answers(coords, coverage, threads=True)
        return low.reshape(shape), high.reshape(shape)

    def estimate(self, coords: np.ndarray) -> np.ndarray:
        """Θ̂ at unchecked indices [mode, cell], in which −1 is the average row."""
        return self.answers(coords)[0]

    def answers(
        self,
        coords: Sequence[np.ndarray] | np.ndarray,
        coverage: float | None = None,
        threads: bool = False,
    ) -> np.ndarray:
        """The estimates, and with `coverage` their low and high limits, as the rows of an array."""
        if coverage is not None:
            check_coverage(coverage)
            if self.summary["estimator"] == "paper":
                raise InputError('estimator="paper" holds no cells out, so it has no intervals')
        out = np.empty((1 if coverage is None else 3, len(coords[0])))
        step = _STORED_CELLS if self.is_stored else max(out.shape[1], 1)
        runner = DaskRunner(Threads()) if threads and out.shape[1] > BATCH else Runner()
        for start in range(0, out.shape[1], step):
            run = slice(start, start + step)
            self._scorer.fill(out[:, run], [column[run] for column in coords], coverage, runner)
        return out

    def box(self, box: Sequence[slice]) -> np.ndarray:
        """Θ̂ on a box of cells."""
        ranges = [np.arange(*part.indices(n)) for part, n in zip(box, self.shape, strict=True)]
        if not all(map(len, ranges)):
            return np.empty(tuple(map(len, ranges)))
        return self._scorer.box(ranges)

    def to_dask(self, chunks: Any = "auto") -> dask.array.Array:
        """Θ̂ as a lazy array, each chunk of which is reduced from the factors on its own."""
        import dask.array
        from dask.array.core import normalize_chunks

        check_dense(self.shape)
        chunks = normalize_chunks(chunks, self.shape, limit=8 * BOX_CELLS, dtype=np.float64)
        name, meta = f"estimate-{uuid.uuid4().hex}", np.empty((0,) * len(self.shape))
        return dask.array.from_array(
            _Dense(self), chunks, name, asarray=False, fancy=False, meta=meta
        )

    def to_numpy(self) -> np.ndarray:
        """Θ̂, whole."""
        remote = math.prod(self.shape) > _WORTH_SENDING and active_client() is not None
        check_memory(self.shape, 16 if remote else 8)  # the workers' chunks arrive, and are joined
        if remote:
            return self.to_dask().compute()
        out, runner = np.empty(self.shape), DaskRunner(Threads())

        def fill(box: Box) -> None:
            out[box] = self.box(box)

        cells = min(max(out.size // runner.threads, BATCH), BOX_CELLS)
        boxes = slabs(self.shape, cells, int(np.argmax(self.shape)))
        runner.fetch([runner.submit(fill, box) for box in boxes])
        return out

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

    @property
    def _scorer(self) -> Scorer:
        return Scorer(self._parameters, self._tables, sort_order(self.shape))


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
