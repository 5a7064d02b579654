"""Stores, checkpoints and models on an object store, which cannot rename."""

import uuid

import dask
import fsspec
import numpy as np
import pytest

import dtc
from dtc import storage
from dtc.data.store import open_store
from dtc.progress import listening


@pytest.fixture
def bucket(s3_server):
    return f"{s3_server}/{uuid.uuid4().hex}"


def test_workers_ingest_fit_and_resume_on_s3(bucket, store, quick, expected, client):
    def interrupt(stage, done, total):
        if stage == "levels" and done == 3:
            raise KeyboardInterrupt

    work, files = f"{bucket}/work", fsspec.filesystem("s3", use_listings_cache=False)
    dtc.ingest(store, f"{bucket}/store", workdir=work, block_entries=500)
    assert open_store(f"{bucket}/store").token == open_store(store).token
    with dask.config.set({"dtc.strategy": "blocks", "dtc.checkpoint-seconds": 1}):
        with listening(interrupt), pytest.raises(KeyboardInterrupt):
            dtc.fit(f"{bucket}/store", **quick, workdir=work)
        assert files.glob(f"{work}/fit-*/state")
        dtc.fit(f"{bucket}/store", **quick, workdir=work).save(f"{bucket}/model")
    assert np.array_equal(dtc.load(f"{bucket}/model").to_numpy(), expected)
    assert not files.find(work)


def test_the_earlier_model_survives_a_writer_that_dies(bucket, store, monkeypatch):
    earlier, later = (dtc.fit(store, "cp", rank) for rank in (1, 2))
    earlier.save(bucket)
    write, written = storage.write, []

    def fail_partway(*arguments):
        if len(written) == 4:
            raise ConnectionResetError
        written.append(write(*arguments))

    with monkeypatch.context() as dying:
        dying.setattr(storage, "write", fail_partway)
        dying.setattr(storage.Draft, "discard", lambda _: None)  # the dead do not tidy up
        with pytest.raises(OSError):
            later.save(bucket, overwrite=True)
    assert np.array_equal(dtc.load(bucket).to_numpy(), earlier.to_numpy())

    later.save(bucket, overwrite=True)
    assert np.array_equal(dtc.load(bucket).to_numpy(), later.to_numpy())
    assert len(fsspec.filesystem("s3").ls(bucket, refresh=True)) == 2
