"""`fit`, `ingest` and `plan`: from any data to blocks, and from blocks to a model."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple, replace
from functools import partial
from typing import Any

from dtc import storage
from dtc.data import blocking, store
from dtc.data.axes import shape_of
from dtc.data.blocks import Blocks
from dtc.data.checks import check_mirrored, mode_pair
from dtc.data.mirror import mirrored
from dtc.data.readers import Observations, observations
from dtc.data.source import Source
from dtc.errors import InputError
from dtc.execution import ingest as tasks
from dtc.execution.plan import Plan
from dtc.execution.session import Session, session
from dtc.execution.tensor import Tensor
from dtc.model.model import Model
from dtc.options import Options
from dtc.solver.budget import job
from dtc.solver.fit import fit_blocks
from dtc.solver.symmetry import find_symmetry

_IN_MEMORY_BYTES = 2**29  # a larger source is sorted through the working folder
_THROUGH_CLIENT_BYTES = 2**26  # and so are larger files, if there are workers to read them
_READ_ONCE_BYTES = 2**28  # a smaller store is kept in memory, since a fit reads it five times


def fit(
    data: Any,
    estimator: str = "anchored",
    rank: int | None = None,
    resolution: int | None = None,
    loss: str = "hinge",
    ridge: float | None = None,
    bounds: tuple[float, float] | None = None,
    seed: int = 0,
    *,
    workdir: storage.Path | None = None,
    **options: Any,
) -> Model:
    """Fit a model of the whole tensor to its observed entries. What is None is chosen for you.

    data: an array with gaps, a long table, a path, or what `observations` or `ingest` returned.
    estimator: "anchored", "paper" (Lee and Wang's) or "cp" (least squares alone).
    rank: the CP rank. The anchored estimator adds one component for each level's offset.
    resolution: H, for 2H bins between the bounds.
    loss: "hinge", "logistic" or "psi".
    ridge: λ for "paper"; otherwise the multiple of its learned shrinkage that the pilot gets.
    bounds: (low, high) for the estimates; by default the observed range.
    workdir: storage that all workers see. With it, an interrupted fit resumes.
    options: `symmetric`, `scale` and `anchor`; see docs/api.md.
    """
    chosen = Options(estimator, rank, resolution, loss, ridge, bounds, seed=seed, **options)
    with fitted(data, chosen, workdir, lasting=True) as (_, model):
        return model


@contextmanager
def fitted(
    data: Any,
    options: Options,
    workdir: storage.Path | None = None,
    *,
    inspect: Callable[[Blocks], None] | None = None,
    lasting: bool = False,
    inline: bool = False,
) -> Iterator[tuple[Blocks, Model]]:
    """The entries and their model. Both may lie in the working folder, which is then cleared.

    `inspect` sees the entries before the fit starts. `lasting` spares a large model's factors.
    """
    with session(workdir, inline) as current:
        observed = blocks_of(current, data, options)
        if inspect:
            inspect(observed)
        mirror = mirror_of(current, observed, options)
        blocks = _ingested(current, mirrored(observed, mirror), halve=True) if mirror else observed
        planner = partial(current.plan, stored=blocks.path is not None)
        identity = blocks.token, astuple(options), mirror
        checkpoint = current.folder("fit", *identity) if current.resumable else None
        spill = None
        if current.resumable or (blocks.path and not lasting and not current.cluster):
            spill = current.folder("factors", *identity)
        runner = current.runner(checkpoint)
        model = fit_blocks(observed, blocks, options, mirror, runner, planner, spill)
        del runner
        if lasting and spill and model.is_stored:
            current.spare(spill)
        yield observed, model


def ingest(
    source: Any,
    path: storage.Path,
    *,
    overwrite: bool = False,
    workdir: storage.Path | None = None,
    block_entries: int | None = None,
) -> Blocks:
    """Write the observed entries of `source` to `path` as a chunked Zarr store, and open it.

    workdir: storage that all workers see, with room for two copies of the entries.
    block_entries: about how many entries go in a block; chosen from the size by default.
    """
    if block_entries is not None and block_entries < 1:
        raise InputError(f"block_entries must be at least 1, not {block_entries}")
    source = observations(source).source
    storage.check_target(path, overwrite, source.paths)
    with session(workdir) as current:
        _ingested(current, source, path, block_entries=block_entries)
    return store.open_store(path)


def plan(data: Any, *, workdir: storage.Path | None = None, **options: Any) -> Plan:
    """How `fit` would run on the workers at hand, with its memory and traffic. Writes nothing."""
    chosen = Options(**options)
    with session(workdir) as current:
        data = _opened(data)
        if isinstance(data, Blocks):
            count, cuts, stored = data.count, (len(data), len(data.shards)), True
            rows = Tensor(data, current.runner()).rows
        else:
            source = data.source_for(chosen.symmetric or None)
            staged = _is_staged(current, source)
            axes, count = tasks.measure(source, current.runner(here=not staged))
            rows = tuple(min(axis.size, count) for axis in axes)  # at most
            cuts = blocking.counts(count, shape_of(axes), None)
            stored = staged or bool(current.cluster and current.resumable)
        planned = current.plan(job(rows, count, *cuts, chosen), stored)
        planned.check()
        return planned


def _opened(data: Any) -> Blocks | Observations:
    """Blocks, if the data is in blocks already."""
    if isinstance(data, Blocks):
        return data
    found = observations(data)
    return store.open_store(found.store) if found.store else found


def blocks_of(current: Session, data: Any, options: Options) -> Blocks:
    data = _opened(data)
    if isinstance(data, Blocks):
        if current.cluster and data.path:
            current.cluster.check_visible({data.path: data.path})
        elif data.path and data.nbytes <= _READ_ONCE_BYTES:
            runner = current.runner()
            return replace(data, blocks=runner.fetch([runner.submit(b.read) for b in data.blocks]))
        return data
    tied = mode_pair(options.symmetric, data.listed.modes) if options.symmetric else None
    return _ingested(current, data.source_for(tied), tied=tied)


def mirror_of(current: Session, blocks: Blocks, options: Options) -> tuple[int, int] | None:
    if options.symmetric is None and options.estimator == "anchored":
        return find_symmetry(blocks, current.runner(here=blocks.path is None))
    if not options.symmetric:
        return None
    pair = mode_pair(options.symmetric, [axis.name for axis in blocks.axes])
    check_mirrored(blocks.axes, pair)
    return pair


def _is_staged(current: Session, source: Source) -> bool:
    if current.cluster and not source.in_memory:
        return current.resumable or source.nbytes > _THROUGH_CLIENT_BYTES
    return source.nbytes > _IN_MEMORY_BYTES


def _ingested(
    current: Session, source: Source, path: storage.Path | None = None, **how: Any
) -> Blocks:
    """Blocks at `path`; or in the working folder if large or if workers need them; or in memory."""
    staged, token = _is_staged(current, source), source.token or uuid.uuid4().hex
    here = source.in_memory or not staged
    if path is None and (staged or (current.cluster and current.resumable)):
        path = current.folder("store", token, how)
        if "generation" in (storage.header(path) or {}):
            return store.open_store(path)
    if path is None:
        return tasks.ingest(source, current.runner(here=True), **how)

    draft = storage.Draft(path, store.KIND, token)
    staging = current.folder("ingest", token, how, draft.url) if staged else None
    try:
        if current.cluster and not here:
            draft.begin()
            current.cluster.check_visible({seen: seen for seen in (*source.paths[:64], draft.url)})
        blocks = tasks.ingest(source, current.runner(staging, here), staging, draft, **how)
    except BaseException as error:
        if isinstance(error, InputError) or not (staged and current.resumable):
            draft.discard()
        raise
    if staging:
        storage.remove(staging)
    return blocks
