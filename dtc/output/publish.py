"""Outputs that appear whole or not at all, and leave an earlier output intact until they do."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO

import fsspec

from dtc import storage
from dtc.data import sizes
from dtc.data.readers.files import File, file_system
from dtc.errors import InputError, StorageError

_ROOT = "zarr.json"
_WRITTEN = {
    "csv": ".csv .tsv",
    "parquet": ".parquet",
    "npy": ".npy",
    "zarr": ".zarr",
    "netcdf": ".nc",
}
TABLES = ("csv", "parquet")
FOLDER = ("zarr",)  # a store or a model, which is known by its content and may have any name
ANY = tuple(_WRITTEN)


def output_file(path: storage.Path, formats: Sequence[str]) -> File:
    """`path` as a file in one of `formats`, told by its extension."""
    name = os.fspath(path)
    file_system(name)
    file = File(storage.absolute(path), name, 0, "")
    if file.format is None and formats == FOLDER:
        return file
    if file.format not in formats or (file.compression and file.format != "csv"):
        endings = " ".join(_WRITTEN[each] for each in formats)
        raise InputError(f"cannot write {name}: this output must end in one of {endings}")
    file.require_libraries()
    return file


def check_output(file: File, overwrite: bool, inputs: Sequence[storage.Path]) -> None:
    """Refuse now what could only fail, or do harm, after the work."""
    with storage.reporting(f"write {file.name}"):
        storage.check_target(file.name, overwrite, inputs)
        fs, path = fsspec.url_to_fs(file.url)
        makes_folder = file.format in (None, "zarr")
        if fs.isfile(path) if makes_folder else fs.isdir(path):
            found = "a file" if makes_folder else "a folder"
            raise InputError(f"{file.name} is {found}; remove it or choose another path")
    if folder := local_folder(file):
        with storage.reporting(f"write {file.name}"), tempfile.TemporaryFile(dir=folder):
            pass
    elif fs.protocol[0] == "s3" and not fs.exists(bucket := path.partition("/")[0]):
        raise StorageError(f"cannot write {file.name}: there is no bucket {bucket}")


def check_space(shape: Sequence[int], file: File) -> None:
    """Refuse a dense array for which there is no room."""
    if folder := local_folder(file):
        sizes.check_size(shape, 8, shutil.disk_usage(folder).free, f"free in {folder}")
    sizes.check_dense(shape)


def local_folder(file: File) -> str | None:
    """The nearest folder above `file` that exists, unless it is on a remote file system."""
    if "://" in file.url:
        return None
    folder = os.path.dirname(file.url)
    while not os.path.exists(folder):
        folder = os.path.dirname(folder)
    return folder


@contextmanager
def new_file(file: File) -> Iterator[IO[bytes]]:
    """A stream whose content becomes `file` if the block ends well."""
    if local_folder(file):
        with new_local_file(file) as path, open(path, "wb") as stream:
            yield stream
        return
    fs, path = fsspec.url_to_fs(file.url)
    with storage.reporting(f"write {file.name}"):
        upload = fs.open(path, "wb", autocommit=False)
        try:
            with upload:
                yield upload
            upload.commit()
        except BaseException:
            with suppress(OSError):
                upload.discard()
            raise


@contextmanager
def new_local_file(file: File) -> Iterator[str]:
    """As `new_file`, for libraries that write only to a local path."""
    with storage.reporting(f"write {file.name}"):
        if not local_folder(file):
            with tempfile.TemporaryDirectory() as folder:
                yield (path := os.path.join(folder, "output"))
                fs, remote = fsspec.url_to_fs(file.url)
                fs.put_file(path, remote)
            return
        target = os.path.realpath(file.url)
        os.makedirs(os.path.dirname(target), exist_ok=True)
        with _scratch(target) as path:
            yield path
            os.replace(path, target)


@contextmanager
def new_zarr(file: File) -> Iterator[tuple[str, str]]:
    """Where to write a consolidated group, and with which separator in its chunk keys.

    Object stores cannot rename a folder. But Zarr has two separators, so the new chunks can lie
    beside the old, and one write of the root's consolidated metadata switches readers over.
    """
    fs, root = fsspec.url_to_fs(file.url)
    with storage.reporting(f"write {file.name}"), _scratch(file.url) as draft:
        fs.invalidate_cache()
        old = set(fs.find(root))
        yield draft, "." if _separator(fs, root) == "/" else "/"
        _, staged = fsspec.url_to_fs(draft)
        if not fs.exists(root):
            if local_folder(file):
                os.rename(staged, root)
                return
            unfinished = {"dtc": {"kind": "output", "version": storage.FORMAT_VERSION}}
            group = {"zarr_format": 3, "node_type": "group", "attributes": unfinished}
            fs.pipe_file(f"{root}/{_ROOT}", json.dumps(group).encode())
        fs.invalidate_cache()
        keys = [path[len(staged) :] for path in fs.find(staged)]
        metadata = sorted((key for key in keys if key.endswith(_ROOT)), key=len)
        _move(fs, staged, root, [key for key in keys if not key.endswith(_ROOT)])
        for key in metadata:  # the root first
            _move(fs, staged, root, [key])
        if stale := old - {root + key for key in keys}:
            fs.rm(list(stale))
        if local_folder(file):
            for folder, _, _ in os.walk(root, topdown=False):
                if not os.listdir(folder):
                    os.rmdir(folder)


def _separator(fs: fsspec.AbstractFileSystem, root: str) -> str | None:
    """The separator in the chunk keys of the arrays that readers of `root` now see."""
    if not fs.isfile(f"{root}/{_ROOT}"):
        return None
    group = json.loads(fs.cat_file(f"{root}/{_ROOT}"))
    for array in ((group.get("consolidated_metadata") or {}).get("metadata") or {}).values():
        if array.get("shape"):
            return array["chunk_key_encoding"].get("configuration", {}).get("separator", "/")
    return None if "dtc" in group.get("attributes", {}) else "/"


def _move(fs: fsspec.AbstractFileSystem, staged: str, root: str, keys: Sequence[str]) -> None:
    if "file" in fs.protocol:
        for key in keys:
            os.makedirs(os.path.dirname(root + key), exist_ok=True)
            os.replace(staged + key, root + key)
    elif keys:
        fs.copy([staged + key for key in keys], [root + key for key in keys], on_error="raise")


@contextmanager
def _scratch(url: str) -> Iterator[str]:
    """A hidden name beside `url`, so that a folder of inputs does not take it for one of them."""
    folder, _, name = url.rpartition("/")
    path = f"{folder}/.{name}.{os.urandom(4).hex()}.partial"
    try:
        yield path
    finally:
        with suppress(OSError):
            storage.remove(path)
