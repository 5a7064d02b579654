"""The plan: what fits in the workers' memory, and which fits are worth cutting into block tasks.

A plan decides where numbers are computed and never which, so all plans give the same bits.
docs/scale.md sets out the cost model.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import dask
from dask.utils import format_bytes

from dtc.errors import InputError
from dtc.execution.cluster import Worker
from dtc.kernels.squares import padded
from dtc.kernels.vectors import LANES

STRATEGIES = ("auto", "groups", "blocks")

_PROCESS_BYTES = 300 * 2**20  # Python with Dask, Numba, Zarr and Arrow loaded
_USABLE = 0.8  # Dask pauses a worker beyond this share of its limit
_RESIDENT = 0.7  # and spills beyond this one
_RANK_OF_OVERHEAD = 8  # what an entry costs besides its components
# The work of a pass, below which block tasks cost more than they gain.
_WORTH_SPREADING = {"threads": 4e6, "cluster": 1.2e8}
_LONGEST_WHOLE_FIT = 1.2e8  # above this, a fit in one task would outlast the checkpoint interval


class Job(NamedTuple):
    """What the solver will ask for, at most."""

    entries: int
    rows: tuple[int, ...]  # that have entries, by mode
    blocks: int
    shards: int
    rank: int
    lane_modes: tuple[int, ...]  # in which each level has rows of its own
    vectors: int  # copies of those rows that the optimiser holds
    groups: int  # of 16 levels

    def touched(self, mode: int) -> int:
        """Rows of `mode` in one shard. Shards are cut along the longest mode."""
        cut = mode == self.rows.index(max(self.rows))
        return math.ceil(
            min(self.rows[mode] / (self.shards if cut else 1), self.entries / self.shards)
        )

    @property
    def entry_bytes(self) -> int:
        return 4 * len(self.rows) + 4

    @property
    def level_row_bytes(self) -> int:
        return 4 * LANES * (self.rank + 1)

    @property
    def equation_bytes(self) -> int:
        return 4 * padded(self.rank) * (padded(self.rank) + 3)

    @property
    def level_bytes(self) -> int:
        """Of one shard's level rows."""
        return self.level_row_bytes * sum(map(self.touched, self.lane_modes))

    @property
    def pilot_bytes(self) -> int:
        return 4 * padded(self.rank) * sum(map(self.touched, range(len(self.rows))))

    @property
    def task_bytes(self) -> int:
        """The copies made in reading or sorting a block, a shard's rows, and sums being added."""
        equations = self.equation_bytes * max(map(self.touched, range(len(self.rows))))
        reading = 14 * self.entry_bytes * self.entries // self.blocks
        return reading + 2 * self.pilot_bytes + 5 * max(equations, self.level_bytes)

    @property
    def state_bytes(self) -> int:
        """Factors and optimiser state, over all workers."""
        levels = self.level_row_bytes * sum(self.rows[mode] for mode in self.lane_modes)
        return 4 * 4 * self.rank * sum(self.rows) + (self.vectors + self.groups) * levels


