import uuid

import fsspec
import numpy as np
import pytest
import xarray as xr
from reading import rows_of

import dtc
from dtc.cli import main
from dtc.output import publish

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


@pytest.fixture(params=["local", "s3"])
def folder(request, tmp_path):
    if request.param == "local":
        return str(tmp_path)
    return f"{request.getfixturevalue('s3_server')}/{uuid.uuid4().hex}"


def contents(folder):
    fs, root = fsspec.url_to_fs(folder)
    fs.invalidate_cache()
    return {path[len(root) + 1 :]: fs.cat_file(path) for path in fs.find(root)}


def by_stream(file, content, fail):
    with publish.new_file(file) as stream:
        stream.write(content)
        if fail:
            raise KeyboardInterrupt


def by_path(file, content, fail):
    with publish.new_local_file(file) as path, open(path, "wb") as stream:
        stream.write(content)
        if fail:
            raise KeyboardInterrupt


@pytest.mark.parametrize("write", [by_stream, by_path])
def test_a_file_appears_whole_and_an_earlier_one_survives_a_failure(folder, write):
    file = publish.output_file(f"{folder}/new/a.csv", publish.ANY)
    for content, fail, expected in [
        (b"half", True, {}),
        (b"first", False, {"new/a.csv": b"first"}),
        (b"half", True, {"new/a.csv": b"first"}),
        (b"second", False, {"new/a.csv": b"second"}),
    ]:
        try:
            write(file, content, fail)
        except KeyboardInterrupt:
            assert fail
        assert contents(folder) == expected


def version(number, size):
    return xr.Dataset({"v": ("a", np.full(size, float(number)))}, {"a": np.arange(size) + number})


def publish_zarr(path, dataset):
    with publish.new_zarr(publish.output_file(path, publish.ANY)) as (url, separator):
        keys = {"chunk_key_encoding": {"name": "default", "separator": separator}, "chunks": (2,)}
        dataset.to_zarr(url, encoding=dict.fromkeys(dataset.variables, keys), consolidated=True)


def opened(path):
    fsspec.url_to_fs(path)[0].invalidate_cache()
    return xr.open_zarr(path, chunks=None).load()


@pytest.mark.parametrize("moves", range(4))
def test_zarr_is_the_old_or_the_new_wherever_publishing_stops(folder, monkeypatch, moves):
    path, old, new = f"{folder}/a.zarr", version(1, 6), version(2, 4)
    old.to_zarr(path, encoding={"v": {"chunks": (2,)}})
    move, allowed = publish._move, iter(range(moves))

    def failing(*arguments):
        if next(allowed, None) is None:
            raise OSError(28, "No space left on device")
        move(*arguments)

    with monkeypatch.context() as patch, pytest.raises(dtc.StorageError, match="No space"):
        patch.setattr(publish, "_move", failing)
        publish_zarr(path, new)
    assert opened(path).identical(old if moves < 2 else new)

    publish_zarr(path, last := version(3, 2))
    assert opened(path).identical(last)
    assert len(contents(folder)) == 5  # three descriptions and two chunks: nothing stale


def test_a_first_zarr_that_was_interrupted_does_not_block_the_next_try(folder, monkeypatch):
    path = f"{folder}/a.zarr"

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(publish, "_move", interrupt)
        patch.setattr(publish.os, "rename", interrupt)
        publish_zarr(path, version(1, 2))
    publish.check_output(publish.output_file(path, publish.ANY), False, [])
    publish_zarr(path, version(1, 2))
    assert opened(path).identical(version(1, 2))


def test_a_missing_bucket_is_found_before_the_work(s3_server):
    with pytest.raises(dtc.StorageError, match="no bucket nowhere"):
        publish.check_output(publish.output_file("s3://nowhere/a.csv", publish.ANY), False, [])


@pytest.mark.parametrize("ending", ["csv.xz", "parquet", "npy", "zarr", "nc"])
def test_each_output_is_written_to_s3_and_read_back_from_it(s3_server, tmp_path, ending):
    np.save(tmp_path / "a.npy", [[1.5, 2], [3, np.nan]])
    url = f"{s3_server}/{uuid.uuid4().hex}.{ending}"
    assert main(["complete", str(tmp_path / "a.npy"), "-o", url, "--estimator", "cp"]) == 0
    values = [row[-1] for row in rows_of(url, modes=["mode_0", "mode_1"])]
    assert values[:3] == [1.5, 2, 3] and len(values) == 4
