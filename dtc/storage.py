"""Zarr groups that appear whole or not at all, on any fsspec file system.

Object stores cannot rename, and are atomic for one key only. So the arrays go into a fresh
subgroup, a generation, and one write of the root's attributes then makes that generation current.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import fsspec
import numpy as np

from dtc.errors import DtcError, InputError, StorageError

if TYPE_CHECKING:
    import zarr

Path = str | os.PathLike[str]

FORMAT_VERSION = 1
_ROOT = "zarr.json"


def absolute(path: Path) -> str:
    """A form of `path` that means the same in a worker with another working directory."""
    fs, inner = fsspec.url_to_fs(os.fspath(path))
    return inner if "file" in fs.protocol else os.fspath(path).rstrip("/")


@contextmanager
def reporting(action: str) -> Iterator[None]:
    """Turn a failure of the file system into one line that says what was being done."""
    try:
        yield
    except DtcError:
        raise
    except OSError as error:
        raise StorageError(f"cannot {action}: {error.strerror or error}") from error


def header(path: Path) -> dict[str, Any] | None:
    """The root attributes of a dtc store or model, finished or not; None for anything else."""
    fs, root = fsspec.url_to_fs(os.fspath(path))
    if not fs.isfile(f"{root}/{_ROOT}"):
        return None
    try:
        return json.loads(fs.cat_file(f"{root}/{_ROOT}")).get("attributes", {}).get("dtc")
    except ValueError as error:
        raise StorageError(f"{path} is corrupt: its {_ROOT} is not valid JSON") from error


def check_target(path: Path, overwrite: bool, inputs: Sequence[Path] = ()) -> None:
    """Refuse an output that would destroy an input, or anything the user has not given up."""
    target = _resolved(path)
    for source in map(_resolved, inputs):
        if f"{source}/".startswith(f"{target}/") or target.startswith(f"{source}/"):
            raise InputError(f"the output {path} is also an input; choose another path")
    fs, root = fsspec.url_to_fs(os.fspath(path))
    fs.invalidate_cache()
    if not fs.exists(root):
        return
    if fs.isdir(root):
        if not fs.ls(root):
            return
        if not any(fs.exists(f"{root}/{mark}") for mark in (_ROOT, ".zgroup", ".zarray")):
            raise InputError(f"{path} is a folder of other files, which dtc never replaces")
        if (found := header(path)) and "generation" not in found:
            return  # only the remains of an interrupted write
    if not overwrite:
        raise InputError(f"{path} exists; pass --overwrite (overwrite=True) to replace it")


def _resolved(path: Path) -> str:
    url = absolute(path)
    return url if "://" in url else os.path.realpath(url)


class Draft:
    """The next generation of the store or model at `path`. Readers see it after `commit`."""

    def __init__(self, path: Path, kind: str, token: str) -> None:
        self.path, self.kind = absolute(path), kind
        self._fs, self._root = fsspec.url_to_fs(self.path)
        self._number = (header(path) or {}).get("number", 0) + 1
        self._generation = f"{self._number}-{token[:12]}"
        self.url = f"{self.path}/{self._generation}"

    def begin(self) -> zarr.Group:
        import zarr

        with reporting(f"write {self.path}"):
            if not self._fs.exists(self._root) or not self._fs.ls(self._root):
                self._write_root({})
            return zarr.open_group(self.url, mode="a")

    def commit(self, attributes: dict[str, Any]) -> None:
        current = {"generation": self._generation, "number": self._number}
        with reporting(f"write {self.path}"):
            self._write_root(current | attributes)
            self._fs.invalidate_cache()
            for entry in self._fs.ls(self._root, detail=False):
                if entry.rstrip("/").rpartition("/")[2] not in (_ROOT, self._generation):
                    self._fs.rm(entry, recursive=True)

    def discard(self) -> None:
        found = header(self.path)
        if found and found.get("generation") == self._generation:
            return
        unfinished = found is not None and "generation" not in found
        remove(self.path if unfinished else self.url)

    def _write_root(self, attributes: dict[str, Any]) -> None:
        mark = {"kind": self.kind, "version": FORMAT_VERSION} | attributes
        root = {"zarr_format": 3, "node_type": "group", "attributes": {"dtc": mark}}
        write_whole(f"{self.path}/{_ROOT}", json.dumps(root, indent=1).encode())


def open_current(path: Path, kind: str) -> tuple[str, dict[str, Any]]:
    """The URL of the current generation at `path`, and the root's attributes."""
    found = header(path)
    if found is None:
        fs, root = fsspec.url_to_fs(os.fspath(path))
        problem = f"is not a dtc {kind}" if fs.exists(root) else "does not exist"
        raise InputError(f"{path} {problem}")
    if found["kind"] != kind:
        raise InputError(f"{path} is a dtc {found['kind']}, not a {kind}")
    if found["version"] > FORMAT_VERSION:
        raise InputError(f"{path} has format version {found['version']}; upgrade dtc to open it")
    if "generation" not in found:
        raise StorageError(f"{path} is half written; run the command that made it again")
    return f"{absolute(path)}/{found['generation']}", found