@dataclass(frozen=True)
class Plan:
    job: Job
    workers: Sequence[Worker]
    kind: str  # "threads" or "cluster"
    strategy: str
    stored: bool  # whether blocks can be read again, and so need not stay in memory

    @property
    def threads(self) -> int:
        return sum(worker.threads for worker in self.workers)

    @property
    def memory(self) -> int:
        return min(worker.memory for worker in self.workers)

    @property
    def working_bytes(self) -> int:
        """What a worker needs before it holds any block."""
        return self._working_bytes(len(self.workers))

    @property
    def resident_shards(self) -> int:
        if not self.stored:
            return self.job.shards
        room = max(_RESIDENT * self.memory - self.working_bytes, 0)
        shard_bytes = self.job.entry_bytes * self.job.entries / self.job.shards
        return min(self.job.shards, len(self.workers) * int(room / shard_bytes))

    def is_resident(self, shard: int) -> bool:
        """Resident shards are spaced evenly, so that each worker gets its share of them."""
        resident, shards = self.resident_shards, self.job.shards
        return (shard + 1) * resident // shards > shard * resident // shards

    def whole_jobs(self, jobs: int, rank: int) -> int:
        """How many of `jobs` independent fits run whole inside a task. The rest go block-wise."""
        if self.strategy != "auto":
            return jobs if self.strategy == "groups" else 0
        job, work = self.job, self.job.entries * (rank + _RANK_OF_OVERHEAD)
        each = job.state_bytes + job.task_bytes
        alone = job.entry_bytes * job.entries + each * max(w.threads for w in self.workers)
        if work > _LONGEST_WHOLE_FIT or alone + _PROCESS_BYTES > _RESIDENT * self.memory:
            return 0
        if work < _WORTH_SPREADING[self.kind] or job.shards == 1:
            return jobs
        return jobs - jobs % self.threads if job.shards >= self.threads else jobs * (jobs > 1)

    def check(self) -> None:
        """Refuse a job that cannot fit, and say what would."""
        usable = _USABLE * self.memory
        if self.working_bytes <= usable:
            return
        remedies = [f"{format_bytes(int(self.working_bytes / _USABLE))} of memory a worker"]
        if more := [n for n in range(len(self.workers), 1025) if self._working_bytes(n) <= usable]:
            remedies.append(f"{more[0]} workers like these")
        for rank in range(self.job.rank - 1, 0, -1):
            smaller = Plan(self.job._replace(rank=rank), self.workers, self.kind, "auto", True)
            if smaller.working_bytes <= usable:
                remedies.append(f"rank {rank}")
                break
        raise InputError(
            f"this job cannot fit at rank {self.job.rank} on {len(self.workers)} worker(s) of"
            f" {format_bytes(self.memory)}; it would fit with {', or with '.join(remedies)}"
        )

    def __str__(self) -> str:
        job, size = self.job, format_bytes
        resident = -(-self.resident_shards // len(self.workers)) / job.shards
        peak = self.working_bytes + int(resident * job.entry_bytes * job.entries)
        whole = self.whole_jobs(max(job.groups, 1), job.rank)
        shared = [str(k) for k in range(len(job.rows)) if job.groups and k not in job.lane_modes]
        equations = job.equation_bytes * sum(map(job.touched, range(len(job.rows))))
        lines = {
            "entries": f"{job.entries:,} in {job.blocks} blocks and {job.shards} shards",
            "rank": f"at most {job.rank}",
            "workers": f"{len(self.workers)} ({self.kind}), {self.threads} threads in all",
            "fits": f"{whole} whole in a task, {max(job.groups, 1) - whole} block-wise",
            "shards": f"{self.resident_shards} in memory,"
            f" {job.shards - self.resident_shards} streamed from Zarr",
            "shared rows": f"mode {', '.join(shared)}" if shared else "none",
            "memory": f"{size(peak)} a worker at the peak, of {size(self.memory)}",
            "traffic": f"at most {size(job.shards * (equations + len(job.rows) * job.pilot_bytes))}"
            f" a pilot epoch, {size(job.shards * (2 * job.level_bytes + job.pilot_bytes))}"
            " a level pass",
        }
        return "\n".join(f"{name:12} {text}" for name, text in lines.items())

    def _working_bytes(self, workers: int) -> int:
        threads = min(max(worker.threads for worker in self.workers), self.job.shards)
        return _PROCESS_BYTES + threads * self.job.task_bytes + self.job.state_bytes // workers


def chosen_strategy() -> str:
    strategy = dask.config.get("dtc.strategy", "auto")
    if strategy not in STRATEGIES:
        raise InputError(f"dtc.strategy must be one of {', '.join(STRATEGIES)}, not {strategy!r}")
    return strategy
