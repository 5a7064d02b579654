import numpy as np
import pytest
from brief import few_rounds
from distributed import Client, LocalCluster
from oracles import hide, low_rank

import dtc


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """Five shards, so that the reduction tree has two tiers."""
    path = tmp_path_factory.mktemp("execution") / "store.zarr"
    dtc.ingest(hide(np.tanh(low_rank((22, 15, 10), 2)), 0.3, noise=0.1), path, block_entries=500)
    return str(path)


@pytest.fixture
def quick(monkeypatch):
    """Options under which a block-wise fit takes few rounds."""
    few_rounds(monkeypatch.setattr)
    return {"estimator": "paper", "rank": 2, "resolution": 2, "ridge": 1e-3}


@pytest.fixture
def expected(store, quick):
    return dtc.fit(store, **quick).to_numpy()


@pytest.fixture
def client():
    on_loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **on_loopback) as cluster,
        Client(cluster) as client,
    ):
        yield client