def write_whole(url: str, content: bytes | memoryview) -> None:
    """Write one file so that a reader finds all of it or none."""
    fs, path = fsspec.url_to_fs(url)
    with reporting(f"write {url}"):
        if "file" not in fs.protocol:
            fs.pipe_file(path, bytes(content))
            return
        os.makedirs(os.path.dirname(path), exist_ok=True)
        partial = f"{path}.{os.urandom(4).hex()}.partial"
        try:
            with open(partial, "wb") as file:
                file.write(content)
            os.replace(partial, path)
        finally:
            remove(partial)


def remove(url: str) -> None:
    fs, path = fsspec.url_to_fs(url)
    fs.invalidate_cache()
    if fs.exists(path):
        fs.rm(path, recursive=True)


def create_array(
    group: zarr.Group,
    name: str,
    dimensions: dict[str, int],
    dtype: Any,
    chunks: Sequence[int],
) -> zarr.Array:
    """An array whose every chunk is written, with a checksum, so that `read` can vouch for it."""
    from zarr.codecs import BloscCodec, Crc32cCodec

    with reporting(f"write {name} in {group.store}"):
        return group.create_array(
            name,
            shape=tuple(dimensions.values()),
            dimension_names=tuple(dimensions),
            dtype=dtype,
            chunks=tuple(max(1, length) for length in chunks),
            compressors=[BloscCodec(cname="lz4", clevel=3, shuffle="shuffle"), Crc32cCodec()],
            overwrite=True,
        )


def write(url: str, where: Any, values: np.ndarray) -> None:
    """Write whole chunks of the array at `url`."""
    import zarr

    with reporting(f"write {url}"):
        zarr.open_array(url, mode="r+").with_config({"write_empty_chunks": True})[where] = values


def put(group: zarr.Group, url: str, name: str, values: np.ndarray) -> None:
    """Store a small array in the group at `url`."""
    dimensions = {f"{name}_{axis}": length for axis, length in enumerate(values.shape)}
    create_array(
        group, name, dimensions, values.dtype, (min(len(values), 2**22), *values.shape[1:])
    )
    write(f"{url}/{name}", ..., values)


class StoredArray:
    """Rows of a Zarr array. A lost or corrupt chunk is an error here, where Zarr gives zeros."""

    def __init__(self, url: str) -> None:
        import zarr

        self.url = url
        try:
            self._array = zarr.open_array(url, mode="r")
        except (FileNotFoundError, ValueError) as error:
            raise StorageError(f"{url} is lost or corrupt") from error
        self.shape, self.dtype = self._array.shape, self._array.dtype

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        height = self._array.chunks[0]
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            chunks: Any = range(start // height, -(-stop // height))
        else:
            chunks = np.unique(rows // height)
        fs, root = fsspec.url_to_fs(self.url)
        for chunk in chunks if self._array.size else ():
            key = f"c/{chunk}" + "/0" * (len(self.shape) - 1)
            if not fs.exists(f"{root}/{key}"):
                raise StorageError(f"chunk {key} of {self.url} is lost")
        try:
            return np.asarray(self._array.oindex[rows])
        except (ValueError, RuntimeError) as error:
            raise StorageError(f"a chunk of {self.url} is corrupt: {error}") from error
