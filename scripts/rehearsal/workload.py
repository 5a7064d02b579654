"""One small completion, made of many tasks so that there is time to interrupt it."""

from functools import cache
from pathlib import Path

from rehearsal.sandbox import Process, check, folder, until

SETTINGS = {"DASK_DTC__STRATEGY": "blocks", "DASK_DTC__CHECKPOINT_SECONDS": "1"}
OPTIONS = ["--denoise", "--rank=3", "--resolution=7"]


@cache
def store() -> Path:
    """The input, in a folder whose name is hard on a shell."""
    import numpy as np

    import dtc

    random = np.random.default_rng(0)
    factors = [random.normal(size=(length, 3)) for length in (40, 30, 20)]
    tensor = np.tanh(np.einsum("ir,jr,kr->ijk", *factors)) + random.normal(0, 0.1, (40, 30, 20))
    tensor[random.random(tensor.shape) < 0.5] = np.nan
    path = folder('Ann\'s "data" $HOME') / "input.zarr"
    dtc.ingest(tensor, path, block_entries=3000)
    return path


@cache
def local_result() -> bytes:
    run = Run("local")
    check("a local run completes the tensor", Process("local", "dtc", *run.words).ends_with(0))
    return run.output.read_bytes()


class Run:
    """The command that writes the output `name`, and the traces that it leaves."""

    def __init__(self, name: str) -> None:
        self.output = store().with_name(f"{name} it's.npy")
        self.words = ["complete", str(store()), "-o", str(self.output), *OPTIONS]
        self._workdir = Path(f"{self.output}.dtc-work")

    def checkpoints(self) -> dict[str, int]:
        """When each was written. A run that starts afresh writes the first ones again."""
        journals = (path for path in self._workdir.glob("fit-*/journal-*") if not path.suffix)
        return {path.name: path.stat().st_mtime_ns for path in journals}

    def await_midway(self) -> None:
        until(lambda: len(self.checkpoints()) >= 3, "three checkpoints")

    def carries_on(self) -> bool:
        """Wait for further checkpoints, and say whether they follow the present ones."""
        before = self.checkpoints()
        until(lambda: len(self.checkpoints()) > len(before), "another checkpoint")
        return self.checkpoints()["journal-0"] == before["journal-0"]

    def matches_local(self) -> bool:
        return self.output.read_bytes() == local_result() and not self._workdir.exists()
