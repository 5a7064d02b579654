"""Finding a data set's files, and telling their format."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from glob import has_magic
from importlib.util import find_spec
from typing import IO, Any, NamedTuple

import fsspec

from dtc import storage
from dtc.errors import DtcError, InputError

FORMATS = {
    ".csv": "csv",
    ".tsv": "csv",
    ".tab": "csv",
    ".txt": "csv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".tns": "tns",
    ".sptensor": "tns",
    ".mtx": "mtx",
    ".npy": "npy",
    ".npz": "npz",
    ".zarr": "zarr",
    ".nc": "netcdf",
    ".nc4": "netcdf",
    ".mat": "mat",
    ".rdata": "rdata",
    ".rda": "rdata",
    ".rds": "rds",
}
TABLE_FORMATS = ("csv", "parquet", "tns")
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd"}
_EXTRAS = {"netcdf": ("netcdf", "h5netcdf", "h5py"), "rdata": ("r", "rdata"), "rds": ("r", "rdata")}


class File(NamedTuple):
    url: str  # means the same on every worker
    name: str  # as the user would write it
    size: int
    stamp: str  # changes when the file does
    keys: tuple[tuple[str, str], ...] = ()  # from the folders of a partitioned table: year=2024

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(_extension(self.url))

    @property
    def extension(self) -> str:
        return _extension(os.path.splitext(self.url)[0] if self.compression else self.url)

    @property
    def format(self) -> str | None:
        return FORMATS.get(self.extension)

    def require_libraries(self) -> None:
        if self.compression and self.compression not in fsspec.available_compressions():
            raise missing_extra(self.name, "zstd")
        if self.format in _EXTRAS:
            require(self.name, *_EXTRAS[self.format])

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The file's bytes, decompressed."""
        opener = fsspec.open(self.url, compression=self.compression)
        with self.parsing(), opener as stream:
            yield stream

    @contextmanager
    def parsing(self) -> Iterator[None]:
        """Turn a library's complaint about this file into one line that names it."""
        with storage.reporting(f"read {self.name}"):
            try:
                yield
            except (DtcError, MemoryError, ImportError):
                raise
            except Exception as error:  # each format's library has failures of its own
                if isinstance(error, OSError) and error.errno:
                    raise
                cause = str(error).strip().partition("\n")[0] or type(error).__name__
                raise InputError(
                    f"{self.name} is not a valid {self.format} file: {cause}"
                ) from error


def is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike)


def paths_in(source: Any) -> list[str]:
    """The path, or list of paths, that `source` is; none if it is data in memory."""
    several = source if isinstance(source, list | tuple) else [source]
    return [os.fspath(path) for path in several] if all(map(is_path, several)) else []


def find(paths: Sequence[str]) -> list[File]:
    """The files that paths, globs and folders name, each once, all of one format."""
    files = sorted({file.url: file for path in paths for file in _expand(path)}.values())
    first = files[0]
    for file in files:
        if file.format is None:
            raise InputError(
                f"cannot tell the format of {file.name}; dtc reads {' '.join(FORMATS)}"
            )
        if file.format != first.format:
            raise InputError(
                f"{first.name} and {file.name} differ in format; give one kind of file"
            )
        file.require_libraries()
    if len(files) > 1 and first.format not in TABLE_FORMATS:
        raise InputError(
            f"only tables and .tns files can be read together; {first.name} is neither"
        )
    return files


def _expand(path: str) -> list[File]:
    fs, inner = file_system(path)
    with storage.reporting(f"read {path}"):
        fs.invalidate_cache()
        if fs.isfile(inner):
            return [File(storage.absolute(path), path, *_state(fs.info(inner)))]
        if fs.isdir(inner):
            found = fs.find(inner, detail=True)
            if _extension(inner) == ".zarr":
                sizes, stamps = zip((0, ""), *map(_state, found.values()), strict=True)
                return [File(storage.absolute(path), path, sum(sizes), _digest(stamps))]
            root = inner
        elif has_magic(inner):
            found = fs.glob(inner, detail=True)
            root = inner
            while has_magic(root):
                root = root.rpartition("/")[0]
        else:
            raise InputError(f"{path} does not exist")
    files = []
    for name, info in found.items():
        steps = name[len(root) :].strip("/").split("/")
        if info["type"] != "directory" and not any(step.startswith(("_", ".")) for step in steps):
            url = name if "file" in fs.protocol else fs.unstrip_protocol(name)
            keys = tuple(step.partition("=")[::2] for step in steps[:-1] if "=" in step)
            files.append(File(url, url, *_state(info), keys))
    if not files:
        raise InputError(f"there are no files in {path}")
    return files


def file_system(path: str) -> tuple[fsspec.AbstractFileSystem, str]:
    try:
        return fsspec.url_to_fs(path)
    except ImportError as error:
        if path.startswith("s3"):
            raise missing_extra(path, "s3") from error
        raise InputError(f"cannot reach {path}: {error}") from error
    except ValueError as error:
        raise InputError(f"cannot reach {path}: {error}") from error


def token(files: Sequence[File], *how: object) -> str:
    return _digest(([(file.url, file.size, file.stamp) for file in files], how))


def require(name: str, extra: str, *modules: str) -> None:
    if not all(map(find_spec, modules)):
        raise missing_extra(name, extra)


def missing_extra(name: str, extra: str) -> InputError:
    return InputError(f"{name} needs an optional package: pip install 'dtc[{extra}]'")


def _state(info: dict[str, Any]) -> tuple[int, str]:
    marks = ("mtime", "ETag", "etag", "LastModified", "updated", "last_modified", "created")
    return info["size"] or 0, str(next((info[mark] for mark in marks if mark in info), ""))


def _digest(facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def _extension(path: str) -> str:
    return os.path.splitext(path.rstrip("/"))[1].lower()
